"""Finds and reads the policy file."""

import hashlib
from dataclasses import replace
from pathlib import Path

from licensestream.licensing.policy.decisions import Policy
from licensestream.licensing.policy.parsing import parse_policies
from licensestream.registries.syntax import decode
from licensestream.schema.errors import Refused

DEFAULT_FILE = Path("licensestream.toml")
MAX_BYTES = 4 * 2**20


def read_policy(label: str, content: bytes) -> Policy:
    try:
        if len(content) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES // 2**20} MiB. Join its exceptions with patterns.")
        text = decode(content)
        if not text.strip():  # As a failed download leaves it.
            raise ValueError("it is empty. Remove it, or write one with `licensestream init-policy --force`.")
        return replace(parse_policies((text,)), sha256=hashlib.sha256(content).hexdigest())
    except ValueError as error:
        raise Refused(f"Cannot use {label}: {error}") from None


def load_policy(path: Path | None) -> tuple[Policy, Path | None]:
    """The policy at `path`, else the working folder's, else the built-in one; and the file that it came from."""
    if path is None and not DEFAULT_FILE.exists():
        return Policy(), None
    path = path or DEFAULT_FILE
    try:
        with path.open("rb") as stream:
            return read_policy(str(path), stream.read(MAX_BYTES + 1)), path
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}. `licensestream init-policy` writes a policy.") from None
