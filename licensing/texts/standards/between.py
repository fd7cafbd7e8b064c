"""Types the sentences that stand between a text's standard licences."""

from collections.abc import Iterator
from enum import Enum, auto

from licensestream.licensing.memo import Memo
from licensestream.licensing.texts.segments import Kind, Segment
from licensestream.licensing.texts.standards import templates
from licensestream.licensing.texts.standards.insertions import is_usual
from licensestream.licensing.texts.wording import grants, headings, offers, pointers, prose
from licensestream.licensing.texts.wording.headings import Place
from licensestream.licensing.texts.wording.mentions import Mentions, Said
from licensestream.licensing.texts.wording.patterns import find, without
from licensestream.licensing.texts.wording.sentences import MAX_SENTENCE, Sentence, sentences

_OLD_NOTICES = {"BSD-3-Clause", "FTL", "HPND", "IJG", "Libpng", "Zlib"}
"""Licences whose many variants the matcher misses, and that fill collections of notices."""
_MIN_LIMITING_EXCERPT = 13
_MAX_EXCEPTION_DOUBT = 4.0
_SETTLED = 5
"""After so many restrictions the verdict is known, and only the flags are still looked for."""


Typed = Memo[object, list[Segment]]
"""Sentences that no section explains, which recur in and between texts."""


class _Section(Enum):
    """What a heading has announced, until the next standard licence."""

    PLAIN = auto()
    HISTORY = auto()
    EXCEPTION = auto()
    PAID_OFFER = auto()
    PAID_TERMS = auto()
    """The terms that an offer pointed to, which nobody has to accept."""


class Between:
    """Reads one text, in order. `sources` are the licences whose sentences may stand in it on their own."""

    def __init__(self, mentions: Mentions, typed: Typed, sources: frozenset[str], names_gpl: bool) -> None:
        self._mentions = mentions
        self._typed = typed
        self._sources = sources
        self._names_gpl = names_gpl
        self._restrictions = 0
        self._has_alternative = self._paid_terms_follow = False
        self._section, self._place = _Section.PLAIN, Place.FREE

    def segments(self, text: str, among_notices: bool, before_licence: bool) -> Iterator[Segment]:
        self._section, self._place = _Section.PLAIN, Place.FREE
        for sentence in sentences(text):
            found = self._sentence(sentence, among_notices or (self._section is _Section.HISTORY and before_licence))
            last = found[-1]
            self._restrictions += last.kind is Kind.RESTRICTION
            self._has_alternative |= last.kind in (Kind.OFFER, Kind.CHOICE)
            self._paid_terms_follow |= last.kind is Kind.OFFER and last.ahead
            self._place = headings.place_after(last, sentence.text, self._place)
            yield from found

    def _sentence(self, sentence: Sentence, lenient: bool) -> list[Segment]:
        if self._restrictions >= _SETTLED:
            limit = prose.restriction(sentence.text, sentence.text[:MAX_SENTENCE])
            return [limit or Segment(Kind.UNEXPLAINED, prose.quote(sentence.text))]
        key = sentence, lenient, self._place, self._sources
        if (known := self._typed.get(key)) and self._section is _Section.PLAIN:
            return known
        said = self._mentions.read(sentence)
        said = said._replace(marked=without("needs_licence", said.marked)) if lenient else said
        limit = prose.restriction(said.text, said.marked)
        if len(said.text) > MAX_SENTENCE and self._section is not _Section.PAID_TERMS:
            return [limit or said.as_(Kind.UNEXPLAINED)]
        if in_section := self._by_section(said, limit):
            return in_section
        return self._typed.keep(key, self._by_itself(said, limit, lenient), 3 * len(said.text))

    def _by_itself(self, said: Said, limit: Segment | None, lenient: bool) -> list[Segment]:
        if offer := offers.offer(said, self._place):
            return [*grants.beside_offer(said), offer]
        if self._is_excerpt(said, limit, lenient):
            statement = grants.statement(said) if said.licences else None
            if statement and statement.plain:
                return statement.segments
            return [said.as_(Kind.HEADING) if headings.is_short_line(said) else Segment(Kind.REMARK, said.quote)]
        if not limit and (halves := grants.halves(said)):
            return [segment for half in halves for segment in self._by_grammar(half, None, lenient)]
        return self._by_grammar(said, limit, lenient)

    def _by_section(self, said: Said, limit: Segment | None) -> list[Segment]:
        """A heading that opens a section, or a sentence that its section explains."""
        if find("paid_title", said.marked):
            announced = _Section.PAID_TERMS if self._paid_terms_follow else _Section.PAID_OFFER
            self._section = announced if self._has_alternative else _Section.PLAIN
            return [said.as_(Kind.OFFER, exclusive=not self._has_alternative)]
        if find("history", said.marked):
            self._section = _Section.HISTORY
            return [said.as_(Kind.HEADING)]
        if find("exception_title", said.marked):
            self._section = _Section.EXCEPTION if self._names_gpl else _Section.PLAIN
            return [said.as_(Kind.HEADING)]
        if self._section is _Section.PAID_TERMS and not (limit and limit.flags):
            return [Segment(Kind.OFFER, said.quote, exclusive=True)]
        if self._section is _Section.PAID_OFFER and not limit and find("paid_permission", said.marked):
            return [Segment(Kind.OFFER, said.quote)]
        if self._section is _Section.EXCEPTION and not limit and prose.doubt(said.marked) < _MAX_EXCEPTION_DOUBT:
            # It lists the licences that it is open to, and names the one that it is an exception to.
            named = said.licences[:1] if "exception" in said.marked.lower() else ()
            return [Segment(Kind.REMARK, said.quote, tuple(name for name in named if "GPL" in name))]
        return []

    def _is_excerpt(self, said: Said, limit: Segment | None, lenient: bool) -> bool:
        """A short restriction may be a licence's words out of their place, such as "You may not use this file"."""
        if limit and (limit.flags or len(said.text.split()) < _MIN_LIMITING_EXCERPT):
            return False
        return templates.is_excerpt(said.text, self._sources | _OLD_NOTICES if lenient else self._sources)

    def _by_grammar(self, said: Said, limit: Segment | None, lenient: bool) -> list[Segment]:
        statement = grants.statement(said)
        terms = grants.other_terms(said, lenient)
        made = statement.segments if statement else [said.as_(Kind.REMARK)] * bool(said.licences)
        doubtful = Segment(Kind.UNEXPLAINED, said.quote)
        if limit:
            about = terms or next(iter(made), grants.limited(said, limit))
            return [*made, limit._replace(subject=about.subject, part=about.part)]
        if said.licences and find("negated", said.marked) and not (lenient or find("comparison", said.marked)):
            return [doubtful]
        if find("altered", said.marked):
            return [*made, doubtful]
        if terms and not (said.licences and terms.kind is Kind.REMARK):
            return [*made, terms] if said.licences else [terms]
        named = None if statement else headings.name(said, self._place)
        if named and not (lenient and named.kind is Kind.UNEXPLAINED):
            return [self._aside(said, named, lenient)]
        if statement and statement.plain:
            return made
        choice = any(segment.kind is Kind.CHOICE for segment in made)
        framed = bool(statement) or headings.is_short_line(said)
        kind = prose.kind_of(said.marked, framed=framed, choice=choice, lenient=lenient)
        if kind is not Kind.REMARK and not is_usual(said.text, self._sources):
            return [*made, doubtful._replace(kind=kind)]
        if statement:
            return made
        return [self._aside(said, headings.remark(said), lenient or kind is not Kind.REMARK)]

    def _aside(self, said: Said, aside: Segment, lenient: bool) -> Segment:
        """After an offer, the terms that it points to are the paid ones, which nobody has to accept."""
        return aside if lenient or self._place in (Place.AFTER_OFFER, Place.IN_OFFER) else pointers.checked(said, aside)
