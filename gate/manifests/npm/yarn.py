"""yarn.lock, in the classic format and in Berry's YAML."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import parse_qs

from pydantic import Field, RootModel

from licensestream.gate.manifests.dependencies import Package, outside
from licensestream.gate.manifests.graph import Node, hashes_of
from licensestream.gate.manifests.locking import Held, Lock
from licensestream.gate.manifests.manifest import Contents, Given, own_projects
from licensestream.gate.manifests.npm.documents import parse_yaml
from licensestream.gate.manifests.npm.projects import Requests, Text
from licensestream.gate.manifests.npm.requests import is_place, locked, missing, real, split, unpatched
from licensestream.schema.identity.ecosystems import NPM
from licensestream.schema.record import Model

_QUOTED = r'"((?:[^"\\]++|\\.)*+)"'
_DESCRIPTOR = re.compile(rf'{_QUOTED}|([^\s,"]++)')
_FIELD = re.compile(rf'(?:{_QUOTED}|([^\s":]++))(?::|:?\s++(?:{_QUOTED}|([^\s"]++)))')
_BERRY = re.compile(r"^[\"']?__metadata[\"']?:", re.MULTILINE)
_MOST_VERSIONS = 50
"""Of one name that a request is taken to lead to, where the file does not say which. Any more still ship."""


class _Entry(Model):
    version: Text = ""
    resolved: Text = ""
    resolution: Text = ""
    integrity: Text = ""
    dependencies: Requests = Field(default_factory=dict)
    optionalDependencies: Requests = Field(default_factory=dict)


class _Entries(RootModel[dict[str, _Entry]]):
    pass


def _classic_entries(text: str) -> Iterator[tuple[list[str], dict[str, Any]]]:
    descriptors: list[str] = []
    fields: dict[str, Any] = {}
    section, margin = fields, 0
    for number, line in enumerate(text.splitlines(), 1):
        if not (words := line.strip()) or words.startswith("#"):
            continue
        indent = len(line) - len(line.lstrip())
        if not indent and words.endswith(":"):
            yield from [(descriptors, fields)] if descriptors else ()
            descriptors, margin = [one or other for one, other in _DESCRIPTOR.findall(words[:-1])], 0
            section = fields = {}
            continue
        if not (indent and descriptors and (found := _FIELD.fullmatch(words))):
            raise ValueError(f"line {number}, {words[:60]!r}, has no place in a yarn.lock; run `yarn install`")
        margin, key = margin or indent, found[1] or found[2]
        holder, value = section if indent > margin else fields, found[3] if found[4] is None else found[4]
        if value is None:
            section = fields.setdefault(key, {})
        if not isinstance(section, dict) or (value is not None and holder.setdefault(key, value) != value):
            raise ValueError(f"line {number} gives {key!r:.100} a second time; run `yarn install`")
    yield from [(descriptors, fields)] if descriptors else ()


def _classic_node(descriptors: Iterable[tuple[str, str]], entry: _Entry) -> Node:
    """One entry may serve a package and its aliases, and a resolution may have put another in its place."""
    ordered = sorted(descriptors, key=lambda one: not one[1].startswith("npm:"))
    for name, request in ordered:
        if is_place(request):
            return Node(outside(name, entry.resolved or request, NPM), scope=None)
    candidates = dict.fromkeys(real(*one)[0] for one in ordered)
    nodes = [locked(name, entry.version, entry.resolved, entry.integrity) for name in candidates]
    node = next((one for one in nodes if isinstance(one.dependency, Package)), nodes[0])
    node.direct, node.hashes = None, hashes_of("sha1", entry.resolved.partition("#")[2])
    return node


class _Graph:
    def __init__(self) -> None:
        self.exact: dict[tuple[str, str], list[Held]] = {}
        self.missing: list[Node] = []
        self._named: dict[str, dict[tuple[Node | None, str | None], Held]] = {}

    def add(self, name: str, request: str, node: Node | None, member: str | None = None) -> None:
        held = Held(name, node, request, member=member)
        self.exact.setdefault((name, request), []).append(held)
        if len(named := self._named.setdefault(name, {})) < _MOST_VERSIONS:
            named[node, member] = held

    def needs(self, requests: Mapping[str, str]) -> Iterator[Held]:
        """A resolution may have changed the request, and then each version of the name counts."""
        for name, request in requests.items():
            found = self.exact.get((name, request)) or list(self._named.get(name, {}).values())
            if not found:
                self.missing.append(missing(name, request))
                self.add(name, request, self.missing[-1])
            yield from (
                one._replace(requested=request) for one in (found or self.exact[name, request])[:_MOST_VERSIONS]
            )

    def link(self, node: Node, requests: Mapping[str, str]) -> None:
        node.needs += [(one.node, one.requested or "") for one in self.needs(requests) if one.node]


def _read_classic(text: str) -> Contents:
    graph, nodes = _Graph(), {}
    for keys, fields in _classic_entries(text):
        descriptors, entry = list(map(split, keys)), _Entry.model_validate(fields)
        nodes[node := _classic_node(descriptors, entry)] = entry
        for name, request in descriptors:
            graph.add(name, request, node)
    shared = [one for held in graph.exact.values() for one in held]
    for node, entry in nodes.items():
        graph.link(node, entry.dependencies | entry.optionalDependencies)
    return Contents("yarn.lock", [*nodes, *graph.missing], lock=Lock("yarn install", shared=shared))


def _plain(request: str) -> str:
    """As package.json has it."""
    request = request.partition("::")[0]
    return request if real("", request)[0] else request.removeprefix("npm:")


def _berry_node(locator: str) -> Node:
    name, reference = split(locator)
    reference, _, parameters = reference.partition("::")
    if not reference.startswith("npm:"):
        return Node(outside(name, reference, NPM), direct=False, scope=None)
    return locked(name, reference, parse_qs(parameters).get("__archiveUrl", [""])[0])


def _read_berry(text: str) -> Contents:
    entries = {key: one for document in parse_yaml(text) for key, one in document.items() if key != "__metadata"}
    graph, own = _Graph(), []
    nodes: dict[str, Node] = {}
    needs: list[tuple[Node | str, dict[str, str]]] = []
    for key, entry in _Entries.model_validate(entries).root.items():
        if not entry.resolution:
            raise ValueError(f"{key[:100]!r} has no resolution; run `yarn install`")
        name, reference = split(locator := unpatched(entry.resolution))
        member = reference.removeprefix("workspace:") if reference.startswith("workspace:") else None
        if member is None and locator not in nodes:
            nodes[locator] = _berry_node(locator)
        own += [name] if member not in (None, ".") else []
        for descriptor in key.split(","):
            alias, request = split(descriptor.strip())
            graph.add(alias, _plain(request), nodes.get(locator), member)
        requests = {name: _plain(request) for name, request in entry.dependencies.items()}
        needs.append((nodes[locator] if member is None else member, requests))
    members = {}
    for holder, requests in needs:
        if isinstance(holder, Node):
            graph.link(holder, requests)
        else:
            members[holder] = list(graph.needs(requests))
    lock = Lock("yarn install", members)
    return Contents("yarn.lock", [*nodes.values(), *graph.missing], notes=own_projects(own), lock=lock)


def read_lock(given: Given) -> Contents:
    return _read_berry(given.text) if _BERRY.search(given.text) else _read_classic(given.text)
