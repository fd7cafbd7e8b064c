"""The version to move to, for a package that fails."""

from bisect import bisect_left
from collections.abc import Sequence

from licensestream.gate.answers import Answers
from licensestream.licensing.policy.decisions import Policy, matches
from licensestream.schema.identity.nuget import fold, version_order
from licensestream.schema.record import Model
from licensestream.schema.verdicts import FETCH_PENDING, Verdict


class Nearest(Model):
    version: str
    license: str | None


def _passes(verdict: Verdict, policy: Policy) -> bool:
    usable = verdict.listed and not verdict.deleted and verdict.classification != "unknown"
    return usable and FETCH_PENDING not in verdict.flags and policy.on_merit(verdict).outcome == "allowed"


def nearest(version: str, history: Sequence[Verdict], policy: Policy) -> Nearest | None:
    """The fewest releases away in `history`, which is in version order; of two as near, the newer.

    A prerelease is offered only to a user of one, or of a package that has no release.
    """
    if "-" not in version:
        history = [one for one in history if "-" not in (one.version or "")] or history
    others = [one for one in history if version_order(one.version or "0") != version_order(version)]
    place = bisect_left(others, version_order(version), key=lambda one: version_order(one.version or "0"))
    for number in sorted(range(len(others)), key=lambda number: abs(number - place + 0.25)):
        if _passes(other := others[number], policy):
            return Nearest(version=other.version or "", license=other.license)
    return None


def find_nearest(answers: Answers, failed: Sequence[Verdict], policy: Policy) -> dict[str, Nearest]:
    """By purl. Only NuGet's public packages have a history to search."""
    public = [
        verdict
        for verdict in failed
        if verdict.ecosystem == "nuget"
        and verdict.unknown_reason != "not_found"
        and not any(matches(verdict.name, pattern) for pattern in policy.private)
    ]
    names = list(dict.fromkeys(fold(verdict.name) for verdict in public))
    histories = dict(zip(names, answers.histories(names), strict=True)) if names else {}
    found = {one.purl: nearest(one.version or "0", histories[fold(one.name)], policy) for one in public}
    return {purl: choice for purl, choice in found.items() if choice}
