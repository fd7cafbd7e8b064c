"""Sentences that put something under a licence, or offer a choice of licences."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from licensestream.licensing.texts.segments import WHOLE, Kind, Segment, Subject
from licensestream.licensing.texts.wording import model
from licensestream.licensing.texts.wording.mentions import Said
from licensestream.licensing.texts.wording.names import without_identifiers
from licensestream.licensing.texts.wording.patterns import LICENCE, find, without
from licensestream.licensing.texts.wording.subjects import is_plural, part_named, subject_of, tidy

_CLAUSE = re.compile(r";|,? (?=(?:but|while|whereas|except|with the exception)\b)|,? and |, ", re.IGNORECASE)
_HALF = re.compile(r";|,? (?:and|but|while|whereas) ")
_JOINER = re.compile(r"\b(?:or|and)\b", re.IGNORECASE)
_MAX_LABEL = 12
_MAX_PLAIN_SUBJECT = 4


class Statement(NamedTuple):
    segments: list[Segment]
    plain: bool
    """Whether the grammar accounts for every word, so that the sentence can do nothing else."""


class _Frame(NamedTuple):
    subject: str
    """Its words."""
    rest: str
    """The words that are neither the subject, the verb nor a licence."""
    exclusive: bool = False


def _only_joins(gap: str) -> bool:
    return bool(find("alternatives", _JOINER.sub(" ", gap)))


def _clauses(marked: str) -> Iterator[str]:
    """Cut where a new subject takes a licence of its own."""
    start = 0
    for cut in _CLAUSE.finditer(marked):
        before, (lead, mark, _) = marked[start : cut.start()], marked[cut.end() :].partition(LICENCE)
        if LICENCE in before and mark and not _only_joins(lead):
            yield before
            start = cut.end()
    yield marked[start:]


def _is_choice(clause: str) -> bool:
    """Whether nothing but "or" stands between its licences, or nothing but "and" after words that offer a choice."""
    gaps = clause.split(LICENCE)[1:-1]
    joiners = set(_JOINER.findall(" ".join(gaps).lower()))
    offered = joiners == {"or"} or (len(joiners) < 2 and bool(find("choice", clause)))
    return offered and all(map(_only_joins, gaps))


def _frame(clause: str) -> _Frame | None:
    head, named, _ = clause.partition(LICENCE)
    tail = clause.rpartition(LICENCE)[2]
    verb, choice, ahead = find("verb", clause), find("choice", clause), find("ahead", clause)
    if covers := find("covers", clause):
        return _Frame(next(filter(None, covers.groupdict().values())), "", exclusive=True)
    if verb and verb.start() <= len(head) and (named or ahead or choice):
        between = without("lead_up", head[verb.end() :])
        return _Frame(clause[: verb.start()], f"{tail} {between}" if named else between)
    if named and (label := find("label", head)) and len(head.split()) <= _MAX_LABEL:
        return _Frame(head[: label.start()], tail)
    if choice and (named or find("open_choice", clause)):
        return _Frame("", clause)
    if terms := find("under_these", clause):
        return _Frame(clause[: terms.start()], clause[terms.end() :])
    return None


def _grant(quote: str, clause: str, licences: tuple[str, ...]) -> Statement | None:
    if (frame := _frame(clause)) is None:
        return None
    words, rest, exclusive = frame
    subject = subject_of(words)
    if subject in WHOLE and not exclusive and find("other_versions", clause):
        subject = Subject.OTHER_VERSIONS
    if subject is Subject.OTHER_VERSIONS and not find("past", clause):
        subject = Subject.PART
    if subject and subject in WHOLE and find("lapsed", clause[len(words) :]):
        subject = Subject.PART
    if subject is Subject.NAMED and is_plural(words) and not find("singular", clause[len(words) :]):
        subject = Subject.PART  # "Plugins are", but "Requests is"
    if subject in WHOLE and licences and (narrowing := find("narrowing", rest)):
        words, exclusive = rest[narrowing.end() :], True
        subject = Subject.PACKAGE if subject_of(words) is Subject.PACKAGE else Subject.PART
    if exclusive and subject is Subject.NAMED and model.is_english(tidy(words).partition(",")[0]):
        subject = Subject.PART  # "MIT for individuals"
    kind = Kind.CHOICE if _is_choice(clause) and not frame.exclusive else Kind.GRANT
    ahead = bool(find("ahead", clause) or find("titled", clause))
    segment = Segment(kind, quote, licences, subject, part_named(words), ahead, exclusive)
    short = subject in WHOLE or (len(tidy(words).split()) <= _MAX_PLAIN_SUBJECT and not exclusive)
    bare = without("stock", clause)
    more = without("plain_tail", without("stock", rest)).strip() or not all(
        map(_only_joins, clause.split(LICENCE)[1:-1])
    )
    return Statement(
        [segment], short and not (more or find("weighty", without_identifiers(words)) or find("binding", bare))
    )


def statement(said: Said) -> Statement | None:
    """The grants and choices of a sentence, or None if it makes none."""
    comparison, verb = find("comparison", said.marked), find("verb", said.marked)
    if comparison and (not verb or comparison.start() < verb.start()):
        return None
    segments: list[Segment] = []
    plain, licences = True, said.licences
    for clause in _clauses(said.marked):
        named, licences = licences[: clause.count(LICENCE)], licences[clause.count(LICENCE) :]
        found = _grant(said.quote, clause, named)
        if found is None and not segments:
            return None
        found = found or Statement([Segment(Kind.GRANT, said.quote, named, Subject.PART)], plain=False)
        segments += found.segments
        plain &= found.plain
    if find("decided", said.marked):
        segments = [segment._replace(kind=Kind.GRANT) for segment in segments]
    return Statement(segments, plain)


def halves(said: Said) -> tuple[Said, Said] | None:
    """Where one clause puts something under terms that it does not name, and the other names a licence."""
    for cut in _HALF.finditer(said.marked) if said.licences else ():
        first, second = said.marked[: cut.start()], said.marked[cut.end() :]
        unnamed, named = (second, first) if LICENCE in first else (first, second)
        if LICENCE not in unnamed and find("other_terms", unnamed) and find("label", named.partition(LICENCE)[0]):
            return said._replace(marked=unnamed, licences=()), said._replace(marked=named)
    return None


def limited(said: Said, limit: Segment) -> Segment:
    """A restriction with its subject, if that is a folder or a component."""
    words = said.marked[: verb.start()] if (verb := find("predicate", said.marked)) else ""
    subject = subject_of(words)
    if subject is Subject.COMPONENT or (subject in (Subject.PART, Subject.MAIN_PART) and "/" in words):
        return limit._replace(subject=subject, part=part_named(words))
    return limit


def beside_offer(said: Said) -> list[Segment]:
    """What a sentence that offers paid terms says of other licences. Its "either" is the offer's, and joins no two."""
    found = statement(said) if said.licences else None
    if found is None:
        return [said.as_(Kind.REMARK)] * bool(said.licences)
    return [grant._replace(kind=Kind.GRANT) if len(grant.licences) < 2 else grant for grant in found.segments]


def other_terms(said: Said, lenient: bool) -> Segment | None:
    """A sentence that puts something under terms that it does not name. Among notices, they are taken to follow."""
    marked = said.marked
    doubtful = Segment(Kind.UNEXPLAINED, said.quote)
    if not said.licences and find("licence_field", marked):
        return doubtful
    if (terms := find("other_terms", marked)) is None:
        return None
    words = marked[: (find("verb", marked) or terms).start()]
    subject, part = subject_of(words), part_named(words)
    subject = Subject.PART if subject is Subject.OTHER_VERSIONS and not find("past", marked) else subject
    if find("closed_part", marked) and subject not in (Subject.OUTSIDE, Subject.OTHER_VERSIONS):
        return Segment(Kind.RESTRICTION, said.quote, subject=subject, part=part)
    if not lenient and find("binding", without("stock", marked)):
        return doubtful
    general = subject is Subject.COMPONENT and find("their_own", marked)
    if general or subject in (Subject.OUTSIDE, Subject.OTHER_VERSIONS):
        return Segment(Kind.REMARK, said.quote, subject=subject, part=part)
    if lenient or find("ahead", marked):
        return Segment(Kind.GRANT, said.quote, subject=subject, part=part, ahead=True)
    return doubtful._replace(subject=subject, part=part)
