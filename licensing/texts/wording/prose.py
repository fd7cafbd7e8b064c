"""Tells a remark from a restriction, and from what may be either.

A sentence is a remark only if its grammar and its words both say so. The less its grammar vouches for it, the surer
the model must be.
"""

import re

from licensestream.licensing.texts.segments import Kind, Segment
from licensestream.licensing.texts.wording import model
from licensestream.licensing.texts.wording.patterns import LICENCE, find, without

FLAGS = ("maintenance_fee", "revenue_limit", "non_commercial")
_RESTRICTIONS = (*FLAGS, "payment", "prohibition", "agreement")
_MAX_QUOTE = 240
_CLAUSE = re.compile(r"[,;:()\u2013\u2014]| - |\b(?:and|but|which|so)\b")
_MIN_CLAUSE = 4
_SPELT_OUT = re.compile(r"(?:\b[^\W\d]\W{1,2}){6}")
_IDENTIFIER = re.compile(r"(?<!\S)\S*?\w[./_@]\w\S*")
_HUMPS = re.compile(r"[a-zA-Z]+[A-Z][a-z]")
_WORD = re.compile(r"(?<![\w./@'])[^\W\d_]++(?!\w|[./@]\w)")

# A remark scores below a bar. It starts lower where no frame fits the sentence, and falls with each sign of a term.
_CHOICE, _SURE_FRAME, _FRAME, _NO_FRAME = 1.0, 0.0, -1.0, -4.0
_HEDGED, _WEIGHTY = 2.5, 2.5
_LENIENT = 2.5
# A restriction scores above one.
_CERTAIN_IF_BINDING, _CERTAIN_IF_WEIGHTY = 2.0, 5.0


def quote(sentence: str, around: int = 0) -> str:
    """As much of a sentence as a verdict has room for."""
    start = 0 if around < _MAX_QUOTE // 2 or len(sentence) <= _MAX_QUOTE else sentence.rfind(" ", 0, around - 80) + 1
    start = start if around - start < _MAX_QUOTE else around
    part = sentence[start : start + _MAX_QUOTE]
    return part.rsplit(" ", 1)[0] if len(sentence) > start + _MAX_QUOTE and " " in part[-40:] else part


def restriction(text: str, marked: str) -> Segment | None:
    """The sentence as a restriction, if it is one of the well-known kinds."""
    plain = without("stock", marked)
    found = {kind: match for kind in _RESTRICTIONS if (match := find(kind, plain))}
    if not found:
        return None
    around = max(0, text.find(next(iter(found.values()))[0]))
    return Segment(Kind.RESTRICTION, quote(text, around), flags=frozenset(found).intersection(FLAGS))


def _is_shouted(word: str) -> bool:
    """Too long for an acronym, or in a script that has no capitals."""
    return (word.isupper() and len(word) > 5) or word.upper() == word.lower()


def _is_understood(text: str) -> bool:
    """Whether it is English. Words with a capital may be names, as long as something else is known."""
    said = [
        word
        for word in _WORD.findall(_IDENTIFIER.sub(" ", text))
        if len(word) > word.isascii() and not _HUMPS.match(word)
    ]
    known = sum(model.is_english(word.lower()) for word in said)
    strange = [word for word in said if not model.is_english(word.lower())]
    common = [word for word in strange if word.islower() or text.startswith(word) or _is_shouted(word)]
    return not strange or (known > 2 * len(common) - 2 and known > 0 and all(map(str.isascii, common)))


def doubt(marked: str) -> float:
    """The score of the sentence or of its worst clause, which a harmless opening would water down."""
    clauses = [said for said in map(model.words, _CLAUSE.split(marked)) if len(said) >= _MIN_CLAUSE]
    whole = model.score("sentence", model.words(marked))
    return max([whole, *(model.score("sentence", said) - 1 for said in clauses)])


def _says_nothing(marked: str, text: str) -> bool:
    """Whether a stock phrase was all of it, or it is known as a whole."""
    said = _WORD.findall(text)
    remnant = text != marked and len(said) <= 2 and not (find("weighty", text) or find("binding", text))
    return not said or (remnant and doubt(text) < _CHOICE) or bool(find("opener", text) or find("assurance", text))


def _bar(text: str, framed: bool, choice: bool) -> float:
    weighty, negative = find("weighty", text), find("negative_remark", text)
    if choice or negative or find("courtesy", text):
        bar = _CHOICE if choice else _SURE_FRAME
    else:
        bar = _FRAME if framed or find("remark", text) else _NO_FRAME
    unparsed_licence = LICENCE in text and not framed and bar < _SURE_FRAME
    hedged = not choice and (weighty or not negative) and find("hedged", text)
    return bar - (_WEIGHTY if weighty or unparsed_licence else 0) - (_HEDGED if hedged else 0)


def kind_of(marked: str, *, framed: bool = False, choice: bool = False, lenient: bool = False) -> Kind:
    """For a sentence that is no well-known restriction.

    `framed` says that the caller knows its grammar, and `choice` that it offers one, which explains its hedges.
    `lenient` is for places where authors do not put terms of their own, and where so many sentences stand that a
    false alarm would be certain.
    """
    text = without("stock", marked)
    if _SPELT_OUT.search(text):
        return Kind.UNEXPLAINED
    if _says_nothing(marked, text):
        return Kind.REMARK
    if not _is_understood(text) and not (lenient and text.isascii() and len(_WORD.findall(text)) < _MIN_CLAUSE):
        return Kind.UNEXPLAINED
    score = doubt(text)
    if lenient or find("added_terms", text):
        return Kind.REMARK if score < _LENIENT else Kind.UNEXPLAINED
    if not find("negative_remark", text):
        if find("binding", text):
            return Kind.RESTRICTION if score >= _CERTAIN_IF_BINDING else Kind.UNEXPLAINED
        if score >= _CERTAIN_IF_WEIGHTY and find("weighty", text):
            return Kind.RESTRICTION
    return Kind.REMARK if score < _bar(text, framed, choice) else Kind.UNEXPLAINED
