"""Reads documents, each distinct text once."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator

from licensestream.licensing.memo import Memo
from licensestream.licensing.reading import OWN_TERMS, Reading
from licensestream.licensing.spdx.index import SpdxIndex
from licensestream.licensing.texts import vendors
from licensestream.licensing.texts.composing import compose, own_terms
from licensestream.licensing.texts.cutting import cut
from licensestream.licensing.texts.documents.readable import markup_by_name, plain_text
from licensestream.licensing.texts.documents.unreadable import Unreadable
from licensestream.licensing.texts.licences import Licences
from licensestream.licensing.texts.segments import Kind, Segment
from licensestream.licensing.texts.standards.between import Typed
from licensestream.licensing.texts.wording import names, prose
from licensestream.licensing.texts.wording.mentions import Mentions, without_addresses
from licensestream.licensing.urls.table import UrlTable
from licensestream.schema.leaves import Document

_EDGE = 800
_DATED = re.compile(r"(?im)^[ \t*/#]*(?:copyright:? *(?:\(c\)|©|\d{4})|© ?\d{4}).{0,200}$")
_GOES_ON = re.compile(r"licen[cs]|terms|\. +(?!All rights reserved\W*$)\S|(?:\b(?-i:[a-z]{1,4})|[,:])\s*$", re.I)
_LAST_NUMBER = re.compile(r"\b\d+\s*$")
_OWNER = re.compile(r"(?i)\b(?!copyright)[a-z]{2}")
_YEAR = re.compile(r"\b(?:19|20)[0-9]{2}\b")
_BLANK_LINE = re.compile(r"\n[ \t]*\n")

_notices: Memo[str, bool] = Memo(megabytes=2)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def _names_only_owners(marked: str) -> bool:
    line = _YEAR.sub("2000", marked)  # One year is as good as another.
    if (plain := _notices.get(line)) is None:
        plain = not _GOES_ON.search(line) and not prose.restriction("", line) and names.are_owners(line)
        _notices.keep(line, plain, len(line), fixed_bytes=100)
    return plain


def _without_owners(text: str) -> str:
    """The text with each plain copyright line cut to one word, so that copies of a licence become equal."""

    def cut_line(line: re.Match[str]) -> str:
        if _EDGE < line.start() < len(text) - _EDGE:
            return line[0]  # Further in, a licence's template may need it.
        marked = without_addresses(line[0])
        # A year may have its owner on the next line.
        is_whole = not _LAST_NUMBER.search(marked) or (_BLANK_LINE.match(text, line.end()) and _OWNER.search(marked))
        plain = is_whole and _names_only_owners(marked)
        reserves = line.start() > _EDGE and "rights reserved" in marked.lower()  # It may be a component's only terms.
        return "Copyright" if plain and not reserves else line[0]

    return _DATED.sub(cut_line, text)


class TextReader:
    def __init__(self, spdx: SpdxIndex, urls: UrlTable) -> None:
        self._licences = Licences(spdx)
        self._mentions = Mentions(urls)
        self._typed: Typed = spdx.trail.memo(megabytes=6)
        self._readings: Memo[object, Reading] = spdx.trail.memo(megabytes=32)

    def read(self, document: Document, package: str) -> Reading:
        """Only an undecided reading depends on the package, whose own name is harmless as a title."""
        key = document.sha256, markup_by_name(document)
        reading = self._readings.get(key) or self._readings.keep(key, self._read(document), 0, fixed_bytes=600)
        if reading.license is None and reading.quote and _letters(reading.quote) == _letters(package):
            return self._read(document, title=reading.quote)
        return reading

    def segments(self, text: str) -> Iterator[Segment]:
        return cut(text, self._mentions, self._typed)

    def _read(self, document: Document, title: str = "") -> Reading:
        try:
            text = unicodedata.normalize("NFC", plain_text(document))
        except Unreadable as error:
            return Reading(str(error))
        body = _without_owners(text.replace(title, "", 1) if text.lstrip("# \n").startswith(title) else text)
        if re.fullmatch(r"\s*Copyright\s*(?i:all rights reserved\W*)?", body) and "rights reserved" in text.lower():
            reading = Reading("reserves all rights and grants none", OWN_TERMS)
        else:
            key = hashlib.sha256(body.encode(errors="replace")).digest()
            reading = self._readings.get(key) or self._readings.keep(key, self._judge(body), 200)
        if reading.license and OWN_TERMS in reading.license:
            return reading._replace(origin=vendors.origin_of(text, reading.beside_licence))
        return reading

    def _judge(self, text: str) -> Reading:
        segments: list[Segment] = []
        try:
            segments.extend(self.segments(text))  # It keeps those before an error.
        except Unreadable as error:
            limited = any(segment.kind is Kind.RESTRICTION for segment in segments)
            return compose(segments, self._licences) if limited else Reading(str(error))
        return compose(segments, self._licences)._replace(own=own_terms(segments, self._licences))
