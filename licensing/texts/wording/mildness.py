"""The few doubtful sentences that do not stand against a licence which the metadata or another file grants."""

import re

from licensestream.licensing.texts.segments import Kind, Segment
from licensestream.licensing.texts.wording import prose
from licensestream.licensing.texts.wording.mentions import without_addresses

_CHOICE_OF_LAW = re.compile(r"[^,;]*\bgoverned by the laws? of [\w ]{1,40}(?:\([\w -]{1,50}\))?\.?", re.IGNORECASE)
_FILE = re.compile(r"\b(?:LICEN[CS]E|COPYING)[._-][\w.-]*\w")
_WORD = re.compile(r"[^\W_]+")
# No sentence of these words alone can withhold a right.
_POINTING = re.compile(
    r"this|these|the|software|project|package|code|contributions|to|is|are|made|available|distributed|released|dual"
    r"|licen[cs]e[sd]?|under|terms|of|either|both|or|and|at|your|option|found|in|see|files?"
)


def files_named(sentence: str) -> list[str]:
    return _FILE.findall(sentence)


def only_points(sentence: str) -> bool:
    """Whether it says no more than which files hold the licence."""
    return all(map(_POINTING.fullmatch, _WORD.findall(_FILE.sub(" ", sentence).lower())))


def is_mild(segment: Segment, among_notices: bool) -> bool:
    """Among other people's notices, prose gets the bar that it has in a collection of them."""
    if segment.kind is Kind.RESTRICTION:
        return not segment.flags and bool(_CHOICE_OF_LAW.fullmatch(segment.text))
    if among_notices:
        return prose.kind_of(without_addresses(segment.text), lenient=True) is Kind.REMARK
    return bool(segment.text) and not segment.inserted and only_points(segment.text)
