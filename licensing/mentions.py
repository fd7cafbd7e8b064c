"""Licences that a sentence names or links to."""

import re
from collections.abc import Iterator

from licensestream.licensing.spdx import SpdxIndex
from licensestream.licensing.urls import UrlTable

LICENCE, LINK = "\ue000", "\ue001"
"""What stands in a sentence for a licence's name, and for any other address."""

ADDRESS = re.compile(r"\b(?:https?://|www\.)[^\s<>()\[\]\"'`\x80-\U0010ffff]*[\w/]", re.IGNORECASE | re.ASCII)
_TERMS_IN_ADDRESS = re.compile(
    r"(?P<binding>eula|terms(?!-of-use/?$)|restrict|addend)|agreement|commercial|pricing", re.I
)
_L = r"licen[cs]e"
_V = rf"(?:[ ,-]*{_L})?[ ,(-]*(?:version|ver\.?|v\.?)? ?"
_GNU = re.compile(
    r"\b(?:version (?P<before>[23](?:\.[01])?) of the )?(?:GNU )?(?:(?P<kind>Affero |Lesser |Library )?(?:GNU )?"
    rf"(?:General Public {_L}|GPL)|(?P<short>[AL])GPL)(?: \(\"?[AL]?GPL\"?\))?"
    r"(?:,? as published by the Free Software Foundation)?(?:[,;]? either)?"
    rf"(?:{_V}(?P<version>[23](?:\.[01])?)(?![\d.]\d))?(?: of the {_L})?"
    r"(?:-only|(?P<later>\+|,?[ -]or[ -](?:\(at your option\) )?(?:any )?later(?: version)?))?(?!\w)",
    re.IGNORECASE,
)
# An empty id stands for a family without a version: it explains the words, but decides nothing.
_NAMES = [
    (re.compile(rf"(?<![\w.-])(?:{pattern})(?![\w-]|\.\d)", re.IGNORECASE), name)
    for pattern, name in (
        (r"MIT No Attribution", "MIT-0"),
        (rf"(?-i:MIT)(?:/X11|/Expat|-licen[cs]ed?)?|(?:mit|Expat) {_L}|^mit$", "MIT"),
        (rf"Apache(?: Software| Public)?{_V}2(?:\.0)?", "Apache-2.0"),
        (r"(?:3|three)[ -]clause BSD|BSD[ -](?:3|three)(?:[ -]clause)?|(?:new|modified|revised) BSD", "BSD-3-Clause"),
        (r"(?:2|two)[ -]clause BSD|BSD[ -](?:2|two)(?:[ -]clause)?|simplified BSD", "BSD-2-Clause"),
        (rf"Microsoft (?:Public|Permissive) {_L}|MS-?PL", "MS-PL"),
        (rf"Microsoft Reciprocal {_L}|MS-?RL", "MS-RL"),
        (rf"(?:Mozilla Public|MPL){_V}2(?:\.0)?", "MPL-2.0"),
        (rf"(?:Mozilla Public|MPL){_V}1\.1", "MPL-1.1"),
        (rf"(?:Eclipse Public|EPL){_V}2(?:\.0)?", "EPL-2.0"),
        (rf"(?:Eclipse Public|EPL){_V}1(?:\.0)?", "EPL-1.0"),
        (rf"(?:Reciprocal Public|RPL){_V}1\.5", "RPL-1.5"),
        (rf"Boost Software(?:{_V}1\.0| {_L})", "BSL-1.0"),
        (rf"(?:SIL )?(?:Open Font|OFL){_V}1\.1", "OFL-1.1"),
        (r"(?-i:ISC)", "ISC"),
        (rf"zlib(?:/libpng)? {_L}", "Zlib"),
        (r"Unlicense", "Unlicense"),
        (rf"WTFPL|Do What The Fuck You Want To Public {_L}(?:,? Version 2)?", "WTFPL"),
        (r"CC0(?: 1\.0)?(?: Universal)?|Creative Commons Zero", "CC0-1.0"),
        (rf"Business Source {_L}(?: 1\.1)?", "BUSL-1.1"),
        (rf"Server Side Public {_L}|SSPL", "SSPL-1.0"),
        (rf"Elastic{_V}2(?:\.0)?", "Elastic-2.0"),
        (rf"PolyForm Non-?commercial(?:{_V}1\.0\.0)?", "PolyForm-Noncommercial-1.0.0"),
        (rf"PolyForm Small Business(?:{_V}1\.0\.0)?", "PolyForm-Small-Business-1.0.0"),
        (r"public[ -]domain", "LicenseRef-scancode-public-domain"),
        (r"BSD(?:-style|-like)?|Apache(?= licen|,)|MIT-(?:style|like)|MPL", ""),
    )
]
_COMMONS = re.compile(
    r"\b(?:CC[ -]BY|Creative Commons Attribution)(?P<NC>[ -]+(?:NC|Non-?Commercial))?"
    r"(?P<ND>[ -]+(?:ND|No-?Deriv\w+))?(?P<SA>[ -]+(?:SA|Share[ -]?Alike))?[ -]+(?P<version>\d\.\d)"
    r"(?: International| Unported)?",
    re.IGNORECASE,
)
_SPDX_ID = re.compile(r"(?<![\w.-])[A-Za-z0-9]+(?:[.-][A-Za-z0-9]+)+")


def mark_of(address: str) -> str:
    """An address that may hold further terms, or their price, counts as a word about them."""
    if kind := _TERMS_IN_ADDRESS.search(address):
        return f"{LINK} {'restrictions' if kind['binding'] else 'pricing'}"
    return LINK


def _gnu(match: re.Match[str]) -> str:
    version = match["version"] or match["before"]
    kind = match["short"] or (match["kind"] or "")[:1]
    suffix = "or-later" if match["later"] else "only"
    return f"{kind.upper()}GPL-{float(version)}-{suffix}" if version else ""


def _commons(match: re.Match[str]) -> str:
    return "-".join(["CC-BY", *(part for part in ("NC", "ND", "SA") if match[part]), match["version"]])


class Mentions:
    def __init__(self, spdx: SpdxIndex, urls: UrlTable) -> None:
        self._spdx = spdx
        self._urls = urls

    def _linked(self, address: str) -> str | None:
        names = self._urls.licenses(address.replace("//licenses.nuget.org/", "//spdx.org/licenses/"))
        return names[0] if len(names) == 1 else None

    def _candidates(self, sentence: str) -> Iterator[tuple[re.Match[str], str | None]]:
        """The surest first."""
        for match in ADDRESS.finditer(sentence):
            yield match, self._linked(match[0])
        for match in _GNU.finditer(sentence):
            yield match, _gnu(match)
        for match in _SPDX_ID.finditer(sentence):
            if entry := self._spdx.licenses.get(match[0].lower()):
                yield match, entry.id
        for match in _COMMONS.finditer(sentence):
            yield match, _commons(match)
        for pattern, name in _NAMES:
            for match in pattern.finditer(sentence):
                yield match, name

    def find(self, sentence: str) -> tuple[str, list[str]]:
        """The sentence with marks for its names and addresses, and the licences in their order."""
        marked = list(sentence)
        names: dict[int, str] = {}
        for match, name in self._candidates(sentence):
            start, end = match.span()
            if "".join(marked[start:end]) != match[0]:
                continue
            marked[start:end] = [f" {mark_of(match[0]) if name is None else LICENCE} ", *[""] * (end - start - 1)]
            if name:
                names[start] = name
        return " ".join("".join(marked).split()), [names[start] for start in sorted(names)]
