"""A document as a person would read it."""

from licensestream.schema.leaves import Document


def readable_text(document: Document) -> str:
    return document.content.decode(errors="replace")
