"""Reads the manifests at some paths, with the projects and restores that they lead to."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from licensestream.gate.manifests import names
from licensestream.gate.manifests.dependencies import printable, unresolved_file
from licensestream.gate.manifests.disk import absolute
from licensestream.gate.manifests.exclusions import Exclusions
from licensestream.gate.manifests.graph import Node
from licensestream.gate.manifests.manifest import FOLDERS, Format, Manifest, ecosystem_of_format
from licensestream.gate.manifests.msbuild.files import Files
from licensestream.gate.manifests.read import NotAManifest, read_manifest
from licensestream.gate.manifests.search import SBOM_NAME, holds_project, installed_format, is_spdx, search
from licensestream.gate.manifests.settling import Settling
from licensestream.gate.manifests.unread import Unread
from licensestream.gate.manifests.workspaces import Workspaces
from licensestream.registries.syntax import MAX_BYTES, content_of
from licensestream.schema.errors import Refused

_LINKS = {
    "broken link": "it is a link to nothing, and might stand for projects; mend it, or use --exclude",
    "link above": "it is a link to a folder above the one that is checked; check that folder, or use --exclude",
}
_OFTEN_SETTINGS = ("pyproject.toml", "setup.py", "setup.cfg")
"""Files of these names often say nothing of packages."""
_OFTEN_TEMPLATES = ("package.json", "requirements", "pom.xml", "maven-output", "Pipfile", *_OFTEN_SETTINGS)
"""One that a search cannot read is reported, and does not stop the check."""


def _format_of(found: Path) -> Format | None:
    """For a file that a search has taken for a manifest, if it is of npm, Python or Maven."""
    is_mavens = names.may_be_maven_output(found.name) and not is_spdx(found)
    return names.by_name(found) or ("maven-output" if is_mavens else None)


def chosen_ecosystems(given: Sequence[str]) -> set[str]:
    return {word for name in given for word in name.lower().replace(",", " ").split()}


@dataclass(frozen=True)
class Survey:
    manifests: Sequence[Manifest]
    unread: Sequence[Unread] = ()
    notes: Sequence[str] = ()
    is_partial: bool = False

    def __post_init__(self) -> None:
        """What an SBOM of ours says was missing from it counts as if those files were here."""
        unrestored = {one.path for one in self.manifests if not one.transitive}
        recalled = {
            one.path: replace(one, owner=sbom, file=sbom.file)
            for sbom in self.manifests
            for one in sbom.unrestored
            if one.path not in unrestored
        }
        here = {one.path for one in self.unread}
        unread = {one.path: one for sbom in self.manifests for one in sbom.unread if one.path not in here}
        object.__setattr__(self, "manifests", [*recalled.values(), *self.manifests])
        object.__setattr__(self, "unread", [*self.unread, *unread.values()])


class Surveyor:
    """`outputs` are the files that the report goes to, which a search passes over.

    A search does not open the files of npm, Python or Maven if `ecosystems` names only others.
    """

    def __init__(
        self,
        exclude: Sequence[str] = (),
        outputs: Sequence[os.stat_result] = (),
        on_read: Callable[[int], None] = lambda _count: None,
        working_folder: Path | None = None,
        may_be_empty: bool = False,
        ecosystems: Sequence[str] = (),
    ) -> None:
        self._chosen = chosen_ecosystems(ecosystems)
        self._anchors: list[Path] = []
        """The folders that were given, and those of the files that were."""
        self._outputs, self._on_read, self._may_be_empty = outputs, on_read, may_be_empty
        self._here = working_folder or Path.cwd()
        self._files, self._excluded = Files(), Exclusions(exclude, self._here)
        self._found: dict[Path, Manifest] = {}
        """By real path."""
        self._named: set[Path] = set()
        self._waiting: deque[tuple[Manifest, bool]] = deque()
        """Those whose projects and restores are still to be read, each with whether its lock file is among them."""
        self._with_lock: set[Path] = set()
        self._unread: dict[Path, Unread] = {}
        self._notes: list[str] = []
        self._whole_labels = False

    def survey(self, paths: Iterable[Path]) -> Survey:
        """Each manifest once. `-` is standard input."""
        try:
            for path in paths:
                self._read_path(path)
            while self._waiting:
                self._follow(*self._waiting.popleft())
            found = Workspaces(self._found, self._files, self._member, self._is_wanted).settled()
            manifests = Settling(found, self._named, self._files, bool(self._excluded.paths)).settled()
        except OSError as error:
            raise Refused(f"Cannot read {self._label(error.filename)}: {error.strerror}. Check the path.") from None
        manifests = [one for one in manifests if one.owner or not self._excluded.has_project_of(one)]
        if not manifests and not self._may_be_empty:
            raise Refused("--exclude leaves no manifest to check. Exclude less.")
        notes = self._notes + self._excluded.notes(self._label)
        unread = [one for one in self._unread.values() if not _is_covered(one, manifests)]
        return Survey(manifests, unread, notes, bool(self._excluded.paths) or any(one.is_partial for one in manifests))

    def _is_wanted(self, member: Path, workspace: Path) -> bool:
        is_inside = any(folder.is_relative_to(one) for one in self._anchors for folder in (member, workspace))
        is_read = any(self._files.real(member / name) in self._found for name in ("package.json", "pyproject.toml"))
        return is_read or (is_inside and not self._excluded(member, True))

    def _member(self, file: Path) -> Manifest | None:
        with suppress(Refused, OSError):
            if file.is_file():
                return read_manifest(self._label(file), content_of(file), path=file, files=self._files)
        return None

    def _label(self, path: Path | str | None) -> str:
        """From the working folder, unless the user wrote whole paths."""
        with suppress(ValueError):  # Another drive.
            path = path if self._whole_labels or not path else os.path.relpath(path, self._here)
        return printable(Path(path or "a file").as_posix())

    def _read_path(self, written: Path) -> None:
        if str(written) == "-":
            self._found[written] = read_manifest("standard input", sys.stdin.buffer.read(MAX_BYTES + 1))
            return
        self._whole_labels = written.is_absolute()
        path = absolute(self._here / written)
        if ".." in written.parts and self._files.real(path) != (real := (self._here / written).resolve()):
            path = real  # A shell's `..` is the system's, which differs behind a link.
        self._excluded.roots.append(path)
        self._anchors.append(path if path.is_dir() else path.parent)
        if path.is_dir() and (format := self._installed(path)):
            self._read(path, with_lock=False, format=format)
        elif path.is_dir():
            self._read_folder(path)
        elif not path.is_file():  # A pipe, or nothing.
            self._found[path] = read_manifest(self._label(path), content_of(path))
        elif not self._excluded(path, False):
            self._named.add(self._files.real(path))
            self._read(path, with_lock=False)

    def _installed(self, folder: Path) -> Format | None:
        """Also for a folder that `pip install --target` filled."""
        listed = [name for spellings in self._files.listing(folder).values() for name in spellings]
        has_records = any(name.endswith(".dist-info") for name in listed) and not holds_project(folder, listed)
        return installed_format(folder, listed) or ("site-packages" if has_records else None)

    def _read_folder(self, folder: Path) -> None:
        count, unread = 0, []
        for file, kind in search(folder, self._files, self._excluded):
            if kind in _LINKS:
                entry = Node(unresolved_file(self._label(file), _LINKS[kind], None))
                self._found[file] = Manifest(self._label(file), "link", [entry])
            elif other := self._not_chosen(file):
                unread.append(Unread(self._label(file), other, file))
            elif kind not in ("manifest", "perhaps"):
                unread.append(Unread(self._label(file), kind, file))
            elif any(os.path.samestat(file.stat(), output) for output in self._outputs):
                if file.stat().st_size:
                    self._notes.append(f"{self._label(file)} was not read, because the report replaces it.")
            elif SBOM_NAME.fullmatch(file.name) and not file.stat().st_size:  # It may be on its way, through `tee`.
                unread.append(Unread(self._label(file), "empty", file))
            elif format := _format_of(file):
                count += self._read_found(file, format)
            else:
                with suppress(*[NotAManifest] * (kind == "perhaps")):
                    self._read(file, with_lock=True)
                    count += 1
        self._unread |= {self._files.real(one.file): one for one in unread if one.file}
        if not count and not self._may_be_empty:
            passed = [one.path for one in self._unread.values() if one.file and one.file.is_relative_to(folder)]
            what = "that is read and that --ecosystem names" if self._chosen else "that is read"
            others = f" of a kind {what}, only {', '.join(passed[:5])}" if passed else ""
            raise Refused(f"{self._label(folder)} holds no manifest{others}. Name a project, a lock file or an SBOM.")

    def _not_chosen(self, file: Path) -> str | None:
        format = _format_of(file)
        ecosystem = ecosystem_of_format(format) if format else None
        return ecosystem.name if ecosystem and self._chosen and not self._chosen & {"all", ecosystem.name} else None

    def _read_found(self, file: Path, format: Format) -> bool:
        """A file of npm, Python or Maven that the user did not name. False if it is no manifest."""
        label, ecosystem, real = self._label(file), ecosystem_of_format(format), self._files.real(file)
        try:
            self._read(file, with_lock=True, format=format)
        except NotAManifest:
            if format not in _OFTEN_SETTINGS and ecosystem:
                self._unread[real] = Unread(label, ecosystem.name, file)
            return False
        except Refused as error:
            if format not in _OFTEN_TEMPLATES:
                raise
            entry = unresolved_file(label, str(error).removeprefix(f"Cannot read {label}: "), ecosystem)
            self._found[real] = Manifest(label, format, [Node(entry)], file=file)
        return True

    def _read(self, file: Path, *, with_lock: bool, format: Format | None = None) -> None:
        if (real := self._files.real(file)) not in self._found:
            content = b"" if format in FOLDERS else content_of(file)
            self._found[real] = read_manifest(self._label(file), content, path=file, files=self._files, format=format)
            self._waiting.append((self._found[real], with_lock))
            self._on_read(len(self._found))
        elif with_lock and real not in self._with_lock:
            self._waiting.append((self._found[real], with_lock))
        if with_lock:
            self._with_lock.add(real)

    def _follow(self, manifest: Manifest, with_lock: bool) -> None:
        # A member leads to its workspace's lock file, but not to the other members.
        is_given = manifest.file and any(manifest.file.is_relative_to(one) for one in self._anchors)
        members = manifest.declared.members if manifest.declared and is_given else ()
        for file, format in (*manifest.leads_to, *((one, None) for one in members)):
            if (is_given or not manifest.lock or manifest.declared) and not self._excluded(file, False):
                self._read_found(file, format or names.by_name(file) or manifest.format)
        for file in self._led_to(manifest, with_lock):
            if not self._excluded(file, False):
                try:
                    self._read(file, with_lock=True)
                except Refused as error:
                    if not file.suffix.lower().endswith("proj"):
                        raise
                    # Solutions also list kinds of project that are not MSBuild's.
                    entry = Node(unresolved_file(self._label(file), str(error).partition(". Give")[0]))
                    self._found[self._files.real(file)] = Manifest(self._label(file), "link", [entry])

    def _led_to(self, manifest: Manifest, with_lock: bool) -> Iterator[Path]:
        if not (file := manifest.file):
            return
        beside: list[str] = []
        if manifest.project:
            yield from manifest.project.projects
            yield from (one for one in manifest.project.results if with_lock or one.name == "project.assets.json")
        if manifest.format == "msbuild":
            beside = ["packages.config", f"packages.{file.stem.replace(' ', '_')}.config", "paket.references"]
            beside.append(f"{file.name}.paket.references")
            if manifest.project and manifest.project.uses_paket:
                yield from filter(None, [self._files.above(file.parent, "paket.references")])
        elif manifest.format in ("paket.lock", "paket.dependencies"):
            beside = ["paket.lock", "paket.dependencies"]
        elif manifest.format == "paket.references":
            yield from filter(None, [self._files.above(file.parent, "paket.lock")])
        yield from filter(None, (self._files.file(file.parent, name) for name in beside))


def _is_covered(unread: Unread, manifests: Sequence[Manifest]) -> bool:
    """An environment holds what the project beside it asks for, and Gradle's other files serve its scripts."""
    if not (file := unread.file):
        return False
    if file.name == "pyvenv.cfg":
        formats = ("requirements", "pyproject.toml", "Pipfile", "uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock")
        return any(one.format in formats and one.file and one.file.parent == file.parent.parent for one in manifests)
    if file.name.startswith("settings.gradle") or file.name.endswith(".versions.toml"):
        root = file.parent.parent if file.parent.name == "gradle" else file.parent
        return any(one.format == "build.gradle" and one.file and one.file.is_relative_to(root) for one in manifests)
    return False


def read_paths(paths: Iterable[Path]) -> Sequence[Manifest]:
    return Surveyor().survey(paths).manifests
