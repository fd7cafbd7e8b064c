"""bun.lock, whose keys are the chains of names under which packages are installed."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field

from licensestream.gate.manifests.graph import Node
from licensestream.gate.manifests.locking import Held, Lock
from licensestream.gate.manifests.manifest import Contents, Given, own_projects
from licensestream.gate.manifests.npm.documents import parse_object, without_trailing_commas
from licensestream.gate.manifests.npm.projects import Asking
from licensestream.gate.manifests.npm.requests import locked, missing, split, take_from_place
from licensestream.registries.syntax import MAX_DEPTH
from licensestream.schema.record import Model

_NAME = re.compile(r"(?:@[^/]*+/)?[^/]++")


class _File(Model):
    workspaces: dict[str, Asking]
    packages: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)


def _node(entry: list[Any]) -> Node:
    """A registry's package has an address, which is empty for the default one, its needs and a hash."""
    name, version = split(str(entry[0]))
    _, address, _, digest = (one if isinstance(one, str) else "" for one in [*entry, "", "", ""][:4])
    if address.endswith("/") or address.count("/") == 2:  # Early releases wrote the registry, not the file.
        address = f"{address.rstrip('/')}/{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
    return locked(name, version, address, digest)


def read_lock(given: Given) -> Contents:
    file = _File.model_validate(parse_object(without_trailing_commas(given.text)))
    nodes: dict[str, Node] = {}
    folders: dict[str, str] = {}
    lacking: list[Node] = []
    for key, entry in file.packages.items():
        protocol, _, folder = split(str(entry[0]))[1].partition(":")
        if protocol in ("workspace", "root"):
            folders[key] = folder or "."
        else:
            nodes[key] = _node(entry)

    def needs(key: str, asking: Asking, *, is_member: bool) -> Iterator[Held]:
        if len(chain := _NAME.findall(key)) > MAX_DEPTH:
            raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep")
        for name, request, scope, need in asking.requests():
            places = ("/".join([*chain[:length], name]) for length in range(len(chain), -1, -1))
            if (place := next((one for one in places if one in file.packages), None)) is None:
                if is_member and need == "always" and name not in asking.optionalDependencies:
                    lacking.append(missing(name, request))
                    yield Held(name, lacking[-1], request, scope)
            elif is_member or scope == "runtime":
                if place in nodes:
                    take_from_place(nodes[place], request)
                yield Held(name, nodes.get(place), request, scope, folders.get(place))

    for key, node in nodes.items():
        asking = Asking.model_validate(next((one for one in file.packages[key] if isinstance(one, dict)), {}))
        node.needs = [(one.node, one.requested or "") for one in needs(key, asking, is_member=False) if one.node]
    members = {
        folder or ".": list(needs(one.name if folder else "", one, is_member=True))
        for folder, one in file.workspaces.items()
    }
    notes = own_projects(one.name or folder for folder, one in file.workspaces.items() if folder)
    return Contents("bun.lock", [*nodes.values(), *lacking], notes=notes, lock=Lock("bun install", members))
