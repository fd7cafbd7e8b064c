"""When two NuGet ids or versions are the same, and which version comes first."""

import re
from functools import lru_cache
from urllib.parse import quote

MAX_ID_LENGTH = 256  # Both are twice what nuget.org accepts.
MAX_VERSION_LENGTH = 128

_VERSION = re.compile(r"([0-9]+(?:\.[0-9]+){0,3})(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]*)?")
_NORMAL = re.compile(r"(?:(?:0|[1-9][0-9]*)\.){2}(?:0|[1-9][0-9]*)(?:-[0-9A-Za-z.-]+)?")
_PLAIN_ID = re.compile(r"[A-Za-z0-9._-]+")


def fold(name: str) -> str:
    """An id in lower case, as nuget.org has it: the Kelvin sign, unlike in `str.lower`, does not become `k`."""
    if name.isascii():
        return name.lower()
    return "".join(lower if (lower := letter.lower()).upper() == letter else letter for letter in name)


def _split(version: str) -> tuple[list[int], str | None]:
    match = _VERSION.fullmatch(version.strip()) if len(version) <= MAX_VERSION_LENGTH else None
    if not match:
        raise ValueError(f"{version[:MAX_VERSION_LENGTH]!r} is not a NuGet version")
    return [*map(int, match[1].split(".")), 0, 0, 0][:4], match[2]


@lru_cache(maxsize=16384)
def normalise_version(version: str) -> str:
    """NuGet's normal form, without build metadata. It keeps the label's case; keys and URLs lower it."""
    if len(version) <= MAX_VERSION_LENGTH and _NORMAL.fullmatch(version):
        return version
    numbers, label = _split(version)
    release = ".".join(map(str, numbers if numbers[3] else numbers[:3]))
    return f"{release}-{label}" if label else release


@lru_cache(maxsize=4096)
def _number(value: int) -> bytes:
    size = (value.bit_length() + 7) // 8
    return bytes([size]) + value.to_bytes(size)


def _label_part(part: str) -> bytes:
    """To NuGet, a part is a number only if it fits a signed 32-bit integer. Any other is text, and sorts later."""
    if not part.removeprefix("-").isdigit() or not -(2**31) <= (value := int(part)) < 2**31:
        return b"\x02" + part.encode() + b"\x00"
    number = b"\x00" + (value + 2**31).to_bytes(4) if part[0] == "-" else b"\x01" + _number(value)
    # The length keeps `beta.01` apart from `beta.1`, which nuget.org serves under different URLs.
    return number + bytes([len(part)])


@lru_cache(maxsize=16384)
def version_order(version: str) -> bytes:
    """Bytes that sort as NuGet sorts versions, and are equal only for the same version.

    Postgres stores them as keys, so a change here needs a migration.
    """
    numbers, label = _split(version)
    release = b"".join(map(_number, numbers))
    if not label:
        return release + b"\x03"
    return release + b"".join(map(_label_part, label.lower().split(".")))


def version_key(name: str, version: str) -> str:
    """The one spelling of a package version, for record keys."""
    return f"{fold(name)}/{normalise_version(version).lower()}"


def nuget_purl(name: str, version: str | None) -> str:
    """`version` is already normalised, so only the id can need quoting."""
    purl = f"pkg:nuget/{name if _PLAIN_ID.fullmatch(name) else quote(name, safe='')}"
    return f"{purl}@{version}" if version else purl
