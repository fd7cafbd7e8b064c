"""Remarks and headings that speak of terms which the text may not hold."""

import re

from licensestream.licensing.texts.segments import WHOLE, Kind, Segment, Subject
from licensestream.licensing.texts.wording.mentions import Said
from licensestream.licensing.texts.wording.patterns import find, without
from licensestream.licensing.texts.wording.subjects import subject_of
from licensestream.licensing.texts.wording.titles import ADDRESS

_IN_NAMES = re.compile(r"[\W_]+")


def _speaks_of_terms(text: str) -> bool:
    """In its words, or in the name of a file."""
    return bool(find("terms", _IN_NAMES.sub(" ", text)))


def _is_for_a_part(said: Said) -> bool:
    topic = find("topic", said.marked)
    return topic is not None and subject_of(next(filter(None, topic.groups()))) not in WHOLE


def checked(said: Said, aside: Segment) -> Segment:
    """A remark, heading or copyright line, unless it leaves a reader with terms to look for.

    A component's terms, and those of a title, may still follow. A link alone is taken for a copy of the licence.
    """
    if said.licences or aside.kind is Kind.UNEXPLAINED:
        return aside
    aside = aside._replace(exclusive=bool(find("withheld", said.marked)))
    if (aside.subject is None and aside.kind is not Kind.REMARK) or find("in_general", said.text):
        return aside
    linked = any(map(_speaks_of_terms, ADDRESS.findall(said.text)))
    named = _speaks_of_terms(without("at_hand", without("stock", said.marked)))
    if ((named or linked) and aside.subject is Subject.COMPONENT) or (named and aside.kind is Kind.HEADING):
        kind = Kind.HEADING if aside.subject is Subject.NAMED else Kind.GRANT  # A title cannot grant the package.
        return aside._replace(kind=kind, ahead=True, exclusive=False)
    if named or ((linked or _speaks_of_terms(said.marked)) and _is_for_a_part(said)):
        return Segment(Kind.UNEXPLAINED, said.quote)
    return aside
