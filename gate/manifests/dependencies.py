"""One entry of a manifest: an exact version, or the reason why it is none."""

import re
from functools import lru_cache
from typing import NamedTuple

from packageurl import PackageURL

from licensestream.schema.identity.ecosystems import NUGET, Ecosystem, PackageKey, ecosystem_of
from licensestream.schema.identity.purls import Wanted, full_name, split_purl

_ID = re.compile(rf"[\w.-]{{1,{NUGET.max_name_length}}}")
_SECRET = re.compile(r"(://)(?:[^/\s]*@)?([^\s?]*)(?:\?\S*)?")
_MAX_PURL_LENGTH = 1000

RANGE = "a range, not one version"
NOT_HELD = "the lock file needs it and does not hold it; generate that file again"
_OUTSIDE = "it comes from git, an address or a path, so no registry's licence stands for it"


class Package(Wanted):
    """One exact version."""

    version: str

    @property
    def version_key(self) -> str:
        """Equal for two spellings of one version."""
        return _version_key(self)


@lru_cache(maxsize=2**14)
def _version_key(package: Package) -> str:
    return package.ecosystem.purl(package.key.name, package.ecosystem.fold_version(package.version))


class Unresolved(NamedTuple):
    """A dependency that names no exact version, so that its licence cannot be looked up."""

    name: str
    requested: str
    problem: str
    ecosystem: Ecosystem | None
    """None for an SBOM's entry without a purl."""
    is_file: bool = False
    """Whether it is a file that could bring packages in, and no package itself."""

    @property
    def key(self) -> PackageKey:
        """An entry of no known ecosystem may be NuGet's, and counts as that."""
        return (self.ecosystem or NUGET).key(self.name)


Dependency = Package | Unresolved
Key = str | Unresolved


def key_of(dependency: Dependency) -> Key:
    return dependency.version_key if isinstance(dependency, Package) else dependency


def printable(text: str, length: int = 500) -> str:
    """Short, and free of what a terminal, Postgres or UTF-8 cannot hold."""
    text = " ".join(text[:length].split())
    return text if text.isprintable() else "".join(letter if letter.isprintable() else "\ufffd" for letter in text)


def is_known(value: str) -> bool:
    """Whether no MSBuild property, item list or metadata is left in it."""
    return not any(mark in value for mark in ("$(", "@(", "%("))


def without_secrets(text: str) -> str:
    """Lock files and NuGet's messages give an address with any password or token that it holds."""
    return _SECRET.sub(r"\1\2", text[:2000])


def unresolved(name: str, requested: str, problem: str, ecosystem: Ecosystem | None = NUGET) -> Unresolved:
    name, requested, problem = map(without_secrets, (name, requested, problem))
    return Unresolved(printable(name) or "(no name)", printable(requested), printable(problem), ecosystem)


def unresolved_file(path: str, problem: str, ecosystem: Ecosystem | None = NUGET) -> Unresolved:
    return unresolved(path.replace("\\", "/"), "", problem, ecosystem)._replace(is_file=True)


def outside(name: str, where: str, ecosystem: Ecosystem) -> Unresolved:
    """It may have the name and version of a registry's package, and other content."""
    return unresolved(name, where, _OUTSIDE, ecosystem)


def is_outside(entry: Dependency | None) -> bool:
    return isinstance(entry, Unresolved) and entry.problem == _OUTSIDE


@lru_cache(maxsize=2**14)
def nuget(name: str | None, version: str | None) -> Dependency:
    name, version = (name or "").strip(), (version or "").strip()
    if not is_known(name + version):
        return unresolved(name, version, "a variable has no known value")
    if not _ID.fullmatch(name):
        return unresolved(name, version, "this is not a NuGet package id")
    if not version:
        return unresolved(name, version, "no version is given")
    pinned = version[1:-1] if version[0] + version[-1] == "[]" else version
    try:
        (exact,) = {NUGET.normalise(bound) for bound in pinned.split(",")}
    except ValueError:
        is_range = any(mark in version for mark in "*,<>")
        return unresolved(name, version, RANGE if is_range else "this is not a NuGet version")
    return Package(NUGET, name, exact)


_READERS = {NUGET: nuget}
"""An SBOM's entry is held to the same rules as one in its ecosystem's own manifests."""


def component(purl: str | None, name: str | None, version: str | None) -> Dependency:
    """An SBOM's entry, of any ecosystem. Its own version counts only where the purl has none."""
    name, version = name or "", version or ""
    if not purl or not purl.strip():
        return unresolved(name, version, "it has no purl", None)
    try:
        parts = split_purl(purl.strip())
        version = parts.version or version.strip()
        canonical = PackageURL(parts.type, parts.namespace, parts.name, version or None).to_string()
    except ValueError:
        return unresolved(name or purl, version, f"{purl} is not a purl", None)
    ecosystem, name = ecosystem_of(parts.type), full_name(parts)
    if read := _READERS.get(ecosystem):
        return read(name, version)
    if len(canonical) > _MAX_PURL_LENGTH or not (name + version).isprintable() or name.endswith("/"):
        return unresolved(name, version, f"{purl} is not a purl", ecosystem)
    if not version or version == "NOASSERTION":
        return unresolved(name, "", "no version is given", ecosystem)
    if version[0] in "^~<>=[(" or "*" in version:
        return unresolved(name, version, RANGE, ecosystem)
    return Package(ecosystem, name, version)
