"""A package's history as stretches of versions under the same terms."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from licensestream.queries.browse import Release
from licensestream.queries.extent import Extent

_TONES = 4


@dataclass
class Era:
    tone: str
    """The style classes of its colour: a hue for the class, and a shade for the licence."""
    releases: list[Release] = field(default_factory=list)
    start: float = 0
    width: float = 0
    """Its place on the strip, in percent."""
    follows: str | None = None
    """The indexed version before it, if others that the index lacks may lie between."""


def _terms(release: Release) -> tuple[str, str | None]:
    return release.verdict.classification, release.verdict.license


def eras(releases: Sequence[Release], extent: Extent) -> list[Era]:
    """Lowest version first. An era begins wherever the licence has another name, or a relicensing was found."""
    found: list[Era] = []
    shades: dict[str, dict[str | None, int]] = defaultdict(dict)
    for release in releases:
        if not found or release.relicensed or _terms(release) != _terms(found[-1].releases[-1]):
            classification, name = _terms(release)
            shade = shades[classification].setdefault(name, len(shades[classification]))
            found.append(Era(f"{classification} tone-{shade % _TONES}"))
        found[-1].releases.append(release)
    for earlier, era in pairwise(found):
        last, first = earlier.releases[-1].verdict, era.releases[0]
        if not extent.are_neighbours(last.wanted.order, first.verdict.wanted.order, first.uploaded):
            era.follows = last.version
    start = 0.0
    for era in found:
        # A fifth of the strip is shared equally, so that one version among thousands can be seen.
        era.start, era.width = start, 20 / len(found) + 80 * len(era.releases) / len(releases)
        start += era.width
    return found
