"""The files in which NuGet and the SDK record the versions that they chose."""

import ntpath
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Annotated, Any, Literal
from xml.etree.ElementTree import Element

from pydantic import BeforeValidator, Field

from licensestream.gate.manifests.dependencies import Dependency, key_of, nuget, printable, unresolved, without_secrets
from licensestream.gate.manifests.graph import Node
from licensestream.gate.manifests.manifest import Contents, Note, left_out
from licensestream.gate.manifests.nuget.scopes import FSHARP_CORE, scope_of
from licensestream.registries.syntax import attribute, tag
from licensestream.schema.identity.nuget import fold
from licensestream.schema.record import Model

_ANY_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)

_MOST_VERSIONS = 50
"""Of one name, across frameworks. Any more are still checked, as transitive ones."""

_Needs = dict[str, str | None]


class _Graph:
    """One node for each version, however many target frameworks list it."""

    def __init__(self) -> None:
        self.nodes: dict[object, Node] = {}
        self.targets: dict[str, dict[str, Node]] = {}
        self._needs: list[tuple[str, Node, _Needs]] = []

    def add(self, target: str, name: str, dependency: Dependency | None, needs: _Needs | None = None) -> Node:
        key = key_of(dependency) if dependency else fold(name)
        if (node := self.nodes.get(key)) is None:
            node = self.nodes[key] = Node(dependency, "" if dependency else printable(name), direct=False, scope=None)
        self.targets.setdefault(target, {})[fold(name)] = node
        self._needs.append((target, node, needs or {}))
        return node

    def linked(self) -> list[Node]:
        for target, node, needs in self._needs:
            # A target such as net8.0/win-x64 may list only what differs from net8.0.
            own, general = self.targets[target], self.targets.get(target.partition("/")[0], {})
            for name, requested in needs.items():
                if child := own.get(fold(name)) or general.get(fold(name)):
                    node.needs.append((child, requested or ""))
        return list(self.nodes.values())


class _Locked(Model):
    type: Annotated[str | None, _ANY_CASE] = None
    """Whatever is not marked as a project is checked."""
    requested: str | None = None
    resolved: str | None = None
    contentHash: str | None = None
    dependencies: _Needs | None = None


class _LockFile(Model):
    dependencies: dict[str, dict[str, _Locked]]


def lock_sections(document: Mapping[str, Any]) -> dict[str, Any]:
    """Version 3 gives each alias of a framework a section, which names the framework beside its dependencies."""

    def is_section(value: object) -> bool:
        return isinstance(value, dict) and isinstance(value.get("framework"), str)

    listed = document.get("dependencies", {})
    if not isinstance(listed, dict) or is_section(listed):
        listed = {"dependencies": listed}
    others = {alias: value for alias, value in document.items() if isinstance(value, dict) and alias != "dependencies"}
    sections = listed | {alias: one for alias, one in others.items() if is_section(one) or "dependencies" in one}
    return {
        alias: one.get("dependencies", {}) if is_section(one) or alias not in listed else one
        for alias, one in sections.items()
    }


def read_lock(document: dict[str, Any]) -> Contents:
    graph = _Graph()
    for target, entries in _LockFile(dependencies=lock_sections(document)).dependencies.items():
        for name, entry in entries.items():
            package = None if entry.type == "project" else nuget(name, entry.resolved)
            node = graph.add(target, name, package, entry.dependencies)
            node.digest = entry.contentHash or node.digest
            if entry.type == "direct":
                node.direct, node.scope = True, "runtime"
                node.requested.update(filter(None, [entry.requested]))
    return Contents("packages.lock.json", graph.linked())


class _Library(Model):
    type: Annotated[
        Literal["package", "runtimepack", "project", "externalproject", "reference", "referenceassembly"], _ANY_CASE
    ]
    sha512: str | None = None


class _Target(Model):
    dependencies: _Needs | None = None
    compile: dict[str, Any] | None = None
    runtime: dict[str, Any] | None = None

    @property
    def is_linked(self) -> bool:
        """Whether the project compiles against it and runs it. NuGet writes `_._` for what a project turns off."""
        return all(any(not file.endswith("_._") for file in files or ()) for files in (self.compile, self.runtime))


class _Message(Model):
    level: Annotated[str, _ANY_CASE] = "error"
    text: str = Field("", alias="message")
    about: str = Field("", alias="libraryId")


class _Asked(Model):
    name: str = ""
    version: str = ""
    suppressParent: str = ""
    include: str = ""
    autoReferenced: bool = False


def _as_asked(value: object) -> object:
    return {"version": value} if isinstance(value, str) else value


class _Asking(Model):
    dependencies: dict[str, Annotated[_Asked, BeforeValidator(_as_asked)]] = Field(default_factory=dict)
    downloadDependencies: tuple[_Asked, ...] = ()


class _Restore(Model):
    projectPath: str = ""
    outputPath: str = ""
    sources: dict[str, Any] = Field(default_factory=dict)


class _Specification(_Asking):
    restore: _Restore = _Restore()
    frameworks: dict[str, _Asking] = Field(default_factory=dict)


class _Libraries(Model):
    libraries: dict[str, _Library]
    targets: dict[str, dict[str, _Target | None]]
    logs: tuple[_Message, ...] = ()
    project: _Specification = _Specification()
    packageFolders: dict[str, Any] = Field(default_factory=dict)


def _graph_of(file: _Libraries) -> _Graph:
    graph = _Graph()
    placed = {key for target in file.targets.values() for key in target}
    unplaced = dict.fromkeys(key for key in file.libraries if key not in placed)
    for target, entries in [*file.targets.items(), ("", unplaced)]:
        for key, entry in entries.items():
            library = file.libraries.get(key) or _Library(type="package")
            name, _, version = key.partition("/")
            is_package = library.type in ("package", "runtimepack")
            package = nuget(name.removeprefix("runtimepack."), version) if is_package else None
            node = graph.add(target, name, package, entry.dependencies if entry else None)
            node.digest = (library.sha512 or "").removeprefix("sha512-")
            if entry and entry.is_linked:
                node.scope = "runtime"
    return graph


def _mark_direct(graph: _Graph, project: _Specification) -> None:
    anywhere: dict[str, dict[Node, None]] = {}
    for target in graph.targets.values():
        for name, node in target.items():
            anywhere.setdefault(name, {})[node] = None
    for framework, asking in [("", project), *project.frameworks.items()]:
        own = graph.targets.get(framework, {})
        for name, asked in asking.dependencies.items():
            # Older files call one framework net8.0 here and .NETCoreApp,Version=v8.0 there.
            nodes = [own[fold(name)]] if fold(name) in own else islice(anywhere.get(fold(name), ()), _MOST_VERSIONS)
            for node in nodes:
                node.direct, node.implicit = True, asked.autoReferenced or fold(name) == FSHARP_CORE
                node.requested.update(filter(None, [asked.version]))
                if node.scope != "runtime":
                    node.scope = scope_of(asked.suppressParent, asked.include)


def _project_path(restore: _Restore) -> str:
    """Both paths are of the machine that restored, which may be another kind. `ntpath` takes either separator."""
    with suppress(ValueError):
        return ntpath.relpath(restore.projectPath, restore.outputPath or None).replace("\\", "/")
    return ntpath.basename(restore.projectPath)


def read_libraries(document: dict[str, Any]) -> Contents:
    """project.assets.json and .deps.json, which share a layout."""
    file = _Libraries.model_validate(document)
    graph = _graph_of(file)
    _mark_direct(graph, file.project)
    found: list[Node | Dependency] = [*graph.linked()]
    for asking in file.project.frameworks.values():
        for asked in asking.downloadDependencies:
            found += (Node(nuget(asked.name, one), direct=True, implicit=True) for one in asked.version.split(";"))
    # A failed restore still writes the file, without the packages that it could not find.
    found += [
        unresolved(log.about or "restore", "", f"restore failed: {log.text}")
        for log in file.logs
        if log.level == "error"
    ]
    loose = left_out("being loose assemblies", (key for key, one in file.libraries.items() if one.type == "reference"))
    if "runtimeTarget" in document:
        for node in graph.nodes.values():
            node.direct = None
        return Contents("deps.json", found, notes=loose)
    return Contents(
        "project.assets.json",
        found,
        notes=loose,
        restored_for=_project_path(file.project.restore),
        package_folders=tuple(file.packageFolders),
        sources=tuple(file.project.restore.sources),
    )


class _Listed(Model):
    id: str
    resolvedVersion: str | None = None


class _Framework(Model):
    topLevelPackages: tuple[_Listed, ...] = ()
    transitivePackages: tuple[_Listed, ...] = ()


class _Project(Model):
    path: str = ""
    frameworks: tuple[_Framework, ...] | None = None


class _Problem(Model):
    project: str = "dotnet list package"
    level: Annotated[str, _ANY_CASE] = "error"
    text: str = ""


class _Listing(Model):
    parameters: Annotated[str, _ANY_CASE] = ""
    projects: tuple[_Project, ...] = ()
    problems: tuple[_Problem, ...] = ()

    def entries(self) -> Iterator[Node | Dependency]:
        errors = {problem.project: problem.text for problem in self.problems if problem.level == "error"}
        for project in self.projects:
            if project.frameworks is None:
                errors.setdefault(project.path, "restore the project first")
            for framework in project.frameworks or ():
                for direct, listed in ((True, framework.topLevelPackages), (False, framework.transitivePackages)):
                    yield from (Node(nuget(one.id, one.resolvedVersion), direct=direct) for one in listed)
        for path, text in errors.items():
            yield unresolved(path, "", f"its packages are not listed: {text}")._replace(is_file=True)


def read_listing(document: dict[str, Any]) -> Contents:
    listing = _Listing.model_validate(document)
    for option in ("--outdated", "--deprecated", "--vulnerable"):
        if option in listing.parameters:
            raise ValueError(f"it was made with {option}, so it lists only some packages; make it without that option")
    return Contents(
        "dotnet-list",
        listing.entries(),
        transitive="--include-transitive" in listing.parameters,
        notes=[Note(without_secrets(problem.text)) for problem in listing.problems if problem.level != "error"],
    )


def read_packages_config(root: Element) -> Contents:
    return Contents(
        "packages.config",
        [
            Node(
                nuget(attribute(entry, "id"), attribute(entry, "version")),
                scope="development" if attribute(entry, "developmentdependency").lower() == "true" else "runtime",
            )
            for entry in root.iter()
            if tag(entry) == "package"
        ],
    )
