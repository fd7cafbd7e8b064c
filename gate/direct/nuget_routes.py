"""Where a NuGet package comes from: its restore, its nuget.config and the package folders."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from licensestream.gate.direct.questions import Route
from licensestream.gate.manifests.dependencies import Package, printable
from licensestream.gate.manifests.manifest import Manifest
from licensestream.gate.report import counted
from licensestream.registries.nuget.config import Configs, NuGetConfig
from licensestream.registries.nuget.folders import Installed, Shelf, installed
from licensestream.registries.sources import NUGET_ORG, Source
from licensestream.schema.identity.ecosystems import NUGET, PackageKey
from licensestream.schema.identity.nuget import version_order
from licensestream.schema.identity.purls import Wanted

_DIGEST_LENGTH = 88
_SDKS_OWN = re.compile(r"(library-packs|Microsoft SDKs.NuGetPackages|NuGetFallbackFolder).?$", re.IGNORECASE)
_WITH_OWN_FOLDER = ("packages.config", "paket.lock")


class Place(NamedTuple):
    """What one project knows of where one package comes from."""

    config: NuGetConfig
    folders: tuple[Path, ...]
    repository: Path | None = None
    restored: bool = False
    digest: str = ""
    remote: str = ""
    restored_from: str = ""
    """A source that only the restore names. It may be a mirror of nuget.org."""


class NuGetRoutes:
    """A package that no manifest names is taken for one of a project in the working folder."""

    def __init__(self, configs: Configs, index: str, manifests: Iterable[Manifest] = ()) -> None:
        self._configs, self._index = configs, Source("", index)
        self._assumed: dict[str, set[PackageKey]] = defaultdict(set)
        self._shelves: dict[Path, Shelf] = {}
        self._by_version: dict[str, dict[Place, None]] = defaultdict(dict)
        self._by_name: dict[PackageKey, dict[Place, None]] = defaultdict(dict)
        projects: dict[object, list[Manifest]] = defaultdict(list)
        for manifest in manifests:
            if manifest.ecosystem in (NUGET, None):
                projects[manifest.head.path].append(manifest)
        for files in projects.values():
            self._add(files)

    def _add(self, files: list[Manifest]) -> None:
        """A project and what its restore wrote, which know one story between them."""
        head = files[0].head
        folder = head.file.parent if head.file else Path.cwd()
        config = self._configs.of(folder, head.project.overrides if head.project else None)
        folders = [folder / one for file in files for one in file.package_folders]
        repository = None
        if any(file.format in _WITH_OWN_FOLDER for file in files):
            nearest = (one / "packages" for one in (folder, *folder.parents) if (one / "packages").is_dir())
            repository = config.repository or next(nearest, None)
        is_restored = any(file.format == "project.assets.json" for file in files)
        general = Place(config, tuple(dict.fromkeys([*folders, *config.package_folders])), repository, is_restored)
        # A restore that ran elsewhere may have had sources that no nuget.config here tells of.
        given = (Source("", one) for file in files for one in file.sources if not _SDKS_OWN.search(one))
        configured = {one.identity for one in config.sources}
        if other := next((one for one in given if not self.is_public(one) and one.identity not in configured), None):
            general = general._replace(restored_from=other.shown)
        places: dict[Package, Place] = {}
        for node in (node for file in files for node in file.nodes):
            if isinstance(package := node.dependency, Package) and package.ecosystem.has_catalog:
                place = places.setdefault(package, general)
                if node.remote or (len(node.digest) == _DIGEST_LENGTH and not place.digest):
                    places[package] = place._replace(digest=node.digest, remote=node.remote)
        for package, place in places.items():
            if place not in (known := self._by_version[package.version_key]):
                known[place] = self._by_name[package.key][place._replace(digest="", restored=False)] = None

    def notes(self) -> list[str]:
        return [
            f"nuget.org answered for {counted(len(names), 'package')} whose restore also had {printable(feed)}, "
            "which no nuget.config here lists. If any is private, list that source, or restore here."
            for feed, names in self._assumed.items()
        ]

    def is_public(self, source: Source) -> bool:
        """The configured index stands for nuget.org."""
        return source.identity in (NUGET_ORG, self._index.identity)

    def on_shelf(self, folder: Path, wanted: Wanted) -> tuple[Path, str] | None:
        if folder not in self._shelves:
            self._shelves[folder] = Shelf(folder)
        held = self._shelves[folder].versions(wanted.name)
        version = wanted.version or max(held, key=version_order, default="")
        return (held[version.lower()], version) if version.lower() in held else None

    def of(self, wanted: Wanted, *, private: bool) -> list[Route]:
        exact = self._by_version.get(Package(*wanted).version_key) if wanted.version else None
        places = list(exact or self._by_name.get(wanted.key, {}))
        if not places:
            config = self._configs.of(Path.cwd())
            places = [Place(config, config.package_folders)]
        return list(dict.fromkeys(self._route(wanted, place, private) for place in places))

    def _route(self, wanted: Wanted, place: Place, private: bool) -> Route:
        sources = place.config.sources_for(wanted.name)
        why = "The name is private" if private else "nuget.config gives this name no source"
        if place.remote:  # A lock file is not let to name the servers that a build agent asks.
            remote = Source("", place.remote)
            known = [one for one in place.config.sources if one.identity == remote.identity]
            sources = tuple(known) or ((remote,) if self.is_public(remote) else ())
            why = why if private else f"It comes from {remote.shown}, which no nuget.config lists"
        feeds = tuple(one for one in sources if not self.is_public(one))
        listed = [] if private else [one for one in sources if self.is_public(one)]
        own = (one for one in listed if one.identity == self._index.identity and one.authorization)
        public = next(own, self._index) if listed else None
        if copy := self._copy(wanted, place):
            if not copy.source:
                return Route(None if feeds else public, copy=copy)
            if not self.is_public(Source("", copy.source)):
                return Route(copy=copy)
            # The folder is shared, so another project may have put a public namesake there.
            if public or (not private and (place.restored or place.digest)):
                return Route(public, copy=copy)
        if public and place.restored_from:
            self._assumed[place.restored_from].add(wanted.key)
        why += ", and no restored copy or override answers."
        return Route(public, feeds, why_nowhere="" if public or feeds else why)

    def _copy(self, wanted: Wanted, place: Place) -> Installed | None:
        if not wanted.version:
            return None
        if place.repository and (found := self.on_shelf(place.repository, wanted)):
            return Installed(found[0])
        copies = filter(None, (installed(folder, wanted.name, wanted.version) for folder in place.folders))
        usable = (one for one in copies if one.is_whole or not self.is_public(Source("", one.source)))
        return next((one for one in usable if _may_be_same(one.digest, place.digest)), None)


def _may_be_same(digest: str, other: str) -> bool:
    return digest == other or {len(digest), len(other)} != {_DIGEST_LENGTH}
