"""Finds the installed copies of a version of npm, PyPI or Maven. Only the exact name and version count."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from licensestream.gate.manifests.disk import Disk
from licensestream.gate.manifests.npm.installed import places
from licensestream.registries.local.installed import artifact_in, file_in, metadata_in
from licensestream.registries.local.setups import table
from licensestream.registries.maven.poms import Coordinates
from licensestream.registries.syntax import content_of, decode
from licensestream.registries.unpacking import listed, read_file
from licensestream.schema.identity.ecosystems import MAVEN, NPM, PYPI
from licensestream.schema.identity.purls import Wanted

_SITES = ("lib*/*/site-packages", "Lib/site-packages")
_STORED_FROM_ELSEWHERE = re.compile(r"(?<![/_])@(git|file|https?)\+")  # pnpm's `name@git+https+++...`
_FIELD = re.compile(rb"^(Name|Version):[ \t]*(\S+)", re.MULTILINE | re.IGNORECASE)


class Copy(NamedTuple):
    path: Path
    digest: str = ""
    is_public: bool = False
    """Whether it is known to be the public registry's."""


_Held = dict[str, list[Copy]]


def _document(file: Path) -> object:
    with suppress(OSError, ValueError, RecursionError):
        return json.loads(decode(content_of(file)))
    return None


def _in_modules(modules: Path, disk: Disk) -> _Held:
    """A link out of the folder is a workspace member or a checkout, whatever name it has."""
    root, held = disk.real(modules), defaultdict(list)
    recorded = table(_document(modules / ".package-lock.json"), "packages")
    for folder in dict.fromkeys(map(disk.real, places(modules, disk))):
        if inside := str(folder).partition(str(root))[2].replace("\\", "/"):
            package, record = table(_document(folder / "package.json")), table(recorded, f"node_modules{inside}")
            is_foreign = str(record.get("resolved")).startswith("git") or _STORED_FROM_ELSEWHERE.search(inside)
            if inside.startswith("/") and not is_foreign:
                wanted = Wanted(NPM, str(package.get("name")), str(package.get("version")))
                held[wanted.version_key].append(Copy(folder, str(record.get("integrity", ""))))
    return held


def _in_environment(environment: Path, _disk: Disk) -> _Held:
    """What was installed from a folder or an address says so, and is not the index's package."""
    held = defaultdict(list)
    sites = dict.fromkeys(site.resolve() for pattern in _SITES for site in sorted(environment.glob(pattern)))
    for folder in (one for site in sites for one in listed(site) if one.suffix == ".dist-info"):
        with suppress(OSError, KeyError):
            fields = {key.lower(): value for key, value in reversed(_FIELD.findall(metadata_in(folder)))}
            if not (folder / "direct_url.json").exists():
                name, version = (fields[key].decode(errors="replace") for key in (b"name", b"version"))
                held[Wanted(PYPI, name, version).version_key].append(Copy(folder))
    return held


def _in_repository(store: Path, wanted: Wanted) -> Iterator[Copy]:
    at = Coordinates.of(wanted.name, wanted.version or "")
    with suppress(OSError, ValueError):  # The repository is asked instead.
        if (pom := file_in(store, at, "pom")) and artifact_in(store, at):
            origins = set()
            with suppress(OSError):
                origins = set(re.findall(rb"(?m)^[^#\n]*>(.*)=", read_file(pom.parent, "_remote.repositories")))
            yield Copy(store, is_public=origins == {b"central"})


def _may_be_same(digest: str, other: str) -> bool:
    """Each is a list of `algorithm-hash`, and two that share no algorithm cannot be told apart."""
    own, others = (dict(word.partition("-")[::2] for word in one.split()) for one in (digest, other))
    return all(own[algorithm] == others[algorithm] for algorithm in own.keys() & others.keys())


class Copies:
    """Lists each place once."""

    def __init__(self) -> None:
        self._disk = Disk()

    def of(self, wanted: Wanted, place: Path, digest: str = "") -> list[Copy]:
        """`place` is a node_modules, a virtual environment or Maven's local repository."""
        if wanted.ecosystem == MAVEN:
            return list(_in_repository(place, wanted))
        held = self._disk.once(_in_modules if wanted.ecosystem == NPM else _in_environment, place)
        return [one for one in held.get(wanted.version_key, ()) if _may_be_same(one.digest, digest)]
