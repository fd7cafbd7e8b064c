"""Cuts a text into typed segments."""

import re
from collections.abc import Iterator
from itertools import islice

from licensestream.licensing.texts.documents.unreadable import Unreadable
from licensestream.licensing.texts.licences import family, usual_id
from licensestream.licensing.texts.segments import Kind, Segment
from licensestream.licensing.texts.standards import templates
from licensestream.licensing.texts.standards.between import Between, Typed
from licensestream.licensing.texts.standards.insertions import alterations
from licensestream.licensing.texts.vendors import known_eula
from licensestream.licensing.texts.wording import prose
from licensestream.licensing.texts.wording.mentions import Mentions
from licensestream.licensing.texts.wording.sentences import MAX_SENTENCE, is_unfinished, sentences

COLLECTION = 4
"""A text with so many standard licences is a collection of notices."""

MAX_BETWEEN = 300_000
"""The characters that may stand beside the standard licences."""

_MAX_SOURCES = 8
_MAX_OPENING = 300
_OPENING = re.compile(r".*?(?:[.:;](?=\s)|\n\s*\n|$)", re.DOTALL)
_GPL = re.compile(r"GPL|General\s+Public")
_EULA_SENTENCES = 200


def _lead(text: str, start: int, match: templates.Match) -> str:
    """The words before a licence. A sentence that runs on into it is completed, as it may say what it is for."""
    lead = text[start : match.start]
    line = lead.rstrip(" \t\"'").rpartition("\n\n")[2].rstrip()
    if line and (is_unfinished(line) or (text[match.start].islower() and line[-1].isalnum())):
        opening = _OPENING.match(text, match.start, min(match.end + 1, match.start + _MAX_OPENING))
        return lead + (opening[0] if opening else "")
    return lead


def _eula(text: str, name: str, flags: frozenset[str]) -> Segment:
    """It quotes the clause behind one of its flags, or else its title."""
    lines = (sentence.text[:MAX_SENTENCE] for sentence in islice(sentences(text), _EULA_SENTENCES if flags else 0))
    limits = (limit.text for line in lines if (limit := prose.restriction(line, line)) and limit.flags & flags)
    title = next((sentence.text for sentence in sentences(text) if len(sentence.text) > 3), name)
    return Segment(Kind.STANDARD, next(limits, prose.quote(title)), (name,), flags=flags)


def cut(text: str, mentions: Mentions, typed: Typed) -> Iterator[Segment]:
    """The segments in the text's order. A sentence that grants a licence and may also limit it gives two.

    Raises Unreadable on reaching MAX_BETWEEN.
    """
    if eula := known_eula(text):
        yield _eula(text, *eula)
        return
    matches = templates.find_standards(text)
    sources = frozenset({"Apache-2.0", "MIT", *(family(match.id) for match in matches[:_MAX_SOURCES])})
    between = Between(mentions, typed, sources, names_gpl=bool(_GPL.search(text)))
    done, room = 0, MAX_BETWEEN
    for place, match in enumerate([*matches, None]):
        words = _lead(text, done, match) if match else text[done:]
        among_notices = match is not None and len(matches) >= COLLECTION and place >= 2
        yield from between.segments(words[:room], among_notices, before_licence=match is not None)
        if (room := room - len(words)) < 0:
            raise Unreadable(f"is past the limit of {MAX_BETWEEN:,} characters beside standard licences")
        if match:
            if name := usual_id(match.id):
                yield Segment(Kind.STANDARD, "", (mentions.current(name),))
            yield from (change._replace(inserted=True) for change in alterations(text, match))
            done = match.end
