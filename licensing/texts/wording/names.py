"""Names, which are harmless by their place and shape: owners in a copyright line, and products in a title."""

import re

from licensestream.licensing.texts.segments import Kind
from licensestream.licensing.texts.wording import model, prose
from licensestream.licensing.texts.wording.patterns import LICENCE, LINK, find, without

_TOKEN = re.compile(r"@?[^\W_](?:[\w+#]|[./\\'@-](?=\w))*")
_IDENTIFIER = re.compile(r"@|(?!No[nt]?[A-Z]).*(?:[\d_./\\]|[a-z][A-Z])|[a-z]+(?:-[a-z]+)+$")
_PIECE = re.compile(rf"[,;:()\[\]<>|&\u2013\u2014\uff0c\u3001{LINK}]|\s-+\s|\.\s|\b(?:and|AND)\b")
_YEARS = re.compile(r"\([cC]\)|\b(?:19|20)\d\d\b\+?")
_FILES = re.compile(r"(?:(?i:only|for) )?\S*/\S*(?: files?)?")
_NEGATED = re.compile(r"\bNo[nt]?(?:[A-Z]|\b)")
_NO_OWNER = re.compile(r"\W*(?:for|not)\b", re.IGNORECASE)
_MAX_WORDS = 9
_MAX_INITIALS = 4
_MAX_IDEOGRAPHS = 4
_IDEOGRAPH = re.compile("[\u2e80-\ud7ff]")

# A name scores below the bar of its place: a line's first owner, a later one, a title, and an aside or afterthought.
_FIRST, _LATER, _TITLE, _ASIDE = 6.0, 3.0, 0.0, -2.0
_TAGLINE = 1.0
"""Of words beside an identifier or an address, which show that the line names something."""
_WEIGHTY = 3.0


def is_identifier(word: str) -> bool:
    """A package's id, a path or a handle, which no sentence is made of."""
    return bool(_IDENTIFIER.match(word))


def without_identifiers(text: str) -> str:
    return " ".join(word for word in _TOKEN.findall(text) if not is_identifier(word))


def _is_handle(piece: str) -> bool:
    return len(piece.split()) == 1 and (piece.islower() or is_identifier(piece.strip()))


def is_proper(text: str, handles: int = 1) -> bool:
    """Whether it has a name's shape: capitals and identifiers, or else at most so many words in lower case."""
    tokens = _TOKEN.findall(text)
    words = [word for word in tokens if not is_identifier(word)]
    inner = [
        word
        for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False)
        if not (word == "for" and before[:1].isupper() and after[:1].isupper())  # "Alliance for Open Media"
    ]
    common = [word for word in inner if word[0].islower() and not find("joiner", word)]
    if sum(len(word) == 1 for word in words) > _MAX_INITIALS:
        return False
    if len(_IDEOGRAPH.findall(text)) > _MAX_IDEOGRAPHS and not find("company", text):
        return False
    return len(words) <= _MAX_WORDS and (not common or len(tokens) <= handles)


def _sounds_harmless(text: str, highest: float, company: bool = False) -> bool:
    words = [word for word in _TOKEN.findall(text) if not is_identifier(word) and len(word) > word.isascii()]
    coined = [word for word in words if not find("title", word)]
    if len(coined) < len(words) and not any(model.is_english(word.lower()) for word in coined) and len(coined) < 2:
        words = coined if len(words) == len(_TOKEN.findall(text)) else []  # "Httplib2 Software License"
    if not words:
        return len(_TOKEN.findall(text)) <= _MAX_WORDS
    if find("weighty", text) and not (company or find("company", text)):
        highest = min(highest, _LATER) - _WEIGHTY
    return not find("binding", text) and model.score("label", model.words(" ".join(words))) < highest


def _is_owner(name: str, piece: str, leads: bool) -> bool | None:
    """Whether one piece of a copyright line is a harmless name, or None if it has not the shape of one."""
    if not is_proper(name, handles=2) or _NO_OWNER.match(name):
        words = name.split()  # A particle that we do not know, as in "Aron ap Rhys".
        particle = leads and len(words) == 3 and name[0].isupper() and not model.is_english(words[1])
        return True if particle and _sounds_harmless(name, _LATER) else None
    if find("company", piece):
        return _sounds_harmless(name, _FIRST, company=True)
    return _sounds_harmless(name, _FIRST if leads else _ASIDE if find("weighty", piece) else _LATER)


def are_owners(marked: str, leads: bool = True, remarks: bool = True) -> bool:
    """Whether a copyright line holds nothing but years, owners and, if allowed, remarks on them."""
    line = _YEARS.sub(" ", without("stock", marked))
    pieces = _PIECE.split(line)
    company = any(find("company", piece) or find("group", piece) for piece in pieces[:2])
    for piece in pieces:
        name = without("party", piece).strip()
        if not any(map(str.isalpha, name)) or (not leads and _FILES.fullmatch(name)):
            continue
        owner = (leads and company and is_proper(name)) or _is_owner(name, piece, leads)
        if owner is None:
            return remarks and prose.kind_of(line[line.index(piece) :], framed=leads) is Kind.REMARK
        if not owner:
            return False
        leads = False
    return True


def _may_limit(piece: str) -> bool:
    """Unless it is a company's name: whether it speaks of terms, or has words of a language that we do not read."""
    words = without_identifiers(piece)
    foreign = not words.isascii() or any(map(model.is_foreign, words.lower().split()))
    limits = _NEGATED.search(words) or find("weighty", words) or find("limiting_id", piece.strip())
    return bool(foreign or limits) and not find("company", piece)


def is_title(marked: str, alone: bool = True) -> bool | None:
    """Whether a line that stands alone is a harmless name, or None if it has not the shape of one."""
    if find("title", marked):
        return True
    pieces = [piece for piece in _PIECE.split(marked.replace(LICENCE, " ")) if any(map(str.isalnum, piece))]
    if not all(map(is_proper, pieces)) or (marked.endswith((".", "!")) and not find("company", marked)):
        return None
    if any(map(_may_limit, pieces)):
        return False
    usual = _TITLE if alone and not re.search(rf"{LICENCE}[^(]*\(", marked) else _ASIDE
    if alone and LICENCE not in marked and (LINK in marked or (len(pieces) > 1 and any(map(_is_handle, pieces)))):
        usual = _TAGLINE
    return all(_sounds_harmless(piece, _LATER if find("company", piece) else usual) for piece in pieces)
