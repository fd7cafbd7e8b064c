"""Which of the operator's decisions applies."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from licensestream.licensing.urls.table import is_placeholder, normalise_url
from licensestream.schema.identity.ecosystems import PackageKey
from licensestream.schema.identity.ranges import VersionRange
from licensestream.schema.rules import Override


def _specificity(versions: str) -> int:
    """From 0 for every version, over ranges with one end and with two, to 3 for one version."""
    ends = [end.strip() for end in versions.strip().strip("[]()*").split(",")]
    return 3 if len(set(ends)) == 1 and ends[0] else sum(map(bool, ends))


def spellings(url: str) -> tuple[str, str]:
    """Those under which an override can name it: whole, and without its fragment."""
    return (key := normalise_url(url)), key.partition("#")[0]


class Overrides:
    """The most specific wins: a package's versions, then a text, then a URL. Among equals, the newest does."""

    def __init__(self, overrides: Iterable[Override]) -> None:
        oldest_first = sorted(overrides, key=lambda override: (override.created_at, override.id))
        self.by_hash = {override.sha256: override for override in oldest_first if override.sha256}
        self._by_url = {normalise_url(override.url): override for override in oldest_first if override.url}
        self.by_package: dict[PackageKey, list[tuple[VersionRange, Override]]] = defaultdict(list)
        for override in reversed(sorted(oldest_first, key=lambda override: _specificity(override.versions))):  # noqa: C413
            if key := override.package_key:
                self.by_package[key].append((override.package_ecosystem.range(override.versions), override))

    def for_package(self, package: PackageKey, version: str | None) -> Override | None:
        """Without a version, only an override of every version answers."""
        for versions, override in self.by_package.get(package, ()):
            with suppress(ValueError):  # A version that has no place in the order lies in no range.
                if _specificity(override.versions) == 0 or (version and version in versions):
                    return override
        return None

    def for_url(self, url: str) -> Override | None:
        if not self._by_url or is_placeholder(url):
            return None
        return next(filter(None, map(self._by_url.get, spellings(url))), None)
