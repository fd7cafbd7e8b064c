"""Where a package of npm, PyPI or Maven comes from: its lock file, its package manager's settings and its copies."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from licensestream.gate.direct.copies import Copies, Copy
from licensestream.gate.direct.questions import Route
from licensestream.gate.manifests.dependencies import Package, printable
from licensestream.gate.manifests.disk import absolute
from licensestream.gate.manifests.manifest import Manifest
from licensestream.gate.report import counted
from licensestream.registries.local.addresses import MANAGERS, Addresses, fault_of, is_public_host
from licensestream.registries.local.setups import Setup, host_of
from licensestream.registries.nuget.folders import Installed
from licensestream.registries.sources import Source
from licensestream.schema.errors import Refused
from licensestream.schema.identity.ecosystems import MAVEN, NPM, PYPI, Ecosystem, PackageKey
from licensestream.schema.identity.purls import Wanted

_PLACEHOLDER = re.compile(r"\.(example|invalid)$")  # RFC 6761: no server has such a name.
_ENVIRONMENTS = (".venv", "venv")


class Place(NamedTuple):
    """What one manifest knows of where one package comes from."""

    folder: Path
    stores: tuple[Path, ...] | None = None
    """Where to look for a copy, beside Maven's local repository. None for nowhere."""
    sources: tuple[str, ...] = ()
    """Those that the manifest names for all its packages."""
    remote: str = ""
    digest: str = ""
    installed: Path | None = None
    beside: tuple[str, ...] | None = None
    """Where `remote` gave most of the lock file's packages: the other registries that the file names."""


class _Choice(NamedTuple):
    sources: tuple[Source, ...] = ()
    why_not: str = ""
    unasked: tuple[Source, ...] = ()


@cache
def _is_within(remote: str, source: Source) -> bool:
    """Whether a lock file's address is that registry's. Some name only its host, and old ones the other scheme."""
    own, other = (f"{one.identity.partition('://')[2]}/" for one in (source, Source("", remote)))
    return source.is_web and (other.startswith(own) or (other.count("/") == 1 and own.startswith(other)))


def _usual(manifest: Manifest) -> tuple[str, tuple[str, ...]]:
    """The registry of most packages, if one is, and the others. An npm scope often has its own, so none counts."""
    entries = [(one.name, node.remote) for node in manifest.nodes if isinstance(one := node.dependency, Package)]
    counts = Counter(remote for name, remote in entries if remote and not name.startswith("@"))
    private = {node.remote for node in manifest.nodes if node.is_private}
    usual = next((one for one, count in counts.items() if 2 * count > counts.total() and one not in private), "")
    return usual, tuple(sorted({remote for _, remote in entries} - {usual, ""}))


def _every(setup: Setup) -> Iterator[Source]:
    yield from (*filter(None, [setup.default]), *setup.extra, *setup.pinned.values(), *setup.listed)


class ReleaseRoutes:
    """A package that no manifest names is taken for one of a project in the working folder, and for not installed.

    Unless `trusting`, a registry that only a project's files name is not asked.
    """

    def __init__(self, addresses: Addresses, manifests: Iterable[Manifest] = (), *, trusting: bool = True) -> None:
        self._addresses, self._trusting, self._copies = addresses, trusting, Copies()
        self._assumed: dict[tuple[Ecosystem, str], set[PackageKey]] = defaultdict(set)
        self._by_version: dict[str, dict[Place, None]] = defaultdict(dict)
        self._by_name: dict[PackageKey, dict[Place, None]] = defaultdict(dict)
        self._routes: dict[object, tuple[Route, tuple[Source, ...]]] = {}
        self._here = Path.cwd()
        manifests = list(manifests)
        self._members = self._workspaces([one for one in manifests if one.ecosystem == NPM])
        for manifest in manifests:
            self._add(manifest)

    def _folder(self, manifest: Manifest) -> Path:
        return absolute(manifest.file).parent if manifest.file else self._here

    def _workspaces(self, manifests: list[Manifest]) -> dict[Path, list[Path]]:
        """The folders with a package.json, by that of the nearest lock file."""
        locked = {self._folder(one) for one in manifests if one.format != "package.json"}
        members = defaultdict(list)
        for folder in {self._folder(one) for one in manifests} - locked:
            members[next((one for one in folder.parents if one in locked), folder)].append(folder)
        return members

    def _stores(self, ecosystem: Ecosystem, folder: Path) -> tuple[Path, ...]:
        if ecosystem == NPM:
            return tuple(one / "node_modules" for one in (folder, *sorted(self._members.get(folder, ()))))
        machine = self._addresses.machine
        named = [folder / one] if (one := machine.get("UV_PROJECT_ENVIRONMENT")) else []
        named += [Path(one)] if (one := machine.get("VIRTUAL_ENV")) else []
        return (*(folder / one for one in _ENVIRONMENTS), *named) if ecosystem == PYPI else ()

    def _add(self, manifest: Manifest) -> None:
        folder, sources = self._folder(manifest), tuple(manifest.sources)
        stores = {one: self._stores(one, folder) for one in MANAGERS}
        usual, rest = _usual(manifest)
        for node in manifest.nodes:
            if isinstance(package := node.dependency, Package) and package.ecosystem in MANAGERS:
                # A lock file that says where a package is from leaves no other source open.
                others = sources if not node.remote or manifest.format == "requirements" else ()
                place = Place(folder, stores[package.ecosystem], others, node.remote, node.digest, node.installed)
                place = place._replace(beside=rest) if node.remote == usual else place
                self._by_version[package.version_key][place] = None
                self._by_name[package.key][place._replace(digest="", installed=None)] = None

    def notes(self) -> list[str]:
        return [
            f"{counted(len(names), 'package')} of {ecosystem.name} may come from {printable(source)}, which was not "
            f"asked. If any is private, list its registry in {MANAGERS[ecosystem].files}, or install here."
            for (ecosystem, source), names in self._assumed.items()
        ]

    def of(self, wanted: Wanted, *, private: bool, installed: bool = True) -> list[Route]:
        exact = self._by_version.get(Package(*wanted).version_key) if wanted.version else None
        places = exact or self._by_name.get(wanted.key) or [Place(self._here)]
        if not installed:
            places = [place._replace(stores=None, installed=None) for place in places]
        return list(dict.fromkeys(route for place in places for route in self._ways(wanted, place, private)))

    def _ways(self, wanted: Wanted, place: Place, private: bool) -> Iterator[Route]:
        copies = self._installed(wanted, place, private)
        try:
            route, unasked = self._route(wanted, place, private)
        except Refused:  # A copy needs no address.
            if not copies:
                raise
            route, unasked = Route(), ()
        for source in () if copies or route.why_nowhere else unasked:
            self._assumed[wanted.ecosystem, source.shown].add(wanted.key)
        if not copies:
            yield route
        only = route.feeds[0] if len(route.feeds) == 1 and not route.public else Source("", place.remote)
        for copy in copies:  # Where several sources may have given it, it is not taken for the public one's.
            is_public = route.public and (copy.is_public or not route.feeds)
            yield Route(route.public if is_public else None, copy=Installed(copy.path, "" if is_public else only.shown))

    def _installed(self, wanted: Wanted, place: Place, private: bool) -> list[Copy]:
        if place.installed or place.stores is None or not wanted.version:
            return [Copy(place.installed)] if place.installed else []
        stores = place.stores
        if wanted.ecosystem == MAVEN and (store := self._addresses.setup(MAVEN, place.folder).store):
            stores = (store,)
        found = (copy for store in stores for copy in self._copies.of(wanted, store, place.digest))
        # The place may be shared, so another project may have put a public namesake there.
        return [copy for copy in found if not (private and copy.is_public)]

    def _route(self, wanted: Wanted, place: Place, private: bool) -> tuple[Route, tuple[Source, ...]]:
        """With the sources that may have it and are not asked."""
        ecosystem, folder = wanted.ecosystem, place.folder
        pinned = self._addresses.pinned(ecosystem, wanted.name, folder)
        is_snapshot = (wanted.version or "").endswith("-SNAPSHOT")
        key = ecosystem, folder, place.sources, place.remote, place.beside, pinned, is_snapshot, private
        if key not in self._routes:
            choice = self._choice(ecosystem, place, pinned, is_snapshot)
            self._routes[key] = self._sorted(ecosystem, folder, choice, private)
        return self._routes[key]

    def _choice(self, ecosystem: Ecosystem, place: Place, pinned: Source | None, is_snapshot: bool) -> _Choice:
        """A manifest is not let to name the servers that a build agent asks: it chooses among those of the settings."""
        setup, manager = self._addresses.setup(ecosystem, place.folder), MANAGERS[ecosystem]
        is_foreign = bool(place.remote) and not is_public_host(ecosystem, host_of(place.remote))
        if pinned and (not is_foreign or _is_within(place.remote, pinned)):
            return _Choice((pinned,))
        default = self._addresses.source(ecosystem, place.folder)

        def known(address: str) -> Source | None:
            if is_public_host(ecosystem, host_of(address)):
                return default
            candidates = (default, *_every(setup), self._addresses.source(ecosystem))
            return next((one for one in candidates if _is_within(address, one)), None)

        own = known(place.remote) if place.remote else default
        if pinned and own in (None, default) and (own or host_of(place.remote) == host_of(pinned.location)):
            return _Choice((pinned,))  # Some registries keep their files under another path than their own.
        # A lock file that was written behind one proxy is often checked behind another, which the user has chosen.
        is_mirror = not (own or pinned) and place.beside is not None and default not in map(known, place.beside)
        if is_mirror and self._addresses.is_chosen(ecosystem, place.folder):
            own, place = default, place._replace(sources=(*place.sources, place.remote))
        if not own:
            cure = f"If it is a mirror, give it in {manager.variable}"
            why = f"It comes from {Source('', place.remote).shown}, which is not in {manager.files}"
            return _Choice(why_not=f"{why}, and no installed copy or override answers. {cure}.")
        named = {address: known(address) for address in place.sources}
        extra = () if place.remote and not place.sources else setup.snapshots if is_snapshot else setup.extra
        # A mirror of every repository is the default under another name, so a setting replaces it too.
        others = [one for one in (*extra, *filter(None, named.values())) if not _is_same(one, setup.default)]
        unasked = [Source("", address) for address, source in named.items() if not source]
        return _Choice((*others, own), unasked=(*unasked, *(() if place.remote else setup.unasked)))

    def _sorted(
        self, ecosystem: Ecosystem, folder: Path, choice: _Choice, private: bool
    ) -> tuple[Route, tuple[Source, ...]]:
        """Tells the shared default registry from the company's own."""
        addresses, public, feeds = self._addresses, None, {}
        setup = addresses.setup(ecosystem, folder if self._trusting else None)
        for source in choice.sources:
            if addresses.is_default(ecosystem, source):
                public = public or setup.signed(addresses.source(ecosystem))
            elif fault := self._fault(ecosystem, source):
                why = f"It may come from {fault}, and no installed copy or override answers."
                return Route(why_nowhere=why), ()
            else:
                feeds[source.identity] = setup.signed(source if self._trusting else Source(source.name, source.bare))
        public = None if private else public
        why = choice.why_not or "The name is private, and no installed copy or override answers."
        in_order = addresses.setup(ecosystem, folder).extra_first
        route = Route(public, tuple(feeds.values()), None, "" if public or feeds else why, in_order)
        return route, choice.unasked

    def _fault(self, ecosystem: Ecosystem, source: Source) -> str:
        """A source that is not asked, and why."""
        if fault := fault_of(source):
            return f"{source.name or 'a registry'} in {MANAGERS[ecosystem].files}, which cannot be asked: {fault}"
        if _PLACEHOLDER.search(host_of(source.location)):
            return f"{source.title}, which is no real server's address"
        if not self._trusting and not any(_is_same(source, one) for one in _every(self._addresses.setup(ecosystem))):
            return f"{source.title}, which only the project's own files name"
        return ""


def _is_same(source: Source, other: Source | None) -> bool:
    return other is not None and source.identity == other.identity
