"""Accounts for the words around a standard licence.

Restrictions come in any wording and language, so nothing here looks for one. A sentence passes only if it has a known
harmless role and consists of names and of words that cannot limit a right. data/wording.toml holds the words.
"""

import re
import tomllib
import unicodedata
from collections.abc import Iterable
from enum import Enum, auto
from importlib.resources import files

from licensestream.licensing.mentions import ADDRESS, LICENCE, LINK

_DATA = tomllib.loads((files("licensestream.licensing") / "data/wording.toml").read_text("utf-8"))
_WORDS = {name: frozenset(words.split()) for name, words in _DATA["words"].items()}
_PATTERNS = {
    name: re.compile("|".join(lines).replace("LICENCE", LICENCE).replace("LINK", LINK), re.IGNORECASE)
    for name, lines in _DATA["patterns"].items()
}
_NEUTRAL = _WORDS["neutral"]
_CHOICE = _NEUTRAL | _WORDS["choice"]
_DISCLAIMER = _WORDS["disclaimer"]
_PAID = _CHOICE | _WORDS["paid"]
_EXIT = _PAID | _WORDS["exit"]

_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]+(?:@| ?[\[(]at[\])] ?)[\w-]+(?:\.[\w-]+)*|@\w+", re.ASCII)
_TOKEN = re.compile(r"[^\W_](?:[\w+#]|[./\\'-](?=\w))*")
_NOISE = re.compile(r"™|</?(?:textarea|pre|br|p|b|i|div)\s*/?>")
_PIECE = re.compile(r"[^\W\d_]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_IDENTIFIER = re.compile(r".*(?:[\d_./\\]|[a-z][A-Z])")
_LABEL = re.compile(r"^\W*(?:[a-z]|[ivx]{1,4})[.)](?!\w)", re.IGNORECASE)
_CLAUSE = re.compile(r"[,;:()\[\]<>|–—]|\s-\s|\.\s|\b(?:and|or)\b|&")  # noqa: RUF001
_NOTICE = re.compile(r"(?i:(?:\w+ )?copyrights?\b|copr\.|\(c\) ?\d|©|版权所有|(?:authors?|contributors?) ?:)")
_DATED = re.compile(r"(?im)^[ \t*/#]*(?:copyright:? *(?:\(c\)|©|\d{4})|© ?\d{4}).{0,200}$")
_UNFINISHED = re.compile(r"\b(?:for|to|by|in|of|the|with)\s*$", re.IGNORECASE)
_MAX_SENTENCE = 1500
_MAX_NAME = 7
_MAX_BARE_NOTICE = 60


class Role(Enum):
    PLAIN = auto()
    """A contact, a disclaimer, a statement of the licence."""
    COPYRIGHT = auto()
    NAME = auto()
    """Only names, which is harmless in a title or a credit."""
    PART = auto()
    """Speaks of a bundled part."""
    CHOICE = auto()
    PAID = auto()
    """Offers paid terms."""
    EXIT = auto()
    """Says that whoever will not share their source needs paid terms, which only restates a strong copyleft."""


def says(pattern: str, text: str) -> bool:
    """Whether the text matches a pattern of data/wording.toml."""
    return bool(_PATTERNS[pattern].search(text))


def without_stock_phrases(text: str) -> str:
    return _PATTERNS["stock"].sub(" ", text)


def _tidy(text: str) -> str:
    text = unicodedata.normalize("NFKC", _NOISE.sub(" ", text)).replace("’", "'")  # noqa: RUF001
    return without_stock_phrases(_LABEL.sub(" ", _EMAIL.sub(f" {LINK} ", text)))


def _is_latin(text: str) -> bool:
    return text.isascii() or all(ord(c) < 0x250 or 0x1E00 <= ord(c) < 0x1F00 or not c.isalpha() for c in text)


def _strangers(text: str, known: frozenset[str]) -> list[str]:
    """The words that are outside a vocabulary."""
    words = (word.removesuffix("'s") for word in _TOKEN.findall(text))
    return [word for word in words if not known.issuperset(_PIECE.findall(word.lower())) and len(word) > word.isascii()]


def _limits(words: list[str], *, in_owner: bool = False) -> bool:
    """Whether a word that might pass for a name is one that limits rights."""
    for word in words:
        if re.search(r"\w[./\\]\w", word):  # A path or a package's id.
            if says("limiting_stem", word):
                return True
            continue
        for piece in _PIECE.findall(_HUMP.sub(" ", word).lower()):
            if piece in _WORDS["limiting"] or says("limiting_stem", piece):
                return True
            if not in_owner and piece in _WORDS["audience"] and not _HUMP.search(word):
                return True
    return False


def _common(words: list[str]) -> list[str]:
    """Those that are not written like names."""
    return [word for word in words if not word[0].isupper() and not _IDENTIFIER.match(word)]


def _is_shouted(words: list[str]) -> bool:
    return sum(word.isupper() and word.isalpha() and len(word) > 3 for word in words) > 2


def _is_owner(text: str) -> bool:
    """Whether the rest of a copyright line holds only years and the names of people and companies."""
    first = True
    for clause in _CLAUSE.split(text):
        words = _strangers(clause, _WORDS["owner"] | _NEUTRAL)
        if not words:
            continue
        company = says("company", clause)
        if _limits(words, in_owner=first or company) or says("scoping", clause) or len(words) > _MAX_NAME:
            return False
        if not _is_latin(clause) and not (company and len(clause) < 50):
            # Scripts without spaces or capitals hide a sentence in a name, so only a short first name passes.
            spaced = all(word.istitle() for word in words)
            if not first or len(words) > 3 or (not spaced and sum(map(len, words)) > 4):
                return False
        elif not company:
            handles = _common(words)
            if _is_shouted(words) or len(handles) > (2 if first and handles == words else len(words) == 1):
                return False
            if not first and len(words) > 3:
                return False
        first = False
    return True


def without_owners(text: str) -> str:
    """The text with each plain copyright line cut to one word, so that copies of a licence become equal."""

    def cut(line: re.Match[str]) -> str:
        rest = _tidy(ADDRESS.sub(lambda address: address[0] if says("limiting_stem", address[0]) else " ", line[0]))
        plain = not says("about_licence", rest) and not _UNFINISHED.search(line[0]) and _is_owner(rest)
        return "Copyright" if plain else line[0]

    return _DATED.sub(cut, text)


def _fits(text: str, known: frozenset[str], spare: int = 0) -> bool:
    """Whether all but `spare` words are known or names. A first word counts as a name in any letter case."""
    words = _strangers(text, known)
    common = [word for word in _common(words) if not (text.lstrip(" \"'`").startswith(word) and word.isascii())]
    return len(common) <= spare and not _limits(words) and not _is_shouted(words) and _is_latin(text)


def is_harmless_insertion(text: str, in_slot: bool) -> bool:
    """Whether words inside a standard licence are only a name, a label or a turn of phrase."""
    text = _tidy(ADDRESS.sub(" ", " ".join(text.split())))
    if in_slot:
        return not says("scoping", text) and _is_owner(_PATTERNS["endorsement"].sub(",", text))
    words = _strangers(text, _WORDS["filler"])
    names = len(words) <= 2 and not _common(words) and not says("preposition", text)
    return not words or (names and _fits(text, _WORDS["filler"]))


def _is_disclaimer(text: str) -> bool:
    """It may name whoever disclaims, unless it speaks of use, which its negations could then forbid."""
    words = _strangers(text, _DISCLAIMER)
    return not words or (len(set(words)) <= 4 and not says("use", text) and _fits(f". {text}", _DISCLAIMER))


def role_of(marked: str) -> Role | None:
    """What a sentence does, or None if it may be a condition. `marked` comes from `Mentions.find`."""
    if len(marked) > _MAX_SENTENCE:
        return None
    text = _tidy(marked)
    if _NOTICE.match(text.lstrip(" \"'[")) and not says("about_licence", text) and _is_owner(text):
        return Role.COPYRIGHT
    if says("disclaimer", text) and _is_disclaimer(text):
        return Role.PLAIN
    if says("exit", marked) and _fits(text, _EXIT):
        return Role.EXIT
    if says("paid", text):
        offer = _PATTERNS["offer"].sub(" ", text)
        return Role.PAID if _fits(offer, _PAID) and not says("paid_condition", offer) else None
    if says("scoping", text) or says("other_terms", text):
        return None
    if says("choice", marked) and _fits(text, _CHOICE):
        return Role.CHOICE
    if says("part", marked) and _fits(text, _NEUTRAL, spare=len(text.split()) // 6):
        return Role.PART
    names = [word for word in _strangers(text, _NEUTRAL) if not _IDENTIFIER.match(word)]
    if not _fits(text, _NEUTRAL):
        return None
    if not names or (says("statement", text) and len(names) <= 2 * _MAX_NAME):
        return Role.PLAIN
    return Role.NAME if len(names) <= _MAX_NAME else None


def is_bare_notice(marked: Iterable[str]) -> bool:
    """Whether a document is so short that a licence's name or link in it can only be meant as its licence."""
    return sum(len(sentence.split()) for sentence in marked) <= _MAX_BARE_NOTICE
