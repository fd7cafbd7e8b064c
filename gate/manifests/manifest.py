"""What a file says that a project depends on."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from licensestream.gate.manifests.dependencies import Dependency, Key, Package, Unresolved
from licensestream.gate.manifests.disk import Disk, absolute
from licensestream.gate.manifests.graph import Node, Use, trace
from licensestream.gate.manifests.locking import Declared, Lock
from licensestream.gate.manifests.unread import Unread
from licensestream.licensing.policy.decisions import Scope
from licensestream.registries.nuget.config import Overrides
from licensestream.registries.syntax import content_of, decode
from licensestream.schema.identity.ecosystems import MAVEN, NPM, NUGET, PYPI, Ecosystem

Format = Literal[
    "packages.lock.json",
    "project.assets.json",
    "deps.json",
    "dotnet-list",
    "packages.config",
    "msbuild",
    "solution",
    "program",
    "script",
    "dotnet-tools",
    "global.json",
    "paket.lock",
    "paket.dependencies",
    "paket.references",
    "cyclonedx-json",
    "cyclonedx-xml",
    "spdx-json",
    "spdx-tag-value",
    "spdx3-json",
    "link",
    "package-lock.json",
    "yarn.lock",
    "pnpm-lock.yaml",
    "bun.lock",
    "package.json",
    "node_modules",
    "requirements",
    "constraints",
    "uv.lock",
    "poetry.lock",
    "pdm.lock",
    "Pipfile.lock",
    "pylock.toml",
    "pyproject.toml",
    "Pipfile",
    "setup.py",
    "setup.cfg",
    "site-packages",
    "gradle.lockfile",
    "build.gradle",
    "maven-output",
    "pom.xml",
]
FOLDERS: tuple[Format, ...] = ("node_modules", "site-packages")
SBOMS: tuple[Format, ...] = ("cyclonedx-json", "cyclonedx-xml", "spdx-json", "spdx-tag-value", "spdx3-json")
_ECOSYSTEMS: dict[Ecosystem | None, tuple[Format, ...]] = {
    None: (*SBOMS, "link"),
    NPM: ("package-lock.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "package.json", "node_modules"),
    PYPI: (
        *("requirements", "constraints", "uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pylock.toml"),
        *("pyproject.toml", "Pipfile", "setup.py", "setup.cfg", "site-packages"),
    ),
    MAVEN: ("gradle.lockfile", "build.gradle", "maven-output", "pom.xml"),
}
_ECOSYSTEM_OF = {format: ecosystem for ecosystem, formats in _ECOSYSTEMS.items() for format in formats}


def ecosystem_of_format(format: Format) -> Ecosystem | None:
    """None where it can hold packages of any."""
    return _ECOSYSTEM_OF.get(format, NUGET)


class Given(NamedTuple):
    """What a reader has. Without a `path`, it must not touch the disk."""

    name: str
    text: str
    path: Path | None
    disk: Disk


class Note(NamedTuple):
    """A report joins the notes of one text, from however many files."""

    text: str
    names: tuple[str, ...] = ()


def left_out(what: str, names: Iterable[str]) -> list[Note]:
    """A note that names what was not checked, if there is any."""
    distinct = tuple(dict.fromkeys(names))
    return [Note(f"Not checked, {what}", distinct)] if distinct else []


def own_projects(names: Iterable[str]) -> list[Note]:
    return left_out("being the user's own projects", names)


class Reference(NamedTuple):
    """What a project asks for, before a restore."""

    name: str
    versions: tuple[str, ...]
    """Each that some build could ask for."""
    scope: Scope
    certain: bool
    """Whether every build asks for one of them."""


@dataclass(frozen=True)
class Project:
    """What MSBuild knows of a project, besides the entries that no restore can change."""

    references: Sequence[Reference] = ()
    doubts: Sequence[Unresolved] = ()
    """Imports and project references that were not followed. A restore has followed them."""
    projects: Sequence[Path] = ()
    results: Sequence[Path] = ()
    """Its assets and lock files."""
    imports: Sequence[Path] = ()
    pinned: Callable[[str], Sequence[str]] | None = None
    """The central versions of a name, where these also hold for transitive packages. An empty one means none."""
    for_tests: bool | None = None
    """None where the project does not say."""
    targets: object = None
    """Equal for two states of a project that build for the same frameworks, with the same SDKs."""
    switches: object = None
    """Equal for two states in which the same conditions hold."""
    uses_sdk: bool = False
    uses_paket: bool = False
    overrides: Overrides = field(default_factory=Overrides)


@dataclass(frozen=True)
class Contents:
    """What the reader of one format found."""

    format: Format
    entries: Iterable[Dependency | Node]
    transitive: bool = True
    notes: Iterable[Note] = ()
    project: Project | None = None
    restored_for: str = ""
    """The project that a restore names, as a path from the restore's own folder."""
    package_folders: Sequence[str] = ()
    sources: Sequence[str] = ()
    """Those that a restore was given, or the indexes and repositories that a file names for all its packages."""
    declared: Declared | None = None
    lock: Lock | None = None
    leads_to: Sequence[tuple[Path, Format | None]] = ()
    """The files to read with it, each with its format where its name need not tell."""
    includes: Sequence[Path] = ()
    """The files whose packages are installed with its own."""
    for_tests: bool = False
    unread: Sequence[Unread] = ()
    """For an SBOM of ours: the manifests that were not read when it was written."""
    unrestored: "Sequence[Manifest]" = ()
    """And those that listed no transitive packages."""


@dataclass(frozen=True, eq=False)
class Manifest:
    path: str
    """A label."""
    format: Format
    nodes: Sequence[Node]
    transitive: bool = True
    """Whether the packages that these depend on are listed too."""
    notes: tuple[Note, ...] = ()
    file: Path | None = None
    held_text: str | None = None
    """For what cannot be read again from `file`."""
    project: Project | None = None
    restored_for: str = ""
    package_folders: Sequence[str] = ()
    sources: Sequence[str] = ()
    for_tests: bool = False
    has_restore: bool = False
    """For a project: whether an assets or lock file of its own is checked with it."""
    owner: "Manifest | None" = None
    """The project whose restore or build wrote it."""
    declared: Declared | None = None
    lock: Lock | None = None
    leads_to: Sequence[tuple[Path, Format | None]] = ()
    includes: Sequence[Path] = ()
    is_partial: bool = False
    """For a workspace's lock file: whether some members were left out."""
    unread: Sequence[Unread] = ()
    unrestored: "Sequence[Manifest]" = ()

    @property
    def is_recalled(self) -> bool:
        """Whether only an SBOM tells of it."""
        return self.head is not self and self.head.format in SBOMS

    @property
    def ecosystem(self) -> Ecosystem | None:
        return ecosystem_of_format(self.format)

    @property
    def head(self) -> "Manifest":
        """The project that it belongs to, or else itself."""
        return self.owner or self

    @property
    def restored_project(self) -> Path | None:
        """Where the project that a restore names would lie on this machine."""
        return absolute(self.file.parent / self.restored_for) if self.file and self.restored_for else None

    @property
    def is_central(self) -> bool:
        """Whether it is a props file, whose own entries are versions that no project may be using."""
        return self.format == "msbuild" and self.file is not None and self.file.suffix.lower() == ".props"

    @cached_property
    def uses(self) -> dict[Key, Use]:
        return trace(self.nodes)

    @cached_property
    def packages(self) -> tuple[Package, ...]:
        return tuple(use.node.dependency for use in self.uses.values() if isinstance(use.node.dependency, Package))

    @cached_property
    def unresolved(self) -> tuple[Unresolved, ...]:
        return tuple(key for key in self.uses if isinstance(key, Unresolved))

    @property
    def text(self) -> str:
        return self.held_text or (decode(content_of(self.file)) if self.file and self.file.is_file() else "")
