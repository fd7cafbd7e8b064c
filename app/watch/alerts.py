"""Which changes matter to the user of some manifests, and how they are worded."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from licensestream.gate.manifests.dependencies import printable
from licensestream.gate.manifests.manifest import Manifest
from licensestream.licensing.policy.decisions import Policy
from licensestream.licensing.policy.packages import names
from licensestream.schema.changes import Change
from licensestream.schema.identity.ecosystems import PackageKey, ecosystem_of
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.verdicts import Verdict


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


def _terms(verdict: Verdict) -> str:
    kind = verdict.classification.replace("_", " ")
    return f"{verdict.license} ({kind})" if verdict.license else f"{kind} terms"


def gist(change: Change) -> object:
    """Equal for two revisions that would tell the user the same."""
    return change.before.version, _terms(change.before), _terms(change.after)


def alert(change: Change, versions: list[str], is_update: bool) -> dict[str, Any]:
    """A body for Slack's incoming webhooks, with the record beside it for programs."""
    before, after, name = change.before, change.after, change.after.wanted.label
    if change.kind == "withdrawal":
        counted_as = "an unconfirmed relicensing" if change.unconfirmed else "a relicensing"
        lines = [
            f"Withdrawn: {name} {after.version} no longer counts as {counted_as}.",
            "A version in between, new evidence or new rules changed the comparison.",
        ]
    else:
        claim = "may be relicensed (unconfirmed)" if change.unconfirmed else f"is relicensed ({change.direction})"
        under = "known to be under" if change.unconfirmed or change.across_unknown else "under"
        lines = [
            f"{'Update: ' * is_update}{name} {after.version} {claim}: from {_terms(before)} to {_terms(after)}.",
            f"You use {', '.join(versions)}. The last version {under} the old terms is {before.version}.",
            after.reasoning,
        ]
    text = "\n".join(printable(line, 1000) for line in lines)
    return {
        # These three are all that Slack needs escaped, for `<!channel>` and links to stay text.
        "text": text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"),
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
        "change": change.model_dump(mode="json"),
    }
