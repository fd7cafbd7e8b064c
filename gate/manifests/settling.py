"""Gives each project the files that belong to it, and each package its scope."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from licensestream.gate.manifests.dependencies import Unresolved, unresolved_file
from licensestream.gate.manifests.graph import Node
from licensestream.gate.manifests.manifest import Manifest, Project
from licensestream.gate.manifests.msbuild.files import Files
from licensestream.gate.manifests.msbuild.projects import unsettled
from licensestream.gate.manifests.nuget import paket
from licensestream.gate.manifests.nuget.scopes import TEST_RUNNERS
from licensestream.gate.manifests.staleness import against
from licensestream.schema.identity.nuget import fold

_RESTORES = ("packages.lock.json", "project.assets.json")


def _without_restore(manifest: Manifest, *, listed_elsewhere: bool) -> Manifest:
    project = manifest.project or Project()
    is_whole = not project.references and (
        listed_elsewhere or not (project.uses_sdk or any(map(_is_package, manifest.nodes)))
    )
    return replace(manifest, nodes=[*manifest.nodes, *unsettled(project)], transitive=is_whole)


def _is_package(node: Node) -> bool:
    return not (isinstance(node.dependency, Unresolved) and node.dependency.is_file)


def _for_development(nodes: Iterable[Node]) -> None:
    for node in nodes:
        node.scope = "development"


def _mark_direct(restore: Manifest, project: Project) -> None:
    """A lock file does not say which references have PrivateAssets, nor an assets file which are published."""
    shipped = {fold(one.name) for one in project.references if one.scope == "runtime"}
    build_only = {fold(one.name) for one in project.references} - shipped
    for node in (node for node in restore.nodes if node.direct):
        if (name := fold(node.dependency.name if node.dependency else "")) in shipped:
            node.scope = "runtime"
        elif name in build_only and restore.format == "packages.lock.json":
            node.scope = "development"


class Settling:
    """`found` has the manifests by their real paths, and `named` those paths that the user gave."""

    def __init__(self, found: Mapping[Path, Manifest], named: set[Path], files: Files, partial: bool) -> None:
        self._found, self._named, self._files, self._partial = dict(found), named, files, partial
        self._projects = {
            real: one
            for real, one in found.items()
            if one.file and one.format in ("msbuild", "program") and not one.is_central
        }
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._owned: dict[Path, list[Path]] = defaultdict(list)
        self._owners: Counter[Path] = Counter()
        self._tests: set[Path] = set()

    def settled(self) -> list[Manifest]:
        self._pair()
        self._owners.update(result for results in self._owned.values() for result in results)
        self._mark_scopes()
        for real, manifest in list(self._found.items()):
            if manifest.file and manifest.format in ("paket.dependencies", "paket.references"):
                lock = self._at(self._files.above(manifest.file.parent, "paket.lock"))
                is_own = lock and (manifest.format == "paket.references" or lock.parent == real.parent)
                self._found[real] = paket.settle(manifest, self._found[lock]) if lock and is_own else manifest
        for real in self._projects:
            self._settle(real)
        for real, manifest in list(self._found.items()):
            if manifest.is_central:
                self._found[real] = self._central(real, _without_restore(manifest, listed_elsewhere=False))
        return list(self._found.values())

    def _at(self, path: Path | None) -> Path | None:
        return real if path and (real := self._files.real(path)) in self._found else None

    def _pair(self) -> None:
        by_folder = defaultdict(list)
        for real, manifest in self._projects.items():
            assert manifest.file and manifest.project
            by_folder[manifest.file.parent].append(real)
            self._by_name[real.stem.lower()].append(real)
            for result in filter(None, map(self._at, manifest.project.results)):
                named = self._found[result].restored_for.rpartition("/")[2].lower()
                # Two projects in one folder share `obj`, and it holds the restore of the last.
                if not named or named == real.name.lower() or not self._files.file(manifest.file.parent, named):
                    self._owned[real].append(result)
        for real, manifest in self._found.items():
            if manifest.restored_project:
                owner = self._at(manifest.restored_project)
                if owner in self._projects and owner and real not in self._owned[owner]:
                    self._owned[owner].append(real)
            elif manifest.file and manifest.format in ("packages.config", "paket.references", "deps.json"):
                for owner in self._beside_or_built_by(manifest.file, manifest.format, by_folder):
                    self._owned[owner].append(real)

    def _beside_or_built_by(self, file: Path, format: str, by_folder: Mapping[Path, list[Path]]) -> Iterator[Path]:
        if format != "deps.json":
            yield from by_folder.get(file.parent, ())
            return
        name = file.name.lower().removesuffix(".deps.json")
        for folder in (one for one in file.parents if one.name.lower() == "bin"):
            built = by_folder.get(folder.parent) or (self._by_name[name] if folder.parent.name == "artifacts" else ())
            yield from (real for real in built if real.stem.lower() == name)

    def _mark_scopes(self) -> None:
        """A test project's packages are for development, unless another kind of project refers to it."""

        def runs_tests(manifest: Manifest) -> bool:
            direct = (node.dependency for node in manifest.nodes if node.direct and node.dependency)
            return manifest.format in _RESTORES and not TEST_RUNNERS.isdisjoint(fold(one.name) for one in direct)

        owned = set(self._owners)
        self._tests = {real for real, one in self._found.items() if real not in owned and runs_tests(one)}
        for real, manifest in self._projects.items():
            project = manifest.project or Project()
            by_restore = project.for_tests is None and any(runs_tests(self._found[one]) for one in self._owned[real])
            if project.for_tests or by_restore:
                self._tests.add(real)
        # A traversal project lists every project, and ships none.
        shipping = [real for real in self._projects if real not in self._tests and real.suffix.lower() != ".proj"]
        for real in shipping:
            for other in map(self._at, (self._found[real].project or Project()).projects):
                if other in self._tests and other:
                    self._tests.remove(other)
                    shipping.append(other)
        shipped = {result for real in self._projects if real not in self._tests for result in self._owned[real]}
        for real in (self._tests - self._projects.keys()) | (owned - shipped):
            _for_development(self._found[real].nodes)

    def _settle(self, real: Path) -> None:
        manifest = self._found[real]
        project = manifest.project or Project()
        results = [self._found[one] for one in self._owned[real]]
        restores = [one for one in results if one.format in _RESTORES]
        for one in self._owned[real]:
            if self._found[one].format in _RESTORES and self._owners[one] == 1 and real not in self._tests:
                _mark_direct(self._found[one], project)
        if restores:
            manifest = against(manifest, restores)
        else:
            listed = any(one.format in ("packages.config", "paket.references") for one in results)
            manifest = _without_restore(manifest, listed_elsewhere=listed)
        if project.uses_paket and not restores and not self._files.above(real.parent, "paket.lock"):
            entry = unresolved_file(
                "paket.lock", "the project takes its packages from Paket, and there is no such file"
            )
            manifest = replace(manifest, nodes=[*manifest.nodes, Node(entry)])
        if real in self._tests:
            _for_development(manifest.nodes)
            manifest = replace(manifest, for_tests=True)
        self._found[real] = manifest
        for one in self._owned[real]:
            self._found[one] = replace(self._found[one], owner=manifest)

    def _central(self, real: Path, central: Manifest) -> Manifest:
        """What projects take from a file of central versions is checked as theirs. The rest may be in no use."""
        users = [self._found[one] for one, m in self._projects.items() if m.project and real in m.project.imports]
        if real in self._named or not (users or any(one.is_relative_to(real.parent) for one in self._projects)):
            return central
        projects = [user.project for user in users if user.project]
        is_open = any(not user.transitive or (user.project and user.project.doubts) for user in users)
        if not is_open or (self._partial and not any(project.pinned for project in projects)):
            return replace(central, nodes=[], transitive=True, notes=())
        used = {fold(one.name) for project in projects for one in project.references}
        rest = [
            node
            for node in central.nodes
            if node.direct is None and node.dependency and fold(node.dependency.name) not in used
            if _is_package(node)
        ]
        return replace(central, nodes=rest, transitive=True, notes=())
