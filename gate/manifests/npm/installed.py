"""What a node_modules folder holds, as npm, Yarn, pnpm or Bun laid it out."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from pydantic import Field

from licensestream.gate.manifests.dependencies import Package, is_outside, outside, unresolved
from licensestream.gate.manifests.disk import Disk
from licensestream.gate.manifests.graph import Node
from licensestream.gate.manifests.locking import mark_direct
from licensestream.gate.manifests.manifest import Contents, Format, Given, own_projects
from licensestream.gate.manifests.npm.documents import parse_object
from licensestream.gate.manifests.npm.projects import Asking, Text, asking_in, members_of
from licensestream.gate.manifests.npm.requests import locked, take_from_place
from licensestream.registries.syntax import content_of, decode
from licensestream.schema.identity.ecosystems import NPM
from licensestream.schema.record import explain

_STORES = (".pnpm", ".bun", ".store", ".deno")
_RECORDS: dict[str, Format] = {
    ".package-lock.json": "package-lock.json",
    ".pnpm/lock.yaml": "pnpm-lock.yaml",
    "../package-lock.json": "package-lock.json",
    "../yarn.lock": "yarn.lock",
    "../pnpm-lock.yaml": "pnpm-lock.yaml",
    "../bun.lock": "bun.lock",
}
"""A package's own files do not say where it came from."""


class _Installed(Asking):
    resolved: Text = Field("", alias="_resolved")


def _inside(folder: Path, disk: Disk) -> list[Path]:
    return [folder / name for names in disk.listing(folder).values() for name in names if not name.startswith(".")]


def places(modules: Path, disk: Disk) -> Iterator[Path]:
    """Each folder or link under a package's name."""
    waiting, seen = [modules], set()
    for folder in waiting:
        if (real := disk.real(folder)) not in seen and real.is_relative_to(disk.real(modules)):
            seen.add(real)
            for store in (folder / name for name in _STORES if name in disk.listing(folder)):
                waiting += (one / "node_modules" for one in _inside(store, disk))
            for inner in _inside(folder, disk):
                for place in _inside(inner, disk) if inner.name.startswith("@") else [inner]:
                    if place.is_dir():
                        yield place
                        waiting += [place / "node_modules"] * ("node_modules" in disk.listing(place))


def _recorded(modules: Path, disk: Disk, read: Callable[[Format, Given], Contents | None]) -> Iterator[Node]:
    for name, format in _RECORDS.items():
        if (file := modules / name).is_file():
            try:
                contents = read(format, Given(name, decode(content_of(file)), None, disk))
            except ValueError as error:
                raise ValueError(f"{name} says where its packages come from, and {explain(error)}") from None
            yield from (one for one in (contents.entries if contents else ()) if isinstance(one, Node))


def read_folder(modules: Path, disk: Disk, read: Callable[[Format, Given], Contents | None]) -> Contents:
    root, project = disk.real(modules), asking_in(modules.parent / "package.json", disk)
    members = {disk.real(folder) for folder, _ in disk.once(members_of, modules.parent).values()}
    recorded = list(_recorded(modules, disk, read))
    foreign = {
        node.dependency.name: node.dependency for node in recorded if node.dependency and is_outside(node.dependency)
    }
    public = {node.dependency: node for node in recorded if isinstance(node.dependency, Package)}
    nodes: dict[Path, Node] = {}
    asking: dict[Path, Asking] = {}
    own = []
    for place in (
        one for folder in (modules, *(m / "node_modules" for m in sorted(members))) for one in places(folder, disk)
    ):
        name = place.as_posix().rpartition("/node_modules/")[2]
        if (real := disk.real(place)) in members:
            own.append(name)
        elif real not in nodes and disk.listing(real).keys() - {"node_modules"}:
            try:
                package = _Installed.model_validate(parse_object(decode(content_of(real / "package.json"))))
            except (OSError, ValueError):
                nodes[real] = Node(unresolved(name, "", "its folder has no package.json that can be read", NPM))
                continue
            nodes[real] = node = locked(package.name or name, package.version, package.resolved)
            asking[real], node.installed = package, real
            if "node_modules" not in real.parts[len(root.parts) - 1 if real.is_relative_to(root) else 0 :]:
                node.dependency = outside(name, "a link to a folder", NPM)
            elif entry := foreign.get(name) or foreign.get(package.name):
                node.dependency = entry
            elif isinstance(node.dependency, Package) and (known := public.get(node.dependency)):
                node.remote, node.digest = known.remote or node.remote, known.digest

    @cache
    def searched_from(folder: Path) -> tuple[Path, ...]:
        """The node_modules that Node would look in, nearest first."""
        above = searched_from(folder.parent) if folder.parent != folder else ()
        return (folder / "node_modules", *above)

    @cache
    def held_in(store: Path, name: str) -> Node | None:
        with suppress(ValueError):  # A name that no path can have.
            if (place := store / name).name.lower() in disk.listing(place.parent):
                return nodes.get(disk.real(place))
        return None

    def found_from(folder: Path, name: str, request: str) -> Node | None:
        for store in searched_from(folder):
            if disk.listing(store) and (node := held_in(store, name)):
                take_from_place(node, request)
                return node
        return None

    for folder, one in asking.items():
        for name, request in (one.peerDependencies | one.dependencies | one.optionalDependencies).items():
            nodes[folder].needs += [(other, request)] if (other := found_from(folder, name, request)) else []
    projects = {root.parent: project} | {one: asking_in(one / "package.json", disk) for one in members}
    for folder, one in projects.items():
        for name, request, scope, _ in one.requests():
            if direct := found_from(folder, name, request):
                mark_direct(direct, scope)
    return Contents("node_modules", nodes.values(), notes=own_projects(own))
