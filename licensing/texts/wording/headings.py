"""Copyright lines and headings, and remarks that may open another part's section."""

import re
from enum import Enum, auto

from licensestream.licensing.texts.segments import Kind, Segment, Subject
from licensestream.licensing.texts.wording import names, prose
from licensestream.licensing.texts.wording.mentions import Said
from licensestream.licensing.texts.wording.patterns import LICENCE, find, without
from licensestream.licensing.texts.wording.subjects import part_named

_MAX_WORDS = 12
_SIGNED = re.compile(r"©|\(c\) ?\d|\bcopyright(?= ?(?:\(c\)|©|\d))", re.IGNORECASE)
_LIST_OPENS = re.compile(r"(?:[:,]|\d{4}|present|\bby|\band)\W*$", re.IGNORECASE)
_CREDITS = re.compile(r"thank|author|contribut|credit", re.IGNORECASE)


class Place(Enum):
    """What the sentence before leads a reader to expect."""

    FREE = auto()
    AFTER_NOTICE = auto()
    IN_OWNERS = auto()
    AFTER_OFFER = auto()
    IN_OFFER = auto()
    """The offer ended in a colon."""


def place_after(segment: Segment, text: str, before: Place) -> Place:
    notice = segment.kind is Kind.COPYRIGHT
    if segment.kind is Kind.OFFER:
        return Place.IN_OFFER if text.endswith(":") else Place.AFTER_OFFER
    if (notice and before is Place.IN_OWNERS) or (_LIST_OPENS.search(text[-12:]) and (notice or _CREDITS.search(text))):
        return Place.IN_OWNERS
    return Place.AFTER_NOTICE if notice else Place.FREE


def is_short_line(said: Said) -> bool:
    """Whether it is written like a heading or a tagline."""
    short = said.starts_line and len(said.marked.split()) <= _MAX_WORDS
    return short and not said.marked.endswith((".", "!", "?")) and not said.marked.islower()


def _is_signed(marked: str) -> bool:
    """Whether it is a name and then a copyright notice, as in "MIT © Jane Doe"."""
    signed = _SIGNED.search(marked)
    if signed is None or LICENCE in marked[signed.start() :]:
        return False
    lead = marked[: signed.start()]
    named = names.is_title(re.sub(r"\b(?:is|are)\W*$", "", lead)) or prose.kind_of(f"{lead} copyright") is Kind.REMARK
    return named and names.are_owners(marked[signed.start() :])


def _heading(said: Said, bare: str, place: Place) -> Segment | None:
    if find("third_party_title", said.marked) and prose.kind_of(said.marked, framed=True) is Kind.REMARK:
        return said.as_(Kind.HEADING, subject=Subject.COMPONENT, ahead=True)
    if find("accessory_title", said.marked) and not said.licences:
        return said.as_(Kind.HEADING, subject=Subject.PART, part=part_named(said.marked))
    if find("old_title", said.marked):
        return said.as_(Kind.HEADING, subject=Subject.PART)
    after_notice = place in (Place.AFTER_NOTICE, Place.IN_OWNERS)
    title = names.is_title(bare if said.starts_line else bare.rstrip("."), alone=said.starts_line and not after_notice)
    if title is False:
        return said.as_(Kind.UNEXPLAINED)
    if title is None or not (said.starts_line or after_notice):
        return None
    if find("title", said.marked):
        return said.as_(Kind.HEADING)
    return said.as_(Kind.HEADING, subject=Subject.NAMED, part=part_named(said.marked))


def name(said: Said, place: Place) -> Segment | None:
    """A copyright line or a heading. It is unexplained if it has the shape of one, and may be more."""
    bare = without("stock", said.marked)
    if not said.licences and find("notice", bare) and not find("title", said.marked):
        return said.as_(Kind.COPYRIGHT) if names.are_owners(said.marked) else None
    if _is_signed(said.marked):
        return said.as_(Kind.COPYRIGHT, subject=Subject.COMPONENT if find("component", said.marked) else None)
    if not said.licences and bare != said.marked and not any(map(str.isalpha, bare)):
        return said.as_(Kind.REMARK if place is Place.FREE else Kind.COPYRIGHT)
    if place is Place.IN_OWNERS and not said.licences and names.is_proper(without("party", bare.split(",")[0]), 2):
        return said.as_(Kind.COPYRIGHT if names.are_owners(said.marked, leads=False) else Kind.UNEXPLAINED)
    return _heading(said, bare, place)


def remark(said: Said) -> Segment:
    """For a sentence that is known to be harmless."""
    if find("component", said.marked):
        return said.as_(Kind.REMARK, subject=Subject.COMPONENT, part=part_named(said.marked))
    if is_short_line(said):
        return said.as_(Kind.HEADING, subject=Subject.NAMED, part=part_named(said.marked))
    return said.as_(Kind.REMARK)
