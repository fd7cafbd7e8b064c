"""Finds standard licence texts, and the words inside them that are not the standard's.

licenseclassifier's public result hides what its wildcards and its copyright line swallowed, up to 50 words at a time.
So this module and words.py use its engine and its templates directly.
"""

import gzip
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import cache, lru_cache
from importlib.resources import files
from itertools import groupby, pairwise
from typing import NamedTuple

from licenseclassifier._engine import resyntax
from rapidfuzz.distance import LCSseq

from licensestream.licensing.texts.standards.words import Word, scanner

_SLOT = -2
_MAX_STATES = 30_000  # The engine's cache of states would grow to 400 MB.
_LONG = 600
_LONG_SOURCE = 10_000
_MARGIN = 6
_NEAR = 0.9
_MAX_NEAR_WORDS = 12_000
_OFTEN_EDITED = (
    "MIT", "BSD-2-Clause", "BSD-3-Clause", "ISC", "Apache-2.0", "MS-PL", "MS-RL", "Zlib", "zlib-acknowledgement",
    "BSL-1.0", "Unlicense", "MPL-2.0", "GPL-2.0", "GPL-3.0", "LGPL-2.1", "LGPL-3.0", "AGPL-3.0",
    "0BSD", "MIT-CMU", "PSF-2.0",
)  # fmt: skip
_RIGHTS = re.compile(
    r"use|copy|modif.*|merge|publish|(re)?distribut.*|sell|reproduce|alter|derivative|commercial|purpose|person|anyone"
    r"|granted|grants|permitted|perpetual|irrevocable|worldwide|free|no[nt]?|with"
)
# The templates let these be absent, but a text without them withholds the right.
_ESSENTIAL = {
    "MIT": ("sell", "restriction"),
    "MIT-0": ("sell",),
    "BSD-2-Clause": ("without",),
    "BSD-3-Clause": ("without",),
}
_UNCLOSED = re.compile(r"\{#|\]\((?![^\s()]*\))")  # The engine would search for the end of each, to the text's end.
_LAST_SLOT = re.compile(r"(?<=\bof)\s{1,8}(\w[^.\n]{0,80})(?=\.|\s*$)")
_SKIPPED = re.compile(r"<[^<>]+>")  # The engine takes these for tags.


class Insertion(NamedTuple):
    start: int
    end: int
    in_slot: bool
    """Whether the template leaves room here, as for the owner's name."""


class Match(NamedTuple):
    id: str
    start: int
    end: int
    insertions: list[Insertion]
    omitted: list[str]
    """Words that grant a right, and that this copy lacks."""


class _Template(NamedTuple):
    words: list[int]
    required: list[bool]


@cache
def _sources() -> dict[str, list[str]]:
    sources: dict[str, list[str]] = {}
    for entry in json.loads(gzip.decompress((files("licenseclassifier._engine") / "licenses.json.gz").read_bytes())):
        if entry.get("lre"):
            sources.setdefault(entry["id"], []).append(entry["lre"])
    del sources["MIT-CMU"][:-1]  # The others have words that run together.
    return sources


def _flatten(node: resyntax.ReSyntax, required: bool, full: bool) -> Iterator[tuple[int, bool]]:
    if node.op == resyntax.OP_WORDS:
        yield from ((word, required) for word in node.w)
    elif node.op == resyntax.OP_WILD:
        yield _SLOT, False
    elif node.op != resyntax.OP_EMPTY:
        parts = [list(_flatten(part, required and node.op != resyntax.OP_QUEST, full)) for part in node.sub]
        optional = node.op == resyntax.OP_ALTERNATE
        if optional and min(map(len, parts)) < _LONG <= max(map(len, parts)):  # A notice, or else the full text.
            parts = [part for part in parts if (len(part) >= _LONG) == full]
            optional = len(parts) > 1
        yield from ((word, needed and not optional) for part in parts for word, needed in part)


@lru_cache(maxsize=64)
def _templates(name: str) -> dict[bool, _Template]:
    trees = [resyntax.re_parse(scanner().dict, source) for source in _sources().get(name, ())]
    found = {}
    for full in (False, True):
        pairs = [pair for tree in trees for pair in _flatten(tree, tree is trees[0], full)]
        found[full] = _Template([word for word, _ in pairs], [required for _, required in pairs])
    return found


def _template(name: str, full: bool = True) -> _Template:
    """Every word of a licence's templates, with the alternatives one after another."""
    return _templates(name)[full]


@cache
def _core(name: str) -> _Template:
    """What an edited copy must keep. Authors swap or drop a short licence's disclaimer, which grants nothing."""
    template, lookup = _template(name), scanner().dict.lookup
    if name not in _ESSENTIAL:
        return template
    provided = list(pairwise(template.words)).index((lookup("is"), lookup("provided")))
    end = max(place for place in range(provided) if template.words[place] == lookup("the"))
    return _Template(template.words[:end], template.required[:end])


def _runs(words: Sequence[int]) -> list[tuple[int, ...]]:
    return list(zip(words, words[1:], words[2:], words[3:], strict=False))


@lru_cache(maxsize=64)
def _phrases(name: str, required: bool) -> frozenset[tuple[int, ...]]:
    template = _core(name) if required else _template(name)
    words = [word if needed or not required else _SLOT for word, needed in zip(*template, strict=True)]
    if not required:
        words += [_SLOT, *_template(name, full=False).words]
    return frozenset(run for run in _runs(words) if _SLOT not in run)


def _align(name: str, text: str, words: Sequence[Word], exact: bool) -> Match | None:
    template = _template(name, len(words) >= _LONG) if exact else _core(name)
    spelling = scanner().dict.list
    numbers = [word[0] for word in words]
    blocks = LCSseq.editops([n + 2 for n in numbers], [n + 2 for n in template.words]).as_matching_blocks()[:-1]
    if not exact:  # A stray word or two outside the licence is no part of it.
        solid = [place for place, block in enumerate(blocks) if block.size >= 3]
        blocks = blocks[solid[0] : solid[-1] + 1] if solid else []
    if not blocks:
        return None
    kept = {place for block in blocks for place in range(block.b, block.b + block.size)}
    absent = [place for place, needed in enumerate(template.required) if needed and place not in kept]
    if not exact and len(absent) > (1 - _NEAR) * sum(template.required):
        return None
    edges = [(block.a, block.b, block.size) for block in blocks]
    if exact:
        edges = [(0, 0, 0), *edges, (len(words), len(template.words), 0)]
    insertions: list[Insertion] = []
    misspelt: set[int] = set()
    for (at, source, size), (until, resumed, _) in pairwise(edges):
        if added := words[at + size : until]:
            replaced = template.words[source + size : resumed]
            found = "".join(text[start:end] for _, start, end in added).lower()
            expected = [spelling[word] for word in replaced[:8] if word != _SLOT]
            alike = [word for word in (*expected, "".join(expected)) if word[:2] == found[:2]]  # Not "revocable".
            if len(added) <= 2 and (exact or len(replaced) <= 2) and get_close_matches(found, alike, 1, 0.85):
                misspelt.update(range(source + size, resumed))
            else:
                insertions.append(Insertion(added[0][1], added[-1][2], exact or _SLOT in replaced))
    start, end = words[edges[0][0]][1], words[edges[-1][0] + edges[-1][2] - 1][2]
    insertions += [Insertion(*skipped.span(), False) for skipped in _SKIPPED.finditer(text, start, end)]
    lost = [] if exact else [spelling[template.words[place]] for place in absent if place not in misspelt]
    present = {spelling[number] for number in numbers if number >= 0}
    omitted = [*filter(_RIGHTS.fullmatch, lost), *(word for word in _ESSENTIAL.get(name, ()) if word not in present)]
    return Match(name, start, end, insertions, omitted)


def _fits(name: str, words: int) -> bool:
    """Whether so many words could hold most of a licence. It spares the parsing of long templates."""
    return len(_sources()[name][0]) < _LONG_SOURCE or words >= _LONG


def _near(text: str, words: Sequence[Word]) -> Iterator[Match]:
    """A common licence that somebody edited, in words that the engine did not match."""
    if not 50 <= len(words) <= _MAX_NEAR_WORDS:
        return
    runs = _runs([word[0] for word in words])
    present = set(runs)
    hits = {name: len(present & _phrases(name, True)) for name in _OFTEN_EDITED if _fits(name, len(words))}
    likely = [name for name in hits if hits[name] >= 0.6 * len(_phrases(name, True))]
    for name in sorted(likely, key=lambda name: 2 * hits[name] - len(_phrases(name, True)), reverse=True):
        places = [place for place, run in enumerate(runs) if run in _phrases(name, True)]
        if match := _align(name, text, words[max(0, places[0] - _MARGIN) : places[-1] + 4 + _MARGIN], exact=False):
            yield from _near(text, [word for word in words if word[2] <= match.start])
            yield match
            yield from _near(text, [word for word in words if word[1] >= match.end])
            return


def _with_last_slot(text: str, match: Match, limit: int) -> Match:
    """Where a template ends with room for a name, the engine leaves the name out."""
    name = _LAST_SLOT.match(text, match.end, limit)
    if name is None:
        return match
    return match._replace(end=name.end(), insertions=[*match.insertions, Insertion(*name.span(1), True)])


def find_standards(text: str) -> list[Match]:
    """In the order of the text."""
    engine = scanner()
    words, matches = engine.re.match(_UNCLOSED.sub("  ", text))
    if len(engine.re._info) > _MAX_STATES:
        engine.re._info.clear()
    found: list[Match] = []
    done = 0
    for number, start, end in matches:
        if match := _align(engine.ids[number], text, words[start:end], exact=True):
            found += [*_near(text, words[done:start]), match]
            done = end
    found += _near(text, words[done:])
    limits = [*(match.start for match in found[1:]), len(text)]
    return [_with_last_slot(text, match, limit) for match, limit in zip(found, limits, strict=False)]


@lru_cache(maxsize=64)
def vocabulary(name: str) -> frozenset[str]:
    """Every word that a licence's templates allow, in lower case."""
    spelling = scanner().dict.list
    return frozenset(spelling[word] for word in _template(name).words if word != _SLOT)


def departures(sentence: str, names: Iterable[str]) -> list[str]:
    """The stretches of a sentence that belong to no phrase of these licences."""
    words = scanner().dict.split(re.sub(r"[<{\]]", " ", sentence))
    phrases = [_phrases(name, False) for name in names]
    runs = enumerate(_runs([word[0] for word in words]))
    covered = {at + step for at, run in runs if any(run in known for known in phrases) for step in range(4)}
    stretches = (list(places) for known, places in groupby(range(len(words)), covered.__contains__) if not known)
    return [sentence[words[places[0]][1] : words[places[-1]][2]] for places in stretches]


def is_excerpt(sentence: str, names: Iterable[str]) -> bool:
    """Whether every word of a sentence belongs to a phrase of one of these licences."""
    runs = _runs([word[0] for word in scanner().dict.split(sentence)])
    if not runs or _SKIPPED.search(sentence):
        return False
    return any(_phrases(name, False).issuperset(runs) for name in names)
