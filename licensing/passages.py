"""Cuts a document into standard licence texts and the sentences around them, each with its role."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from licensestream.licensing import restrictions, wording
from licensestream.licensing.mentions import LICENCE, LINK, Mentions
from licensestream.licensing.sentences import sentences
from licensestream.licensing.templates import Standard, is_excerpt
from licensestream.licensing.wording import Role

_MAX_SENTENCE = 3000
_HOPELESS = 10
_CLAUSE_END = re.compile(r"(?<=[.:])\s|\n\n")


class Sentence(NamedTuple):
    text: str
    marked: str
    """With marks for licences' names and for addresses."""
    names: list[str]
    role: Role | None
    starts_line: bool


Passage = Sentence | Standard


def family(name: str) -> str:
    return name.removesuffix("-only").removesuffix("-or-later")


def passages(text: str, standards: list[Standard], mentions: Mentions) -> Iterator[Passage]:
    sources = {"Apache-2.0", "MIT", *(family(standard.id) for standard in standards[:8])}
    has_licence = bool(standards)
    done = strangers = 0
    for standard in (*standards, None):
        for whole, starts_line in sentences(text[done : standard.start if standard else None]):
            sentence = whole[:_MAX_SENTENCE]
            if not has_licence and strangers > _HOPELESS:  # Spares a long EULA the slow part.
                yield Sentence(sentence, "", [], None, starts_line)
                continue
            marked, names = mentions.find(sentence)
            if standard and marked.endswith("under the"):  # The licence's title ends the sentence.
                marked += f" {LICENCE}"
            role = wording.role_of(marked) if sentence == whole else None
            if role is None and is_excerpt(whole, sources) and not restrictions.find_clauses([whole]):
                role, names = Role.PLAIN, []
            strangers += role is None
            has_licence |= bool(names)
            yield Sentence(sentence, marked, names, role, starts_line)
        if standard:
            yield standard
            done = standard.end


def is_credit(line: Sentence, before: Passage | None, following: list[Passage]) -> bool:
    """Whether a line of bare names heads a licence or a notice, continues a list of owners, or labels a link."""
    if not line.starts_line:
        return False
    if line.names or LINK in line.marked or "@" in line.text:
        return True
    if isinstance(before, Sentence):
        if wording.is_unfinished(before.text) and line.text.istitle() and len(line.text.split()) <= 4:
            return True
        if before.role is Role.COPYRIGHT and following and isinstance(following[0], Standard):
            return False  # No title stands between a licence and its copyright line.
    if line.text.endswith((".", "!")) and not wording.says("company", line.text):
        return False
    return line.text.isascii() and any(
        isinstance(after, Standard) or after.names or after.role in (Role.COPYRIGHT, Role.PART) or LINK in after.marked
        for after in following
    )


def alterations(text: str, standard: Standard) -> Iterator[str]:
    """The insertions in a standard text that may be conditions, each with a few words around it."""
    for start, end, in_slot in standard.insertions:
        before, after = text[max(0, start - 80) : start], text[end : end + 80]
        if not wording.is_harmless_insertion(text[start:end], before, in_slot):
            lead = re.split(r"\s+", _CLAUSE_END.split(before)[-1])[-5:]
            tail = re.split(r"\s+", _CLAUSE_END.split(after)[0])[:4]
            yield " ".join((" ".join(lead) + text[start:end] + " ".join(tail)).split())[:_MAX_SENTENCE]
