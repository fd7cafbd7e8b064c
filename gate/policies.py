"""Finds and reads the policy file, with the bases that it extends."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin

from licensestream.gate.bases import MAX_BYTES, Access, Fetcher, is_address, shown
from licensestream.licensing.policy.decisions import Policy
from licensestream.licensing.policy.layers import base_of, parse_toml
from licensestream.licensing.policy.parsing import MAX_CHAIN, BadPolicy, parse_policies
from licensestream.registries.syntax import decode
from licensestream.schema.errors import Refused

DEFAULT_FILE = Path("licensestream.toml")
_TOO_LARGE = f"larger than {MAX_BYTES // 2**20} MiB. Join its exceptions with patterns."
_BUNDLE_HEAD = "# A policy after those that it extends, from `licensestream policy`. Edit those, not this.\n"


class _File(NamedTuple):
    label: str
    texts: list[str]
    """Several for a bundle."""
    extends: str | None = None
    pin: str | None = None


def _opened(label: str, content: bytes) -> _File:
    try:
        if len(content) > MAX_BYTES:
            raise ValueError(f"it is {_TOO_LARGE}")
        text = decode(content)
        if not text.strip():  # As a failed download leaves it.
            raise ValueError("it is empty. Remove it, or write one with `licensestream init-policy --force`.")
        if text.lstrip().startswith("<"):
            raise ValueError("it is a web page or XML, not TOML. Name the raw file.")
        document = parse_toml(text)
        if "bundle" not in document:
            return _File(label, [text], *base_of(document))
        texts = document.pop("bundle")
        if document or not (isinstance(texts, list) and texts and all(isinstance(one, str) for one in texts)):
            raise ValueError("a bundle holds only a list of policies. Write it again with `licensestream policy`.")
        return _File(label, texts)
    except ValueError as error:
        raise Refused(f"Cannot use {label}: {error}") from None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _joined(files: Sequence[_File], content: bytes) -> Policy:
    """`files` has the bases first, and `content` is that of the last."""
    texts = tuple(text for file in files for text in file.texts)
    try:
        policy = parse_policies(texts)
    except BadPolicy as error:
        labels = [file.label for file in files for _ in file.texts]
        raise Refused(f"Cannot use {labels[error.number]}: {error}") from None
    today = datetime.now(UTC).date()
    if long := next((waiver for waiver in policy.exceptions if waiver.is_too_long(today)), None):
        cause = f"loosens a locked base, which permits at most {long.max_days} days from today. Give an earlier day."
        raise Refused(f"Cannot use {files[-1].label}: expires of the exception for {long.package!r} {cause}")
    if len(texts) > 1:
        content = "".join(_digest(text.replace("\r\n", "\n").encode()) + "\n" for text in texts).encode()
    return replace(policy, sha256=_digest(content))


def read_policy(label: str, content: bytes) -> Policy:
    """For a stranger's policy too: it reads no file and no address, so it takes a bundle and refuses `extends`."""
    return _joined([_opened(label, content)], content)


def _read(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(MAX_BYTES + 1)


def _place(origin: Path | str, extends: str) -> Path | str:
    """What a fetched base names is an address too, whatever it looks like."""
    if isinstance(origin, str):
        return urljoin(origin, extends)
    return extends if is_address(extends) else origin.parent / extends.replace("\\", "/")


def _base(place: Path | str, pin: str | None, fetcher: Fetcher) -> bytes:
    if isinstance(place, Path) and not place.is_file():
        raise ValueError("there is no such file. A path in extends starts from the file that names it.")
    content = _read(place) if isinstance(place, Path) else fetcher.get(place, pin)
    if pin and pin != _digest(content):
        raise ValueError(f"its SHA-256 is {_digest(content)}, not extends_sha256. Review it, and then pin that.")
    return content


def resolve_policy(path: Path, content: bytes, access: Access | None = None) -> Policy:
    """The policy that a file at `path` with this content would be."""
    files, fetcher, size = [_opened(str(path), content)], Fetcher(access or Access()), len(content)
    places: list[Path | str] = [path.resolve() if path.is_symlink() else path]
    seen: set[Path | str] = {path.resolve()}
    while extends := (child := files[0]).extends:
        label = shown(extends)
        try:
            places.append(place := _place(places[-1], extends))
            label = shown(place) if isinstance(place, str) else str(place)
            if (identity := place.resolve() if isinstance(place, Path) else place) in seen:
                raise ValueError("it extends itself, by way of the others. Take one extends out of the circle.")
            if len(files) == MAX_CHAIN:
                raise ValueError(f"the chain has more than {MAX_CHAIN} policies. Join some.")
            seen.add(identity)
            if isinstance(place, Path) and place.is_symlink():
                places[-1] = identity
            base = _base(place, child.pin, fetcher)
            if (size := size + len(base)) > MAX_BYTES:
                raise ValueError(f"with it, the policy is {_TOO_LARGE}")
        except (ValueError, OSError, RuntimeError) as error:  # The last is a circle of links.
            cause = f"{error.strerror}." if isinstance(error, OSError) else error
            raise Refused(f"Cannot use {label}, which {child.label} extends: {cause}") from None
        files.insert(0, _opened(label, base))
    policy = _joined(files, content)
    fetcher.keep()
    return policy


def policy_bytes(path: Path) -> bytes:
    try:
        return _read(path)
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}. `licensestream init-policy` writes a policy.") from None


def load_policy(path: Path | None, access: Access | None = None) -> tuple[Policy, Path | None]:
    """The policy at `path`, else the working folder's, else the built-in one; and the file that it came from."""
    if path is None and not DEFAULT_FILE.exists():
        return Policy(), None
    path = path or DEFAULT_FILE
    return resolve_policy(path, policy_bytes(path), access), path


def _block(text: str) -> str:
    text = text.replace("\r\n", "\n")
    if "'''" not in text and not re.search(r"[\0-\x08\x0b-\x1f\x7f]", text):
        return f"'''\n{text}'''"
    import tomlkit

    return tomlkit.string(text).as_string()


def bundled(policy: Policy) -> str:
    """One file for which `read_policy` gives the same policy."""
    if len(policy.texts) > 1:
        return f"{_BUNDLE_HEAD}bundle = [\n" + "".join(f"{_block(text)},\n" for text in policy.texts) + "]\n"
    return policy.texts[0] if policy.texts else '# The built-in policy.\nallow.classes = ["open_source"]\n'
