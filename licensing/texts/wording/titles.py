"""What people call licences, in a sentence or in a field of metadata. It loads no model."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from licensestream.licensing.spdx.index import bundled_list
from licensestream.licensing.texts.licences import COMMONS_CLAUSE, PUBLIC_DOMAIN

ADDRESS = re.compile(r"\b(?:https?://|www\.)[^\s<>()\[\]\"'`\x80-\U0010ffff]*[\w/]", re.IGNORECASE | re.ASCII)
_L = r"licen[cs]e"
_V = rf"(?:[ ,-]*{_L})?[ ,(/-]*(?:version|ver\.?|v\.?)? ?"
_GNU = re.compile(
    r"\b(?:version (?P<before>[23](?:\.[01])?) of the )?(?:GNU )?(?:(?P<kind>Affero |Lesser |Library )?(?:GNU )?"
    rf"(?:General Public {_L}|GPL)|(?P<short>[AL])GPL)(?: \(\"?[AL]?GPL\"?\))?"
    r"(?:,? as published by the Free Software Foundation)?(?:[,;]? either)?"
    rf"(?:{_V}(?P<version>[23](?:\.[01])?)(?!\.?\d))?(?: of the {_L})?"
    r"(?:[ -]only|(?P<later>\+|,?[ -]or[ -](?:\(at your option\) )?(?:any )?later(?: version)?))?(?!\w)",
    re.IGNORECASE,
)
_COMMONS = re.compile(
    r"\b(?:CC[ -]BY|Creative Commons(?: Attribution| BY))(?P<NC>[ -]+(?:NC|Non-?Commercial))?"
    rf"(?P<ND>[ -]+(?:ND|No-?Deriv\w+))?(?P<SA>[ -]+(?:SA|Share[ -]?Alike))?(?:{_V}(?P<version>\d\.\d))?"
    r"(?: International| Unported)?",
    re.IGNORECASE,
)
# What people write that is neither an id nor a name of SPDX's.
_NICKNAMES = {
    "MIT-0": "MIT No Attribution|MIT-0",
    "MIT": rf"(?-i:MIT)(?:[/ ]X11|[/ ]Expat|(?=-(?:licen|style|like)))?|(?:mit|Expat)(?= {_L}|\))|^mit$",
    "Apache-2.0": rf"Apache(?: Software| Public)?{_V}2(?:\.0)?",
    "0BSD": r"0BSD|zero[ -]clause BSD",
    "BSD-3-Clause": r"(?:3|three)[ -]clauses? BSD|BSD[ -](?:3|three)(?:[ -]clause)?|(?:new|modified|revised) BSD",
    "BSD-2-Clause": r"(?:2|two)[ -]clauses? BSD|BSD[ -](?:2|two)(?:[ -]clause)?|simplified BSD",
    "BSD": r"BSD",
    "BSL-1.0": rf"Boost(?: Software)? {_L}(?:{_V}1\.0)?",
    "BUSL-1.1": rf"BSL{_V}1\.1",
    "Elastic-2.0": "ELv2",
    "FSL-1.1-ALv2": r"FSL-1\.1-Apache-2\.0",
    "ISC": r"(?-i:ISC)",
    "Zlib": rf"zlib(?:/libpng)?(?= {_L})|(?-i:Zlib)(?=,|$)",
    "Unlicense": "Unlicense",
    "Python-2.0": rf"(?:PSF|Python Software Foundation)(?:{_V}2(?:\.0)?|(?= {_L}))",
    "WTFPL": rf"Do What The Fuck You Want To Public{_V}2|Do What The Fuck You Want To Public {_L}",
    "CC0-1.0": r"CC0(?:[ -]1\.0)?(?: Universal)?|Creative Commons Zero",
    PUBLIC_DOMAIN: r"public[ -]domain",
    COMMONS_CLAUSE: "Commons Clause",
}
_NICKNAME = re.compile(
    rf"(?<![\w.-])(?:{'|'.join(f'({name})' for name in _NICKNAMES.values())})(?!\w|\.\d|-(?!licen|style|like))", re.I
)
TOKEN = re.compile(r"\d+(?:\.\d+)*|[^\W\d_]+")
_FILLER = frozenset({"the", "license", "licence", "version", "v"})
_SAYS_LICENCE = re.compile(_L, re.IGNORECASE)
_ACRONYM = re.compile(r"[A-Z]{2,}L\b|[A-Z]{3,}\W?v?\d|WTFPL")
_JOINED = re.compile(r"\w-")
_GOES_ON = re.compile(r"-(?!licen|style|like|compatible)\w", re.IGNORECASE)
_LONGEST_NAME = 9


def key_of(tokens: list[str]) -> tuple[str, ...]:
    return tuple(re.sub(r"(?:\.0)+$", "", word) for word in map(str.lower, tokens) if word not in _FILLER)


@cache
def listed() -> dict[tuple[str, ...], str]:
    """SPDX's ids and names, also without their versions. They come from the installed list, as the matcher's do."""
    names: dict[tuple[str, ...], str] = {}
    versions: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for entry in bundled_list().licenses:
        for key in () if entry.deprecated else (key_of(TOKEN.findall(name)) for name in (entry.id, entry.name)):
            names.setdefault(key, entry.id)
            if key[-1][0].isdigit():
                versions[key[:-1]].append(entry.id)
    for key, ids in versions.items():
        names.setdefault(key, ids[0] if len(set(ids)) == 1 else re.sub(r"-[\d.]+$", "", ids[0]))
    return names


@cache
def _first_words() -> frozenset[str]:
    return frozenset(key[0] for key in listed() if key)


def by_list(sentence: str) -> Iterator[tuple[int, int, str]]:
    """Many ids are also products or plain words, such as Python 2.0 and Fair, so the form must say "licence"."""
    tokens = list(TOKEN.finditer(sentence))
    for at, first in enumerate(tokens):
        if first[0].lower() not in _first_words() or _JOINED.match(sentence, max(0, first.start() - 2), first.start()):
            continue
        for last in reversed(range(at, min(at + _LONGEST_NAME, len(tokens)))):
            key = key_of([token[0] for token in tokens[at : last + 1]])
            if (name := listed().get(key)) and not _GOES_ON.match(sentence, tokens[last].end()):
                written = sentence[first.start() : tokens[last].end()]
                as_id = "-" in name and written.lower() == name.lower()
                versioned = len(key) > 2 and key[-1][0].isdigit()
                acronym = _ACRONYM.match(written) and (len(written) > 3 or re.search(r"(?i)licen|under", sentence))
                if as_id or versioned or acronym or _SAYS_LICENCE.search(written):
                    yield first.start(), tokens[last].end(), name
                    break


def _gnu(match: re.Match[str]) -> str:
    name = f"{(match['short'] or (match['kind'] or '')[:1]).upper()}GPL"
    version = match["version"] or match["before"]
    return f"{name}-{float(version)}-{'or-later' if match['later'] else 'only'}" if version else name


def _commons(match: re.Match[str]) -> str:
    terms = (part for part in ("NC", "ND", "SA") if match[part])
    return "-".join(["CC-BY", *terms, *filter(None, [match["version"]])])


def by_grammar(sentence: str) -> Iterator[tuple[int, int, str]]:
    """The start, end and id of each name that SPDX would spell otherwise. Without a version, the id is the family's."""
    yield from ((*match.span(), _gnu(match)) for match in _GNU.finditer(sentence))
    yield from ((*match.span(), _commons(match)) for match in _COMMONS.finditer(sentence))
    yield from ((*match.span(), list(_NICKNAMES)[(match.lastindex or 1) - 1]) for match in _NICKNAME.finditer(sentence))
