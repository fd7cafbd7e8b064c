"""Words inside a standard licence that are not the standard's."""

import re
from collections.abc import Iterator

from rapidfuzz.distance import Levenshtein

from licensestream.licensing.texts.segments import Kind, Segment
from licensestream.licensing.texts.standards import templates
from licensestream.licensing.texts.wording import model, names, prose
from licensestream.licensing.texts.wording.mentions import without_addresses
from licensestream.licensing.texts.wording.patterns import find, without

_CLAUSE_END = re.compile(r"(?<=[.:])\s|\n\n")
_WORD = re.compile(r"[^\W\d_]+")
_PRODUCT = re.compile(r"\bthe (?!No)([A-Z][a-z]+(?:[A-Z][a-z]+)+) (?:library|software)\b")
_LABEL = re.compile(r"[a-z]|[ivx]+|https?|www|org|licenses")
_SMALL = frozenset({"this", "these", "are", "copies", "library", "program", "project", "package", "code"})
_NARROWS = re.compile(r"\b(?:for|to|on|with|in|within|not?|non|without|use)\b", re.IGNORECASE)
_NAME_FOLLOWS = re.compile(
    r"(?:\b(?:shall|will|by|neither|names?|of|if|and|the|copyright|from)|\(c\)|©|\d{4})\W*$", re.I
)
_NAME_PRECEDES = re.compile(r"\W*(?:disclaims?|makes?|provides?)\b", re.IGNORECASE)
_DISCLAIMERS = ("MIT", "BSD-3-Clause", "ISC", "Apache-2.0", "GPL-2.0")
_MAX_QUOTE = 3000


def _is_typo(word: str, known: frozenset[str]) -> bool:
    """A known word that lost or changed a letter. One that gained letters may be its opposite."""
    if len(word) < 6 or model.is_english(word):
        return False
    return any(len(other) >= len(word) and Levenshtein.distance(word, other, score_cutoff=1) == 1 for other in known)


def _is_harmless(words: str, before: str, after: str, match: templates.Match, in_slot: bool) -> bool:
    """Whether they are only a label, the licence's own words in another order, or a name where one belongs."""
    bracketed = f"({words})" if before.rstrip().endswith("(") else words + ")" * (words.count("(") - words.count(")"))
    if "(" in without("short_name", bracketed) and not find("notice", words):
        return False
    if find("notice", words):
        return names.are_owners(words)
    words = without("stock", words)
    known = templates.vocabulary(match.id) | templates.vocabulary("MIT") | _SMALL
    said = _WORD.findall(without("party", words).lower())
    strange = [word for word in said if word not in known and not _LABEL.fullmatch(word) and not _is_typo(word, known)]
    strange = [word for word in strange if word not in map(str.lower, _PRODUCT.findall(words))]
    if len(said) > 6 and all(len(word) == 1 for word in said):
        return False
    if not strange and not find("binding", words) and (words.isupper() or not _NARROWS.search(words)):
        return True
    # The third clause of the BSD licences leaves room for the rest of its sentence.
    owners = re.sub(r"(?i)\b(?:nor|neither)\b|\b(?:may|shall|can|must|ma)(?: not)?(?: be)?\W*$|\bany of\b", ",", words)
    owners = re.sub(r"(?i)\b(?:this )?(?:software|library|names)\b", ",", owners)
    if in_slot and (_NAME_FOLLOWS.search(before) or _NAME_PRECEDES.match(after)):
        return names.are_owners(owners, remarks=False)
    if in_slot or len(said) <= 2:
        return names.is_title(owners, alone=False) is True and not _NARROWS.search(words) and not words.islower()
    return False


def _is_name(words: str) -> bool:
    return bool(names.is_title(without("party", words))) and not _NARROWS.search(words)


def _is_reordered(words: str) -> bool:
    """Whether they are only a disclaimer's own words, short of those that could forbid something."""
    allowed = templates.vocabulary("MIT") - {"not", "no", "use", "without", "for", "to"}
    return words.isupper() and allowed.issuperset(_WORD.findall(words.lower()))


def is_usual(sentence: str, sources: frozenset[str]) -> bool:
    """Whether it is a sentence of one of these licences, or a common licence's disclaimer, with other names in it."""
    disclaims = find("negative_remark", sentence)
    changes = templates.departures(sentence, [*sources, *(_DISCLAIMERS if disclaims else ())])
    few = sum(map(len, changes)) < len(sentence) / 3 and bool(changes or disclaims)
    return few and all(_is_name(change) or (disclaims and _is_reordered(change)) for change in changes)


def alterations(text: str, match: templates.Match) -> Iterator[Segment]:
    """A segment for each insertion that may be a condition, and for a right that the copy leaves out."""
    for start, end, in_slot in match.insertions:
        before, after = text[max(0, start - 80) : start], text[end : end + 80]
        words = " ".join(without_addresses(text[start : min(end, start + _MAX_QUOTE)]).split())
        words = re.sub("[\u201c\u201d]", '"', words + after[:1] * (after[:1] in '"\u201d'))
        if (
            end - start <= _MAX_QUOTE
            and _is_harmless(words, before, after, match, in_slot)
            and not prose.restriction("", words)
        ):
            continue
        lead = re.split(r"\s+", _CLAUSE_END.split(before)[-1])[-5:]
        tail = re.split(r"\s+", _CLAUSE_END.split(after)[0])[:4]
        clause = " ".join((" ".join(lead) + text[start:end] + " ".join(tail)).split())[:_MAX_QUOTE]
        kind = Kind.RESTRICTION if prose.kind_of(words) is Kind.RESTRICTION else Kind.UNEXPLAINED
        # The licence's own words may sound like one: "you may not use this file except".
        borrowed = prose.restriction("", " ".join(lead + tail)) and not prose.restriction("", words)
        yield (None if borrowed else prose.restriction(clause, clause)) or Segment(kind, prose.quote(clause))
    if match.omitted:
        yield Segment(Kind.UNEXPLAINED, "", part=match.omitted[0])
