"""What a package manager is set to ask, and what the readers of its settings share."""

import re
import shutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from licensestream.registries.sources import Source, basic
from licensestream.registries.syntax import content_of, decode
from licensestream.schema.errors import Refused

T = TypeVar("T")

_USER = re.compile(r"(?i)https?://([^/:]*)(?::([^/]*))?@")
_GITHUB = re.compile(r"(?i)(https:)?//[\w.-]+\.(github|ghe)\.com(/|$)")


@dataclass(frozen=True, eq=False)
class Setup:
    default: Source | None = None
    """None where it is the public registry."""
    extra: tuple[Source, ...] = ()
    """Asked for every name, beside the default."""
    snapshots: tuple[Source, ...] = ()
    """In their place, for a snapshot of Maven's."""
    extra_first: bool = False
    """Whether the first of those that has a package keeps the rest, and the default, from being asked."""
    pinned: Mapping[str, Source] = field(default_factory=dict)
    """By folded name, or by npm scope: the only one that is asked."""
    listed: tuple[Source, ...] = ()
    """Asked only where a lock file names them."""
    unasked: tuple[Source, ...] = ()
    """Places that may have any package, and that are no registry."""
    login: Callable[[Source], str | None] = lambda _source: None
    """The credentials that these settings hold for an address."""
    store: Path | None = None
    """Maven's local repository."""

    def signed(self, source: Source) -> Source:
        """With its credentials, of which those in the address come first."""
        if not source.is_web:
            return source
        if (own := _USER.match(source.location)) and (own[2] is not None or not self.login(source)):
            return replace(source, authorization=basic(unquote(own[1]), unquote(own[2] or "")))
        return replace(source, authorization=source.authorization or self.login(source))


class Machine:
    """The variables, and the places that they lead to."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self.variables = variables
        self.home = Path(self.get("USERPROFILE" if sys.platform == "win32" else "HOME") or "~").expanduser()

    def get(self, *names: str) -> str:
        return next(filter(None, map(self.variables.get, names)), "").strip()

    def path(self, value: str, folder: Path | None = None) -> Path:
        return self.home / value[2:] if value.startswith(("~/", "~\\")) else (folder or Path()) / value

    def program(self, name: str) -> Path | None:
        """It is never run."""
        found = shutil.which(name, path=self.get("PATH"))
        return Path(found).resolve() if found else None

    def above(self, folder: Path | None) -> list[Path]:
        """A project's folder and those above it, nearest first. What lies in the home is the user's."""
        return [one for one in (folder, *folder.parents) if one != self.home] if folder else []

    def for_project(self, name: str, address: str) -> str | None:
        """A project's file reads variables as it does for its package manager, but not the gate's own secrets."""
        if name.upper().startswith("LICENSESTREAM_") or (name.upper() == "GITHUB_TOKEN" and not _GITHUB.match(address)):
            return None
        return self.get(name) if name in self.variables else None


def source_of(name: str, written: str, filled: str) -> Source:
    return Source(name, filled.strip(), written=written.strip() * (written != filled))


def host_of(address: str) -> str:
    try:
        return urlsplit(address).hostname or ""
    except ValueError:
        return ""


def read(file: Path, parse: Callable[[str], T]) -> T | None:
    """None if there is no such file. `parse` raises ValueError, and never quotes the file, which holds secrets."""
    try:
        return parse(decode(content_of(file))) if file.is_file() else None
    except (ValueError, OSError, RecursionError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise Refused(f"Cannot read {file}: {cause}. It says which packages are private, so mend it.") from None


def parse_toml(text: str) -> dict[str, Any]:
    import rtoml

    try:
        return rtoml.loads(text)
    except rtoml.TomlParsingError as error:
        line = re.search(r"line \d+", str(error))
        raise ValueError("it is not valid TOML" + (f" ({line[0]})" if line else "")) from None


def table(value: object, *keys: str) -> dict[str, Any]:
    """The table under those keys, or an empty one."""
    for key in keys:
        value = table(value).get(key)
    return value if isinstance(value, dict) else {}
