"""Identifies a licence text."""

from licensestream.licensing.reading import Reading
from licensestream.licensing.spdx import SpdxIndex
from licensestream.licensing.urls import UrlTable
from licensestream.schema.leaves import Document


class TextReader:
    def __init__(self, spdx: SpdxIndex, urls: UrlTable) -> None:
        pass

    def read(self, document: Document) -> Reading:
        return Reading("is no licence text that we recognise")
