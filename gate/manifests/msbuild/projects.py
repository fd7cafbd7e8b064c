"""What an evaluated project brings in: its references, its SDKs, and other projects."""

import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from licensestream.gate.manifests.dependencies import (
    Dependency,
    is_known,
    nuget,
    unresolved,
    unresolved_file,
)
from licensestream.gate.manifests.graph import Node
from licensestream.gate.manifests.manifest import Contents, Project, Reference, left_out
from licensestream.gate.manifests.msbuild.documents import PROJECTS, Sdk, Step
from licensestream.gate.manifests.msbuild.evaluation import Evaluation
from licensestream.gate.manifests.msbuild.files import Files
from licensestream.gate.manifests.msbuild.items import Evaluated, ItemTable
from licensestream.gate.manifests.msbuild.restoring import overrides_of, results_of, unknown_configs
from licensestream.gate.manifests.nuget.scopes import TEST_RUNNERS, scope_of
from licensestream.licensing.policy.decisions import Scope
from licensestream.schema.identity.nuget import fold

_INSTALLED_SDK = re.compile(
    r"Microsoft\.NET\.Sdk(\.\w+)*|Microsoft\.Docker\.Sdk|FSharp\.NET\.Sdk|NuGet\.Build\.Tasks\.Pack"
    r"|Microsoft\.(Build\.Tasks\.Git|SourceLink\.[\w.]+)",
    re.IGNORECASE,
)
_FRAMEWORKS = ("microsoft.aspnetcore.app", "microsoft.aspnetcore.all", "microsoft.netcore.app")
"""Without a version, the SDK takes these for the shared framework."""
_TARGETS = ("targetframework", "targetframeworks", "runtimeidentifier", "runtimeidentifiers")
_HINT = re.compile(
    r"(?:(?:^|[/)])packages/|\$\(NuGetPackageRoot\)/?)([\w.-]+?)[./](\d+(?:\.\d+){1,3}(?:-[\w.-]+)?)/", re.IGNORECASE
)


def _versions(item: Evaluated, pinned: list[str]) -> tuple[str, ...]:
    if not item.metadata and len(pinned) == 1:
        return (pinned[0],)
    versions = item.values("versionoverride")
    for fallback in (item.values("version"), pinned):
        if "" in versions:
            versions = [*filter(None, versions), *fallback]
    return tuple(dict.fromkeys(filter(None, versions))) or ("",)


def _scope(item: Evaluated) -> Scope:
    if item.context.for_tests:
        return "development"
    if item.metadata.keys() <= {"version", "versionoverride"}:
        return "runtime"
    if "true" in map(str.lower, item.values("publish")):
        return "runtime"
    choices = product(*map(item.values, ("privateassets", "includeassets", "excludeassets")))
    return "runtime" if any(scope_of(*choice) == "runtime" for choice in choices) else "development"


class _Reading:
    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation, self._items = evaluation, ItemTable(evaluation)
        self._properties, self._path, self._files = evaluation.properties, evaluation.path, evaluation.files
        self._doubts = evaluation.doubts + unknown_configs(evaluation.properties)
        self._loose: list[str] = []
        self._given_sdks = {fold(sdk.name): sdk.version for sdk in evaluation.sdks if sdk.version}
        self._sdks = {sdk: self._sdk(sdk) for sdk in evaluation.sdks}

    def pinned(self, name: str) -> list[str]:
        return self._items.central_versions(fold(name))

    def _references(self) -> Iterator[Reference]:
        for item in self._items.every("packagereference"):
            versions = _versions(item, self.pinned(item.name))
            if versions != ("",) or fold(item.name) not in _FRAMEWORKS:
                yield Reference(item.name, versions, _scope(item), not item.context.conditional)
        is_on = self._properties.is_surely("managepackageversionscentrally", "true")
        is_on &= not self._properties.may_be("restoreenableglobalpackagereference", "false")
        for item in self._items.every("globalpackagereference"):
            certain = is_on and not item.context.conditional
            certain &= not self._items.mentions("packagereference", fold(item.name))
            yield Reference(item.name, _versions(item, self.pinned(item.name)), "development", certain)

    def _beside_the_graph(self) -> Iterator[Node | Dependency]:
        """What a lock file never lists."""
        kinds: dict[str, Scope] = {"packagedownload": "runtime", "dotnetclitoolreference": "development"}
        for kind, scope in kinds.items():
            for item in self._items.every(kind):
                versions = (one for listed in _versions(item, self.pinned(item.name)) for one in listed.split(";"))
                yield from (Node(nuget(item.name, one), direct=True, scope=scope) for one in versions)
        yield from (Node(one, direct=True, scope="development") for one in self._sdks.values() if one)
        for item in self._items.every("reference"):
            for hint in (one.replace("\\", "/") for one in item.values("hintpath") if one):
                if package := _HINT.search(hint[:1000]):
                    yield nuget(package[1], package[2])
                else:
                    self._loose.append(hint.rpartition("/")[2])
        yield from self._evaluation.missing

    def _sdk(self, sdk: Sdk) -> Dependency | None:
        listed = self._files.sdk_versions(self._path.parent) if self._files and self._path else {}
        if version := sdk.version or listed.get(fold(sdk.name)) or self._given_sdks.get(fold(sdk.name)):
            return nuget(sdk.name, version)
        problem = "it is an SDK from NuGet, and neither the project nor global.json gives its version"
        return None if _INSTALLED_SDK.fullmatch(sdk.name) else unresolved(sdk.name, "", problem)

    def _central(self) -> Iterator[Node]:
        """The central versions that the file itself lists, as if all were in use."""
        is_props = self._path is not None and self._path.suffix.lower() == ".props"
        if is_props or any(context.file == self._path for context in self._items.contexts("packageversion")):
            for item in self._items.every("packageversion"):
                if is_props or item.context.file == self._path:
                    yield from (Node(nuget(item.name, version)) for version in _versions(item, []))

    def _projects(self) -> Iterator[Path]:
        for name in (item.name for kind in PROJECTS for item in self._items.every(kind)):
            found = self._files.find(self._path.parent, name) if self._files and self._path and is_known(name) else []
            yield from found
            if not self._files:
                problem = "only the project was given; check its folder"
            else:
                problem = "there is no such file" if is_known(name) else "a variable in its path has no known value"
            if not found and not (self._files and "*" in name and is_known(name)):
                self._doubts.append(unresolved_file(name, f"it is a referenced project, and {problem}"))

    def _for_tests(self, references: list[Reference]) -> bool | None:
        if self._properties.may_be("istestproject", "false"):
            return False
        names = [one.name for one in references if one.certain] + [sdk.name for sdk in self._evaluation.sdks]
        has_runner = not TEST_RUNNERS.isdisjoint(map(fold, names))
        return has_runner or self._properties.is_surely("istestproject", "true") or None

    def contents(self) -> Contents:
        references, projects = list(self._references()), list(dict.fromkeys(self._projects()))
        entries = [*self._beside_the_graph(), *self._central()]
        pins = self._properties.is_surely("centralpackagetransitivepinningenabled", "true")
        pins &= not self._properties.may_be("managepackageversionscentrally", "false")
        results = results_of(self._path, self._properties, self._files) if self._path and self._files else ()
        is_fixed = all(one.certain and len(one.versions) == 1 for one in references)
        project = Project(
            references=references,
            doubts=tuple(dict.fromkeys(self._doubts)),
            projects=projects,
            results=tuple(dict.fromkeys(results)),
            imports=tuple(self._evaluation.imports),
            pinned=self.pinned if pins else None,
            for_tests=self._for_tests(references),
            targets=([*map(self._properties.of, _TARGETS)], list(self._sdks.items())),
            switches=None if is_fixed else hash((frozenset(self._evaluation.conditions), self._properties.switches())),
            uses_sdk=bool(self._evaluation.sdks),
            uses_paket=self._evaluation.uses_paket,
            overrides=overrides_of(self._properties),
        )
        loose = [] if project.uses_paket else left_out("being loose assemblies", self._loose)
        return Contents("msbuild", entries, transitive=False, notes=loose, project=project)


def read_project(steps: list[Step], path: Path | None, files: Files | None) -> Contents:
    """With a path, the files that MSBuild would import are read too. Without one, the disk is never touched."""
    return _Reading(Evaluation(steps, path, files)).contents()


def unsettled(project: Project) -> Iterator[Node]:
    """A project's entries where no restore answers for it."""
    for name, versions, scope, _ in project.references:
        yield from (Node(nuget(name, version), direct=True, scope=scope) for version in versions)
    yield from map(Node, project.doubts)
