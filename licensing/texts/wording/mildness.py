"""The few doubtful sentences that do not stand against a licence which the metadata or another file grants."""

import re

from licensestream.licensing.texts.segments import Kind, Segment
from licensestream.licensing.texts.wording import prose
from licensestream.licensing.texts.wording.mentions import without_addresses

_CHOICE_OF_LAW = re.compile(
    r"(?:It|This [Ll]icen[cs]e|The code released under the \w+) (?:shall be|is) governed by the laws? of"
    r"(?: (?:the|of|[A-Z]\w+)){1,6}(?: \(excluding [\w -]{0,20}conflict[\w -]{1,30}\))?\.?"
)
_FILE = re.compile(r"\b(?:LICEN[CS]E|COPYING)[._-][\w.-]*\w")
_CONTRIBUTIONS = re.compile(r"^contributions to \S+ (?=are made )", re.IGNORECASE)
_EACH_ITS_OWN = re.compile(
    r"(?:all )?(?:packages|modules|libraries) (?:in|under) \S+ are licensed (?:under|according to) "
    r"(?:the terms (?:in|of) )?their respective licen[cs]e\S*(?: or licen[cs]e\S*)?(?: files?)?\.?",
    re.IGNORECASE,
)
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
    return all(map(_POINTING.fullmatch, _WORD.findall(_FILE.sub(" ", _CONTRIBUTIONS.sub("", sentence)).lower())))


def is_mild(segment: Segment, among_notices: bool) -> bool:
    """Among other people's notices, prose gets the bar that it has in a collection of them."""
    if _CHOICE_OF_LAW.fullmatch(segment.text):
        return True
    if segment.kind is Kind.RESTRICTION:
        return False
    if among_notices:
        return prose.kind_of(without_addresses(segment.text), lenient=True) is Kind.REMARK
    if segment.inserted or not segment.text:
        return False
    return only_points(segment.text) or bool(_EACH_ITS_OWN.fullmatch(segment.text))
