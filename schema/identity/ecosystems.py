"""All that differs between ecosystems: when two names or versions are the same, which comes first, and their purls."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from packageurl import PackageURL

from licensestream.schema.identity import nuget, orders
from licensestream.schema.identity.ranges import VersionRange

MAX_PURL_LENGTH = 2048

_LEADING_V = re.compile(r"^v(?=[0-9])")
_MAX_ORDERED_LENGTH = 256
_STORED = re.compile(r"([A-Z]+):(.*)", re.DOTALL)
_ONE_VERSION = re.compile(r"\w[\w.+!~:-]*")


class PackageKey(NamedTuple):
    """Equal for two spellings of one package, and never for namesakes in two ecosystems."""

    ecosystem: str
    name: str

    @property
    def stored(self) -> str:
        """As tables and record keys have it. A NuGet name is bare, and has no capitals, so no two collide."""
        return self.name if self.ecosystem == NUGET.name else f"{self.ecosystem.upper()}:{self.name}"

    @classmethod
    def of_stored(cls, stored: str) -> "PackageKey":
        return cls(match[1].lower(), match[2]) if (match := _STORED.fullmatch(stored)) else cls(NUGET.name, stored)


@dataclass(frozen=True)
class Ecosystem:
    """The rules of most purl types. One that departs from them is a subclass.

    Version libraries are imported on first use: they are slow to load, and most lookups need none.
    """

    name: str
    """The purl type."""
    scheme: str = "SemverVersion"
    """The class of `univers.versions` that orders its versions."""
    ignores_case: bool = False
    indexed: bool = False
    """Whether we read its registry ourselves. For the others, only a licence database answers."""
    has_catalog: bool = False
    """Whether its events are catalog leaves. Those of the other indexed ones are releases, with their own topics."""
    registry: str = "the registry"
    """What a message calls the registry that the index reads."""
    max_name_length: int = MAX_PURL_LENGTH

    def fold(self, name: str) -> str:
        """The one spelling of `namespace/name`."""
        return nuget.fold(name) if self.ignores_case else name

    def key(self, name: str) -> PackageKey:
        return PackageKey(self.name, self.fold(name))

    def normalise(self, version: str) -> str:
        """As the registry writes it. Raises ValueError for what cannot be a version here."""
        return version

    def fold_version(self, version: str) -> str:
        """Equal for two normalised versions that the registry takes for one."""
        return version

    def spelling(self, version: str) -> str:
        """Looser than `fold_version`: equal for the ways in which other people's data writes one version."""
        return _LEADING_V.sub("", version)

    def order(self, version: str) -> Any:
        """A value that sorts as the ecosystem sorts versions, or None if it cannot read this one."""
        if re.search("[0-9]", version) and len(version) <= _MAX_ORDERED_LENGTH:
            with suppress(Exception):  # Each library has errors of its own for a version that it cannot read.
                return self._place(_LEADING_V.sub("", version))
        return None

    def _place(self, version: str) -> Any:
        from univers import versions

        return getattr(versions, self.scheme)(version)

    def sort_key(self, version: str) -> bytes:
        """For an indexed ecosystem: equal only for one version, and in the registry's order."""
        return orders.semantic(version)

    def is_prerelease(self, version: str) -> bool:
        return "-" in version.partition("+")[0]

    def latest(self, versions: Iterable[tuple[str, bool]]) -> str | None:
        """Of versions, each with whether it is listed, what a package manager would install if none were named."""
        ranked = ((listed, not self.is_prerelease(one), self.sort_key(one), one) for one, listed in versions)
        return max(ranked, default=(None,))[-1]

    def highest(self, versions: Iterable[str]) -> str | None:
        places = {version: place for version in sorted(versions) if (place := self.order(version)) is not None}
        return max(places, key=places.__getitem__, default=None)

    def range(self, text: str) -> VersionRange:
        """Raises ValueError, as does asking it about a version that has no place in the order."""

        def place(version: str) -> Any:
            # The libraries make what they can of `1.*`, which would put it inside a range that it can leave.
            if not _ONE_VERSION.fullmatch(version.strip()) or (found := self.order(version.strip())) is None:
                raise ValueError(f"{version[:100]!r} is not a version of {self.name}")
            return found

        return VersionRange(text, place)

    def purl(self, name: str, version: str | None = None) -> str:
        return _purl(self.name, name, version)


@lru_cache(maxsize=2**12)
def _purl(kind: str, name: str, version: str | None) -> str:
    namespace, _, name = name.rpartition("/")
    return PackageURL(kind, namespace or None, name, version).to_string()


class _NuGet(Ecosystem):
    def normalise(self, version: str) -> str:
        return nuget.normalise_version(version)

    def fold_version(self, version: str) -> str:
        return version.lower()

    def spelling(self, version: str) -> str:
        version = super().spelling(version)
        with suppress(ValueError):
            return self.fold_version(self.normalise(version))
        return version

    def _place(self, version: str) -> bytes:
        return nuget.version_order(version)

    def sort_key(self, version: str) -> bytes:
        return nuget.version_order(version)

    def range(self, text: str) -> VersionRange:
        return VersionRange(text, nuget.version_order)

    def purl(self, name: str, version: str | None = None) -> str:
        return nuget.nuget_purl(name, version)


class _Npm(Ecosystem):
    def purl(self, name: str, version: str | None = None) -> str:
        """The library would lower the name, but JSONStream and jsonstream are two packages."""
        return _purl("generic", name, version).replace("generic", self.name, 1)


class _PyPI(Ecosystem):
    def fold(self, name: str) -> str:
        return re.sub(r"[-_.]+", "-", super().fold(name))

    def fold_version(self, version: str) -> str:
        from packaging.utils import canonicalize_version

        return canonicalize_version(version)

    def spelling(self, version: str) -> str:
        return self.fold_version(super().spelling(version))

    def sort_key(self, version: str) -> bytes:
        return orders.pep440(version)

    def is_prerelease(self, version: str) -> bool:
        return bool(re.search("a|b|c|dev|pre", version.lower().partition("+")[0]))


class _Maven(Ecosystem):
    def fold(self, name: str) -> str:
        return name.replace(":", "/")

    def sort_key(self, version: str) -> bytes:
        return orders.maven(version)

    def is_prerelease(self, version: str) -> bool:
        return orders.is_maven_prerelease(version)


class _Conda(Ecosystem):
    def _place(self, version: str) -> Any:
        from rattler import Version

        return Version(version)


NUGET: Ecosystem = _NuGet(
    "nuget",
    ignores_case=True,
    indexed=True,
    has_catalog=True,
    registry="nuget.org",
    max_name_length=nuget.MAX_ID_LENGTH,
)
"""What a name means where it stands without a purl type."""
NPM: Ecosystem = _Npm("npm", indexed=True, registry="the npm registry")
PYPI: Ecosystem = _PyPI("pypi", "PypiVersion", ignores_case=True, indexed=True, registry="the Python index")
MAVEN: Ecosystem = _Maven("maven", "MavenVersion", indexed=True, registry="the Maven repository")
INDEXED = (NUGET, NPM, PYPI, MAVEN)

_KNOWN = {
    one.name: one
    for one in (
        *INDEXED,
        Ecosystem("apk", "AlpineLinuxVersion"),
        Ecosystem("cbl-mariner", "RpmVersion"),
        Ecosystem("composer", "ComposerVersion", ignores_case=True),
        Ecosystem("conan", "ConanVersion"),
        _Conda("conda"),
        Ecosystem("deb", "DebianVersion"),
        Ecosystem("gem", "RubygemsVersion"),
        Ecosystem("golang", "GolangVersion", ignores_case=True),
        Ecosystem("rpm", "RpmVersion"),
        Ecosystem("wolfi", "AlpineLinuxVersion"),
    )
}


def ecosystem_of(purl_type: str) -> Ecosystem:
    """Any other type, such as cargo, has exact names and semantic versions."""
    return _KNOWN.get(purl_type) or Ecosystem(purl_type)
