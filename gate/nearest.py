"""The version to move to, for a package that fails."""

from bisect import bisect_left
from collections.abc import Sequence

from licensestream.gate.answers import Answers
from licensestream.licensing.policy.decisions import Policy
from licensestream.licensing.policy.packages import matches
from licensestream.schema.record import Model
from licensestream.schema.verdicts import FETCH_PENDING, Verdict


class Nearest(Model):
    version: str
    license: str | None


def _passes(verdict: Verdict, policy: Policy) -> bool:
    usable = verdict.listed and not verdict.deleted and verdict.classification != "unknown"
    return usable and FETCH_PENDING not in verdict.flags and policy.on_merit(verdict).outcome == "allowed"


def nearest(used: Verdict, history: Sequence[Verdict], policy: Policy) -> Nearest | None:
    """The fewest releases away in `history`, which is in version order; of two as near, the newer.

    A prerelease is offered only to a user of one, or of a package that has no release.
    """
    ecosystem = used.wanted.ecosystem

    def order(verdict: Verdict) -> bytes:
        return ecosystem.sort_key(verdict.version or "0")

    if not ecosystem.is_prerelease(used.version or ""):
        history = [one for one in history if not ecosystem.is_prerelease(one.version or "")] or history
    own = order(used)
    others = [one for one in history if order(one) != own]
    place = bisect_left(others, own, key=order)
    for number in sorted(range(len(others)), key=lambda number: abs(number - place + 0.25)):
        if _passes(other := others[number], policy):
            return Nearest(version=other.version or "", license=other.license)
    return None


def find_nearest(answers: Answers, failed: Sequence[tuple[Verdict, Policy]]) -> dict[str, Nearest]:
    """By purl. Only public packages that we index have a history to search."""
    public = [
        (verdict, policy)
        for verdict, policy in failed
        if verdict.wanted.ecosystem.indexed
        and verdict.unknown_reason != "not_found"
        and not any(matches(verdict.name, pattern) for pattern in policy.private)
    ]
    packages = {one.wanted.key: one.wanted.ecosystem.purl(one.wanted.key.name) for one, _ in public}
    histories = dict(zip(packages, answers.histories(list(packages.values())), strict=True)) if packages else {}
    found = {one.purl: nearest(one, histories[one.wanted.key], policy) for one, policy in public}
    return {purl: choice for purl, choice in found.items() if choice}
