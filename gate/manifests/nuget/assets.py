"""project.assets.json, which a restore writes, and .deps.json, which a build does."""

import ntpath
from contextlib import suppress
from itertools import islice
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from licensestream.gate.manifests.dependencies import Dependency, nuget, unresolved
from licensestream.gate.manifests.graph import Node
from licensestream.gate.manifests.manifest import Contents, left_out
from licensestream.gate.manifests.nuget.scopes import FSHARP_CORE, scope_of
from licensestream.gate.manifests.nuget.targets import ANY_CASE, Graph, Needs
from licensestream.schema.identity.nuget import fold
from licensestream.schema.record import Model

_MOST_VERSIONS = 50
"""Of one name, across frameworks. Any more are still checked, as transitive ones."""


class _Library(Model):
    type: Annotated[
        Literal["package", "runtimepack", "project", "externalproject", "reference", "referenceassembly"], ANY_CASE
    ]
    sha512: str | None = None


class _Target(Model):
    dependencies: Needs | None = None
    compile: dict[str, Any] | None = None
    runtime: dict[str, Any] | None = None

    @property
    def is_linked(self) -> bool:
        """Whether the project compiles against it and runs it. NuGet writes `_._` for what a project turns off."""
        return all(any(not file.endswith("_._") for file in files or ()) for files in (self.compile, self.runtime))


class _Message(Model):
    level: Annotated[str, ANY_CASE] = "error"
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


def _graph_of(file: _Libraries) -> Graph:
    graph = Graph()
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


def _mark_direct(graph: Graph, project: _Specification) -> None:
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
