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

from licensestream.licensing.mentions import ADDRESS, LICENCE, LINK, mark_of

_DATA = tomllib.loads((files("licensestream.licensing") / "data/wording.toml").read_text("utf-8"))
_WORDS = {name: frozenset(words.split()) for name, words in _DATA["words"].items()}
_PATTERNS = {
    name: re.compile("|".join(lines).replace("LICENCE", LICENCE).replace("LINK", LINK), re.IGNORECASE)
    for name, lines in _DATA["patterns"].items()
}
_NEUTRAL = _WORDS["neutral"]
_CHOICE = _NEUTRAL | _WORDS["choice"]
_NAME_OR_LIMIT = _WORDS["audience"] | _WORDS["personal_name"]
_DISCLAIMER = _WORDS["disclaimer"]
_PAID = _CHOICE | _WORDS["paid"]
_EXIT = _PAID | _WORDS["exit"]

_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]+(?:@| ?[\[(]at[\])] ?)[\w-]+(?:\.[\w-]+)*|@\w+", re.ASCII)
_TOKEN = re.compile(r"[^\W_](?:[\w+#]|[./\\'-](?=\w))*")
_NOISE = re.compile(r"™|</?(?:textarea|pre|br|p|b|i|div)\s*/?>")
_PIECE = re.compile(r"[^\W\d_]+")
_LETTERS = re.compile(r"(?:\b[^\W\d]\W{1,2}){6}")
_NEXT_SENTENCE = re.compile(r"[^\W\d]{3}\. (.*)")
_OTHER_SCRIPT = re.compile(r"[^\W\d\x00-\u024f\u1e00-\u1eff]|[\xa1-\xff]{4}|\ufffd{2}")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_IDENTIFIER = re.compile(r".*(?:[\d_./\\]|[a-z][A-Z])")
_LABEL = re.compile(r"^\W*(?:[a-z]|[ivx]{1,4})[.)](?!\w)", re.IGNORECASE)
_CLAUSE = re.compile(r"[,;:()\[\]<>|–—]|\s-\s|\.\s|\b(?:and|or)\b|&")  # noqa: RUF001
_NOTICE = re.compile(r"(?i:(?:\w+ )?copyrights?\b|copr\.|\(c\) ?\d|©|版权所有|(?:authors?|contributors?) ?:)")
_SIGNED = re.compile(r"(?:\W|the|licen[cs]e){1,30}?((?:©|copyright|\(c\)).*)", re.IGNORECASE)  # "MIT © Jane Doe"
_DATED = re.compile(r"(?im)^[ \t*/#]*(?:copyright:? *(?:\(c\)|©|\d{4})|© ?\d{4}).{0,200}$")
_UNFINISHED = re.compile(r"(?:\b(?:for|to|by|in|of|the|with|and|\d{4})|[,:])$", re.IGNORECASE)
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


def _without_addresses(text: str) -> str:
    return ADDRESS.sub(lambda address: mark_of(address[0]), text)


def _is_latin(text: str) -> bool:
    """Not another script, nor one that was decoded as Latin-1."""
    return text.isascii() or not _OTHER_SCRIPT.search(text)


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
            if not in_owner and piece in _NAME_OR_LIMIT and not _HUMP.search(word):
                return True
    return False


def _common(words: list[str]) -> list[str]:
    """Those that are not written like names."""
    return [word for word in words if not word[0].isupper() and not _IDENTIFIER.match(word)]


def _is_shouted(words: list[str]) -> bool:
    return sum(word.isupper() and word.isalpha() and len(word) > 3 for word in words) > 2


def _is_spelt_out(text: str) -> bool:
    return bool(_LETTERS.search(text))


def _is_owner(text: str) -> bool:
    """Whether the rest of a copyright line holds only years and the names of people and companies."""
    more = _NEXT_SENTENCE.search(text)
    if more and _strangers(more[1], _WORDS["owner"] | _WORDS["filler"]) and not says("more_owners", more[1]):
        return False
    if _is_spelt_out(text) or says("verb", text) or says("scoping", text):
        return False
    first = True
    for clause in _CLAUSE.split(text):
        words = _strangers(clause, _WORDS["owner"] | _NEUTRAL)
        if not words:
            continue
        company = says("company", clause)
        leads = words[0].lower() not in _WORDS["audience"] and first
        proper = (leads or company) and not re.search(r"(?i)\b(for|to|with)\b", clause)
        person = words[0].istitle() and words[0].lower() in _WORDS["personal_name"] and len(words) == 2
        if _limits(words[person:], in_owner=proper) or says("scoping", clause) or len(words) > _MAX_NAME:
            return False
        if not _is_latin(clause) and not (company and len(clause) < 50):
            # Scripts without spaces or capitals hide a sentence in a name, so only a short first name passes.
            spaced = all(word.istitle() for word in words)
            if not first or len(words) > 3 or (not spaced and sum(map(len, words)) > 4):
                return False
        elif not company:
            handles = _common(words)
            if _is_shouted(words) or len(handles) > ((2 if handles == words else proper) if first else len(words) == 1):
                return False
            if not first and len(words) > 3:
                return False
        first = False
    return True


def is_unfinished(line: str) -> bool:
    """Whether a copyright line leaves its owners, or more of them, to the next line."""
    return bool(_UNFINISHED.search(line.rstrip()[-10:]))


def without_owners(text: str) -> str:
    """The text with each plain copyright line cut to one word, so that copies of a licence become equal."""

    def cut(line: re.Match[str]) -> str:
        rest = _tidy(_without_addresses(line[0]))
        plain = not says("about_licence", rest) and not is_unfinished(line[0]) and _is_owner(rest)
        return "Copyright" if plain else line[0]

    return _DATED.sub(cut, text)


def _fits(text: str, known: frozenset[str], spare: int = 0) -> bool:
    """Whether all but `spare` words are known or names. A first word counts as a name in any letter case."""
    words = _strangers(text, known)
    common = [word for word in _common(words) if not (text.lstrip(" \"'`").startswith(word) and word.isascii())]
    disguised = _is_shouted(words) or _is_spelt_out(text) or not _is_latin(text)
    return len(common) <= spare and not _limits(words) and not disguised


def is_harmless_insertion(text: str, before: str, in_slot: bool) -> bool:
    """Whether words inside a standard licence are only a label, a turn of phrase, or a name where one belongs."""
    text = _tidy(_without_addresses(" ".join(text.split())))
    if text.isupper() and not _strangers(text, _DISCLAIMER - {"no", "not", "use"}):
        return True
    if in_slot and says("before_name", before):
        plain = not says("scoping", text) and not says("other_terms", text) and not says("aside", text)
        return plain and _is_owner(_PATTERNS["endorsement"].sub(",", text))
    words = _strangers(text, _WORDS["filler"])
    products = len(words) <= 2 and all(map(_IDENTIFIER.match, words)) and not says("preposition", text)
    return not _is_spelt_out(text) and (not words or (products and _fits(text, _WORDS["filler"])))


def _is_disclaimer(text: str) -> bool:
    """It may name whoever disclaims, unless it speaks of use, which its negations could then forbid."""
    words = _strangers(text, _DISCLAIMER)
    return not words or (len(set(words)) <= 4 and not says("use", text) and _fits(f". {text}", _DISCLAIMER))


def role_of(marked: str) -> Role | None:
    """What a sentence does, or None if it may be a condition. `marked` comes from `Mentions.find`."""
    if len(marked) > _MAX_SENTENCE:
        return None
    text = _tidy(marked)
    notice = _NOTICE.match(text.lstrip(" \"'[")) and not says("about_licence", text)
    if notice and _is_owner(text):
        return Role.COPYRIGHT
    if (signed := _SIGNED.match(text)) and not says("about_licence", signed[1]) and _is_owner(signed[1]):
        return Role.PLAIN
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
    if says("part", marked) and _fits(text, _NEUTRAL, spare=len(text.split()) // 7):
        return Role.PART
    names = [word for word in _strangers(text, _NEUTRAL) if not _IDENTIFIER.match(word)]
    if not _fits(text, _NEUTRAL):
        return None
    if not names or (says("statement", marked) and len(names) <= 2 * _MAX_NAME):
        return Role.PLAIN
    return Role.NAME if len(names) <= _MAX_NAME and not notice and not says("variant", text) else None


def is_bare_notice(marked: Iterable[str]) -> bool:
    """Whether a document is so short that a licence's name or link in it can only be meant as its licence."""
    return sum(len(sentence.split()) for sentence in marked) <= _MAX_BARE_NOTICE
