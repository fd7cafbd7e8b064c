"""Reads enough of a long history to find the versions at which its terms change, and not all of it."""

from bisect import bisect_left
from collections.abc import Awaitable, Callable, Iterable, Sequence
from itertools import pairwise

from licensestream.gate.answers import not_found
from licensestream.schema.identity.ecosystems import Ecosystem
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.verdicts import Verdict

NEAR = 10
"""So many releases on either side of one in use are all read."""


def _first_places(ecosystem: Ecosystem, versions: Sequence[str], used: Iterable[str]) -> set[int]:
    distances = [*range(NEAR + 1), *(NEAR * 2**power for power in range(1, len(versions).bit_length()))]
    places = {0, len(versions) - 1}
    for version in used:
        own = bisect_left(versions, ecosystem.sort_key(version), key=ecosystem.sort_key)
        places |= {own + sign * distance for distance in distances for sign in (-1, 1)}
    return places & set(range(len(versions)))


def _terms(verdict: Verdict | None) -> object:
    return verdict and (verdict.classification, verdict.license, verdict.flags, verdict.listed)


async def sampled_history(
    package: Wanted,
    versions: Sequence[str],
    used: Sequence[str],
    read: Callable[[list[str]], Awaitable[list[Verdict | None]]],
) -> list[Verdict]:
    """Farther off, it halves each gap whose ends differ. What was not read is `not_found`, so is never offered."""
    ecosystem = package.ecosystem
    if not any(map(ecosystem.is_prerelease, used)):  # Only a user of a prerelease is offered one.
        versions = [version for version in versions if not ecosystem.is_prerelease(version)] or versions
    found: dict[int, Verdict | None] = {}
    due = sorted(_first_places(ecosystem, versions, used))
    while due:
        found |= zip(due, await read([versions[place] for place in due]), strict=True)
        gaps = ((low, high) for low, high in pairwise(sorted(found)) if high - low > 1)
        due = [(low + high) // 2 for low, high in gaps if _terms(found[low]) != _terms(found[high])]
    return [
        found.get(place) or not_found(package._replace(version=version), "It was not read.")
        for place, version in enumerate(versions)
    ]
