"""Which changes matter to the user of some manifests."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable

import structlog

from licensestream.gate.manifests.manifest import Manifest
from licensestream.licensing.policy.decisions import Policy
from licensestream.licensing.policy.packages import names
from licensestream.schema.changes import Change
from licensestream.schema.errors import Refused
from licensestream.schema.identity.ecosystems import PackageKey, ecosystem_of
from licensestream.schema.identity.purls import Wanted
from licensestream.watch.wording import terms

_REREAD_SECONDS = 60

log = structlog.get_logger()


class Holdings:
    """The indexed ecosystems' packages in some manifests, but for those that the policy passes over."""

    def __init__(self, manifests: Iterable[Manifest], policy: Policy) -> None:
        held: dict[PackageKey, set[str | None]] = defaultdict(set)
        for manifest in manifests:
            for package in manifest.packages:
                held[package.key].add(package.version)
            for entry in manifest.unresolved:
                held[entry.key].add(None)
        passed_over = policy.private + policy.ignore
        self._held = {
            key: versions
            for key, versions in held.items()
            if (ecosystem := ecosystem_of(key.ecosystem)).indexed
            and not any(names(pattern, ecosystem, key.name) for pattern in passed_over)
        }

    def __len__(self) -> int:
        return len(self._held)

    def __contains__(self, package: PackageKey) -> bool:
        return package in self._held

    def drop(self, packages: Iterable[PackageKey]) -> None:
        for package in packages:
            del self._held[package]

    def purls(self) -> list[str]:
        return [Wanted(ecosystem_of(key.ecosystem), key.name, None).purl for key in self._held]

    def to_track(self) -> list[Wanted]:
        """Those whose new versions are looked for only once they have been looked up."""
        return [
            Wanted(ecosystem, key.name, version)
            for key, versions in self._held.items()
            if not (ecosystem := ecosystem_of(key.ecosystem)).has_catalog
            for version in versions
        ]

    def behind(self, change: Change) -> list[str]:
        """The user's versions that are older than the relicensed one. A range may be, so it counts."""
        after = change.after.wanted
        versions, order = self._held.get(after.key, set()), after.ecosystem.sort_key
        older = sorted((one for one in versions if one and order(one) < order(after.version or "0")), key=order)
        return older + ["an unpinned version"] * (None in versions)


class Reread:
    """Holdings that follow their manifests."""

    def __init__(self, read: Callable[[], Holdings]) -> None:
        self._read, self.holdings, self._read_at = read, read(), time.monotonic()

    def refresh(self) -> None:
        if time.monotonic() - self._read_at > _REREAD_SECONDS:
            try:
                self.holdings = self._read()
            except Refused as error:  # A checkout or a restore may be under way.
                log.warning("Keeping the packages that were read last", cause=str(error))
            self._read_at = time.monotonic()


def gist(change: Change) -> object:
    """Equal for two revisions that would tell the user the same."""
    return change.before.version, terms(change.before), terms(change.after)
