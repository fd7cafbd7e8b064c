"""Bytes that sort as npm, PyPI and Maven sort versions, and are equal only for the same version.

Postgres stores them as keys, so a change here needs a migration. Every key begins below 0xff. What an ecosystem's
rules cannot read sorts before all that they can.
"""

import re
from functools import lru_cache

MAX_VERSION_LENGTH = 256

_SEMANTIC = re.compile(r"[v=]?([0-9]+)\.([0-9]+)\.([0-9]+)(?:-?([0-9A-Za-z-][0-9A-Za-z.-]*))?(?:\+[0-9A-Za-z.-]*)?")
_MAVEN_TOKEN = re.compile(r"[0-9]+|[^0-9.-]+|[.-]")
_MAVEN_ALIASES = {"ga": "", "final": "", "release": "", "cr": "rc"}
_MAVEN_INITIALS = {"a": "alpha", "b": "beta", "m": "milestone"}
_MAVEN_EARLY = ("alpha", "beta", "milestone", "rc", "snapshot")


def _number(value: int) -> bytes:
    size = (value.bit_length() + 7) // 8
    return bytes([size]) + value.to_bytes(size)


def _text(word: str) -> bytes:
    return word.encode(errors="replace") + b"\x00"


def _unreadable(version: str) -> bytes:
    return b"\x00" + _text(version[:MAX_VERSION_LENGTH])


@lru_cache(maxsize=16384)
def semantic(version: str) -> bytes:
    """SemVer 2.0, read as loosely as npm reads its oldest packages: `1.0.0beta` is `1.0.0-beta`."""
    if len(version) > MAX_VERSION_LENGTH or not (match := _SEMANTIC.fullmatch(version)):
        return _unreadable(version)
    release = b"\x01" + b"".join(_number(int(part)) for part in match.groups()[:3])
    if match[4] is None:
        return release + b"\x03"
    parts = match[4].split(".")
    label = b"".join(b"\x01" + _number(int(part)) if part.isdigit() else b"\x02" + _text(part) for part in parts)
    return release + label + b"\x00" + _text(match[4])  # The spelling keeps `beta.01` apart from `beta.1`.


@lru_cache(maxsize=16384)
def pep440(version: str) -> bytes:
    """`1.0` and `1.0.0` are one version."""
    from packaging.version import InvalidVersion, Version

    try:
        read = Version(version if len(version) <= MAX_VERSION_LENGTH else "")
    except InvalidVersion:
        return _unreadable(version)
    release = list(read.release)
    while release and not release[-1]:
        release.pop()
    only_dev = read.dev is not None and read.post is None
    local = read.local.split(".") if read.local else []
    return b"".join(
        (
            b"\x01" + _number(read.epoch),
            *(b"\x01" + _number(part) for part in release),
            b"\x00",
            b"\x01" + _text(read.pre[0]) + _number(read.pre[1]) if read.pre else b"\x00" if only_dev else b"\x02",
            b"\x00" if read.post is None else b"\x01" + _number(read.post),
            b"\x01" if read.dev is None else b"\x00" + _number(read.dev),
            *(b"\x02" + _number(int(part)) if part.isdigit() else b"\x01" + _text(part) for part in local),
        )
    )


def _maven_groups(version: str) -> list[list[int | str]]:
    """A hyphen, or a step between letters and digits, begins a group. Zeros and `final` at its end are dropped."""
    groups: list[list[int | str]] = [[]]
    tokens, last = _MAVEN_TOKEN.findall(version.lower()), "-"
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        if token in ".-":
            groups[-1] += [0] * (last in ".-")
            groups += [[]] * (token == "-")
        else:
            is_number, before_number = token[0] in "0123456789", following[:1].isdigit()
            if groups[-1] and (last not in ".-" or not is_number):  # `1.0.RC1` is `1.0-RC1`.
                groups.append([])
            word = _MAVEN_INITIALS.get(token, token) if before_number else token
            groups[-1].append(int(token) if is_number else _MAVEN_ALIASES.get(word, word))
        last = token
    for group in groups:
        while group and not group[-1]:
            group.pop()
    return groups[:1] + [group for group in groups[1:] if group]


def _maven_item(item: int | str, begins_group: bool) -> bytes:
    if isinstance(item, int):
        return (b"\x06" if begins_group else b"\x07") + _number(item)
    if item in _MAVEN_EARLY:
        return b"\x01" + bytes([_MAVEN_EARLY.index(item)])
    return b"\x03" if not item else b"\x04" if item == "sp" else b"\x05" + _text(item)


@lru_cache(maxsize=16384)
def maven(version: str) -> bytes:
    """Maven's order. `1.0` and `1.0.0` stand together, but a repository holds them apart, so their keys differ."""
    if len(version) > MAX_VERSION_LENGTH:
        return _unreadable(version)
    groups = enumerate(_maven_groups(version))
    items = (_maven_item(item, at > 0 and not place) for at, group in groups for place, item in enumerate(group))
    return b"\x01" + b"".join(items) + b"\x02" + _text(version)


def is_maven_prerelease(version: str) -> bool:
    return any(item in _MAVEN_EARLY for group in _maven_groups(version) for item in group)
