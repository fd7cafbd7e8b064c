"""What a grant is for."""

import re

from licensestream.licensing.texts.segments import Subject
from licensestream.licensing.texts.wording import model
from licensestream.licensing.texts.wording.names import is_identifier, is_proper
from licensestream.licensing.texts.wording.patterns import LICENCE, LINK, find, without

_ASIDE = re.compile(
    rf", located (?:at|in) \S+|\([^()]*\)|{LINK}|\b(?:spdx-)?licen[cs](?:es?|ing)(?:-identifier)?\W*$", re.IGNORECASE
)
_AND = re.compile(r",? (?:and/or|and|&|including|as well as|along with|together with) |, ")
_PATH = re.compile(r"(?<![@\w-])[\w.*-]+/|\*|\w\.(?:[ch]|py|cs|cpp|json|txt|md|dll)\b")
_AROUND_NAME = re.compile(r"^.*?\b(?:includes|contains|bundles|uses|from) |,? (?:which|under|located)\b.*", re.I)
_NO_NAME = re.compile(rf"{LICENCE}|:|\b(?:is|are|was|if|this|these|it)\b", re.IGNORECASE)
_FIELD = re.compile(r"(\w+): ([^(]+)")
_MAX_PART = 80
_MAX_PART_WORDS = 6


def tidy(phrase: str) -> str:
    """A subject's own words."""
    return " ".join(_ASIDE.sub(" ", without("stock", without("lead_in", phrase))).split()).strip(
        " .,;:|-=([\u2013\u2014"
    )


def part_named(phrase: str) -> str:
    """A short way to tell a reader which part is meant, or "" if the words give none."""
    if field := _FIELD.match(phrase):
        return field[2].strip()[:_MAX_PART] if field[1].lower() in ("name", "file", "files") else ""
    words = tidy(phrase)
    if path := next((word for word in words.split() if _PATH.search(word)), None):
        return path.strip("\"',():")[:_MAX_PART]
    name = _AROUND_NAME.sub("", words).strip(" ,")
    return name[:_MAX_PART] if len(name.split()) <= _MAX_PART_WORDS and not _NO_NAME.search(name) else ""


def is_plural(words: str) -> bool:
    """Whether it is one common noun in the plural, whose capital only starts the sentence."""
    word = tidy(words)
    stems = (word.lower().removesuffix(ending) for ending in ("s", "es") if word.endswith(ending))
    return word.istitle() and any(map(model.is_english, stems))


def _is_a_kind_of_code(phrase: str) -> bool:
    """A capital that only starts the sentence makes no name of "Glue" in "Glue code"."""
    first, *others = phrase.lower().split() or [""]
    common = others[:1] in (["code"], ["files"]) and all(map(model.is_english, first.split("-")))
    return common and first not in ("the", "this", "these", "all", "our", "source", "original")


def _is_whole(phrase: str) -> bool:
    if _is_a_kind_of_code(phrase):
        return False
    named = " ".join(word if model.is_english(word.lower()) else word.title() for word in phrase.split())
    return bool(find("whole", named)) and not find("accessory", phrase) and not _PATH.search(phrase)


def _is_coined(word: str) -> bool:
    return word.istitle() and word.isalpha() and not model.is_english(word.lower())


def _is_name(phrase: str) -> bool:
    if (
        _PATH.search(phrase)
        or find("accessory_title", phrase)
        or re.match(r"(?i)(the|this|these|some|all|versions?) ", phrase)
    ):
        return False
    if find("accessory_title", phrase.split()[-1]) or _is_a_kind_of_code(phrase):
        return False
    return is_proper(phrase) or all(map(is_identifier, phrase.split()))


def subject_of(words: str) -> Subject | None:
    """None if the words name no subject. What is not known to be the whole package is a part of it."""
    if find("other_versions", words):
        return Subject.OTHER_VERSIONS
    phrase = tidy(words)
    if not any(map(str.isalnum, phrase)) or (find("choice", phrase) and not find("accessory", phrase)):
        return None
    if find("outside", phrase):
        return Subject.OUTSIDE
    if find("rest", phrase):
        return Subject.REST
    conjuncts = _AND.split(phrase)
    if _is_whole(phrase) or _is_whole(conjuncts[0]):
        return Subject.PACKAGE
    if find("component", phrase):
        return Subject.COMPONENT
    if find("whole", phrase.split()[-1]) and _is_coined(phrase.split()[0]) and not find("accessory", phrase):
        return Subject.NAMED  # "Mypyc runtime library"
    if find("main_part", phrase) and not find("accessory", phrase) and not (_is_name(phrase) and " " in phrase):
        return Subject.MAIN_PART
    if _is_name(conjuncts[0]):
        return Subject.NAMED
    return Subject.PACKAGE if any(map(_is_whole, conjuncts)) else Subject.PART
