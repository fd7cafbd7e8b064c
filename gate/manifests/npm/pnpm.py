"""pnpm-lock.yaml, in versions 5, 6 and 9. The last may have a document for pnpm's own needs before the project's."""

import posixpath
import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from licensestream.gate.manifests.dependencies import outside
from licensestream.gate.manifests.graph import Node
from licensestream.gate.manifests.locking import Held, Lock
from licensestream.gate.manifests.manifest import Contents, Given, own_projects
from licensestream.gate.manifests.npm.documents import parse_yaml
from licensestream.gate.manifests.npm.projects import Requests, Text
from licensestream.gate.manifests.npm.requests import locked, missing, split, take_from_place
from licensestream.licensing.policy.decisions import Scope
from licensestream.schema.identity.ecosystems import NPM
from licensestream.schema.record import Model

_OR_EMPTY = BeforeValidator(lambda value: value or {})
_OLD_KEY = re.compile(r"([^/@:]*+)/((?:@[^/@]++/)?[^/@]++)[/@](\d++\.\d++\.[^_(/]++)(?:[_(].*)?")
"""Before version 9: the registry's host unless it is the default one, the name, the version, and any peers."""


class _Reference(Model):
    specifier: str | None = None
    version: str


_References = Annotated[
    dict[str, Annotated[_Reference, BeforeValidator(lambda one: {"version": one} if isinstance(one, str) else one)]],
    _OR_EMPTY,
]


class _Importer(Model):
    specifiers: Annotated[dict[str, Text], _OR_EMPTY] = Field(default_factory=dict)
    dependencies: _References = Field(default_factory=dict)
    optionalDependencies: _References = Field(default_factory=dict)
    devDependencies: _References = Field(default_factory=dict)
    configDependencies: _References = Field(default_factory=dict)
    packageManagerDependencies: _References = Field(default_factory=dict)

    def references(self) -> Iterator[tuple[str, _Reference, Scope]]:
        for section in (self.dependencies, self.optionalDependencies):
            yield from ((name, one, "runtime") for name, one in section.items())
        for section in (self.devDependencies, self.configDependencies, self.packageManagerDependencies):
            yield from ((name, one, "development") for name, one in section.items())


class _Resolution(Model):
    type: Text = ""
    integrity: Text = ""
    tarball: Text = ""
    directory: Text = ""
    repo: Text = ""
    commit: Text = ""


class _Package(Model):
    name: Text = ""
    version: Text = ""
    resolution: _Resolution = _Resolution()
    dev: bool = False
    dependencies: Requests = Field(default_factory=dict)
    optionalDependencies: Requests = Field(default_factory=dict)


_Packages = Annotated[dict[str, Annotated[_Package, _OR_EMPTY]], _OR_EMPTY]


class _File(_Importer):
    lockfileVersion: str
    importers: Annotated[dict[str, Annotated[_Importer, _OR_EMPTY]], _OR_EMPTY] = Field(default_factory=dict)
    packages: _Packages = Field(default_factory=dict)
    snapshots: _Packages = Field(default_factory=dict)


def _node(key: str, package: _Package) -> Node:
    source, host = package.resolution, ""
    if old := _OLD_KEY.fullmatch(key):
        host, name, version = old.groups()
    else:
        name, version = split(key.removeprefix("/").partition("(")[0])
    is_other = (package.name or name, package.version or version) != (name, version)
    if is_other or source.type or source.repo or source.directory:
        where = source.tarball or source.directory or (source.repo and f"{source.repo}#{source.commit}") or version
        node = Node(outside(package.name or name, where or key, NPM), direct=False, scope=None)
    else:
        node = locked(name, version, source.tarball, source.integrity)
        node.remote = node.remote or (host and f"https://{host.replace('+', ':')}")
    node.scope = "development" if package.dev else None
    return node


class _Document:
    def __init__(self, document: dict[str, Any]) -> None:
        file = _File.model_validate(document)
        if re.match(r"[0-4]\b|\d\d", file.lockfileVersion):
            raise ValueError(f"its lockfileVersion is {file.lockfileVersion[:20]}, and only 5 to 9 are read")
        self.importers = file.importers or {".": file}
        entries = file.packages | file.snapshots
        shown = {key.partition("(")[0] for key in file.snapshots}
        self.nodes: dict[str, Node] = {}
        self.more: list[Node] = []
        self._injected: dict[str, str] = {}
        for key in (one for one in entries if one in file.snapshots or one not in shown):
            package = file.packages.get(key) or file.packages.get(key.partition("(")[0]) or _Package()
            self.nodes[key] = node = _node(key, package)
            if (folder := package.resolution.directory) in self.importers:
                node.dependency, node.label, self._injected[key] = None, folder, folder
        for key, node in self.nodes.items():
            for name, reference in (entries[key].dependencies | entries[key].optionalDependencies).items():
                other = self._held(name, reference, ".", None).node
                node.needs += [(other, reference)] if other else []

    def _member_at(self, folder: str) -> str | None:
        """A link may lead to the folder within a member that is published."""
        inside = (folder, posixpath.dirname(folder), posixpath.dirname(posixpath.dirname(folder)))
        return next((one for one in inside if one in self.importers), None)

    def _held(self, name: str, reference: str, importer: str, specifier: str | None) -> Held:
        if reference.startswith("link:"):
            folder = posixpath.normpath(posixpath.join(importer, reference.removeprefix("link:")))
            is_path = (specifier or "").startswith(("link:", "file:"))
            member = (folder if folder in self.importers else None) if is_path else self._member_at(folder)
            if member or (specifier or "").startswith("workspace:"):
                return Held(name, None, specifier, member=member or folder)
            self.more.append(Node(outside(name, f"link:{folder}", NPM), direct=False, scope=None))
            return Held(name, self.more[-1], specifier)
        for key in (f"{name}@{reference}", f"/{name}@{reference}", f"/{name}/{reference}", reference):
            if node := self.nodes.get(key):
                take_from_place(node, specifier or "")
                return Held(name, node, specifier, member=self._injected.get(key))
        self.more.append(missing(name, reference))
        return Held(name, self.more[-1], specifier)

    def direct(self, folder: str) -> Iterator[Held]:
        importer = self.importers[folder]
        for name, reference, scope in importer.references():
            specifier = reference.specifier or importer.specifiers.get(name)
            yield self._held(name, reference.version, folder, specifier)._replace(scope=scope)


def read_lock(given: Given) -> Contents:
    members: dict[str, list[Held]] = {}
    nodes: list[Node] = []
    for document in map(_Document, parse_yaml(given.text) or [{}]):
        for folder in document.importers:
            members.setdefault(folder, []).extend(document.direct(folder))
        nodes += [*document.nodes.values(), *document.more]
    notes = own_projects(folder for folder in members if folder != ".")
    return Contents("pnpm-lock.yaml", nodes, notes=notes, lock=Lock("pnpm install", members))
