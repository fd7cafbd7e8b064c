"""package-lock.json and npm-shrinkwrap.json, which lay packages out as node_modules does."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import Field

from licensestream.gate.manifests.dependencies import outside
from licensestream.gate.manifests.disk import Members
from licensestream.gate.manifests.graph import Node
from licensestream.gate.manifests.locking import Held, Lock
from licensestream.gate.manifests.manifest import Contents, Given, own_projects
from licensestream.gate.manifests.npm.documents import parse_object
from licensestream.gate.manifests.npm.projects import Asking, Requests, Text
from licensestream.gate.manifests.npm.requests import locked, missing, take_from_place
from licensestream.registries.syntax import MAX_DEPTH
from licensestream.schema.identity.ecosystems import NPM
from licensestream.schema.record import Model

_MAX_PATH_LENGTH = 4096


class _Entry(Asking):
    resolved: Text = ""
    integrity: Text = ""
    link: bool = False
    dev: bool = False
    optional: bool = False
    extraneous: bool = False
    bundleDependencies: Any = None


class _OldEntry(Model):
    version: Text = ""
    resolved: Text = ""
    integrity: Text = ""
    dev: bool = False
    optional: bool = False
    requires: Requests | bool = False
    dependencies: "dict[str, _OldEntry]" = Field(default_factory=dict)


class _OldFile(Model):
    dependencies: dict[str, _OldEntry] = Field(default_factory=dict)


class _File(Model):
    packages: dict[str, _Entry]


def _laid_out(entries: Mapping[str, _OldEntry], parent: str) -> Iterator[tuple[str, _Entry]]:
    """Version 1 nests its entries, and does not say which needs are optional."""
    for name, old in entries.items():
        path, needs = f"{parent}node_modules/{name}", old.requires if isinstance(old.requires, dict) else {}
        fields = {"version": old.version, "resolved": old.resolved, "integrity": old.integrity}
        yield path, _Entry.model_validate(fields | {"dev": old.dev, "optionalDependencies": needs})
        yield from _laid_out(old.dependencies, f"{path}/")


def _is_installed(path: str) -> bool:
    return "/node_modules/" in f"/{path}"


class _Tree:
    def __init__(self, entries: Mapping[str, _Entry]) -> None:
        if any(len(path) > _MAX_PATH_LENGTH or path.count("/") > MAX_DEPTH for path in entries):
            raise ValueError(f"a package's path has over {_MAX_PATH_LENGTH:,} characters or {MAX_DEPTH} folders")
        self._entries = entries
        workspace = Members(entries[""].patterns if "" in entries else ())
        linked = {one.resolved: path for path, one in entries.items() if one.link}
        self.own = [path for path in entries if not _is_installed(path) and (not path or path in workspace)]
        self.folders = [path for path in entries if not _is_installed(path) and (not path or path in linked)]
        self.nodes: dict[str, Node] = {}
        own = set(self.own)
        for path, entry in entries.items():
            name = entry.name or f"/{linked.get(path, path)}".rpartition("/node_modules/")[2]
            if entry.link and entry.resolved not in entries:
                node = Node(outside(name, f"file:{entry.resolved}", NPM), direct=False)
            elif entry.link or path in own or (entry.extraneous and not _is_installed(path) and path not in linked):
                continue
            elif _is_installed(path):
                node = locked(name, entry.version, entry.resolved, entry.integrity)
            else:
                node = Node(outside(name, f"file:{path}", NPM), direct=False)
            node.scope = "development" if entry.dev else "runtime"
            self.nodes[path] = node
        self.missing: list[Node] = []

    def _found_from(self, path: str, name: str) -> str | None:
        """As Node.js looks for it."""
        while (place := f"{path}/node_modules/{name}".lstrip("/")) not in self._entries:
            if not path:
                return None
            path = path.rpartition("/")[0]
        return self._entries[place].resolved if self._entries[place].link and place not in self.nodes else place

    def needs(self, path: str) -> Iterator[Held]:
        entry = self._entries[path]
        may_lack = entry.optional or entry.extraneous or entry.bundleDependencies or path.startswith("..")
        for name, request, scope, need in entry.requests():
            if scope == "development" and _is_installed(path):
                continue
            if (place := self._found_from(path, name)) is None:
                if need == "always" and name not in entry.optionalDependencies and not may_lack:
                    self.missing.append(missing(name, request))
                    yield Held(name, self.missing[-1], request, scope)
            elif (node := self.nodes.get(place)) is None:
                yield Held(name, None, request, scope, place or ".")
            elif not (need == "supplied" and self._entries[place].dev and _is_installed(path)):
                take_from_place(node, request)
                yield Held(name, node, request, scope, None if _is_installed(place) else place)


def read_lock(given: Given) -> Contents:
    document = parse_object(given.text)
    if not document.keys() & {"lockfileVersion", "packages", "dependencies"}:
        raise ValueError("it has no lockfileVersion, packages or dependencies; run `npm install`")
    if document.get("packages"):
        entries = _File.model_validate(document).packages
    else:
        entries = dict(_laid_out(_OldFile.model_validate(document).dependencies, ""))
    tree = _Tree(entries)
    for path, node in tree.nodes.items():
        held = (one for one in tree.needs(path) if one.scope == "runtime") if _is_installed(path) else ()
        node.needs = [(one.node, one.requested or "") for one in held if one.node]
    members = {path or ".": list(tree.needs(path)) for path in dict.fromkeys([*tree.own, *tree.folders])}
    shared = []
    if "" not in entries:
        for path, node in tree.nodes.items():
            node.direct = None
            if path.count("node_modules/") == 1:
                shared.append(Held(path.partition("/")[2], node))
            if entries[path].version.startswith("file:"):  # Version 1 has what a folder needs below its link.
                members[entries[path].version.removeprefix("file:")] = [
                    one._replace(scope=None, is_direct=False) for one in tree.needs(path)
                ]
    return Contents(
        "package-lock.json",
        [*tree.nodes.values(), *tree.missing],
        notes=own_projects(entries[path].name or path for path in tree.own if path),
        lock=Lock("npm install", members, shared),
    )
