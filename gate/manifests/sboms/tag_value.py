"""SPDX 2 in tag-value. The format's own parser refuses a document for faults that hide no package."""

import re
from collections.abc import Iterator
from typing import Any

_LINE = re.compile(r"\s*+(?:#[^\n]*+|([A-Za-z][\w-]*+)[ \t]*+:[ \t]*+(?:<text>(.*?)</text>|([^\n]*+))|\Z)", re.DOTALL)
_OPENS_TEXT = re.compile(r"\n[ \t]*+\w++:[ \t]*+<text>")
_VERSION = re.compile(r"(?:\A|[\r\n])[ \t]*+SPDXVersion[ \t]*+:")
_FIELDS = {"spdxid": "SPDXID", "packageversion": "versionInfo", "packagecopyrighttext": "copyrightText"}


def is_tag_value(text: str) -> bool:
    return bool(_VERSION.search(text))


def tags(text: str) -> Iterator[tuple[str, str]]:
    text, place = text.replace("\r\n", "\n").replace("\r", "\n"), 0

    def fault(what: str) -> ValueError:
        start = len(text) - len(text[place:].lstrip())
        number, words = text.count("\n", 0, start) + 1, text[start : start + 60].partition("\n")[0]
        return ValueError(f"line {number}, {words!r}, {what}; generate the file again")

    while place < len(text):
        if not (found := _LINE.match(text, place)):
            raise fault("is not `Tag: value`")
        if (found[3] or "").startswith("<text>") or _OPENS_TEXT.search(found[2] or ""):
            raise fault("opens a <text> that is not closed")
        if found[1]:
            yield found[1], (found[2] or found[3] or "").strip()
        place = found.end()


def as_json(text: str) -> dict[str, Any]:
    packages: list[dict[str, Any]] = []
    document: dict[str, Any] = {"SPDXID": "SPDXRef-DOCUMENT", "packages": packages, "relationships": []}
    annotations: list[dict[str, str]] = []
    element = document
    for written, value in tags(text):
        tag, words = written.lower(), value.split()
        if tag == "packagename":
            packages.append(element := {"name": value})
        elif tag in ("filename", "snippetspdxid", "spdxversion"):
            element = {}
        elif tag in _FIELDS and not (tag == "spdxid" and element is document):
            if element.setdefault(_FIELDS[tag], value) != value:
                raise ValueError(f"{written} stands twice, as {value[:60]!r}; look for a missing PackageName")
        elif tag == "externalref":
            if not packages:
                raise ValueError(f"the ExternalRef {value[:60]!r} stands before any PackageName")
            packages[-1].setdefault("externalRefs", []).extend({"referenceLocator": one} for one in words)
        elif tag == "packagechecksum":
            algorithm, _, digest = value.partition(":")
            element.setdefault("checksums", []).append({"algorithm": algorithm, "checksumValue": digest})
        elif tag == "relationship":
            if len(words) < 3:
                raise ValueError(f"the Relationship {value[:60]!r} lacks one of its three parts")
            names = ("spdxElementId", "relationshipType", "relatedSpdxElement")
            document["relationships"].append(dict(zip(names, words, strict=False)))
        elif tag == "annotator":
            annotations.append({})
        elif tag in ("spdxref", "annotationcomment") and annotations:
            annotations[-1]["comment" if tag == "annotationcomment" else tag] = value
    if not packages:
        raise ValueError("it has no PackageName; generate it again, with packages")
    by_id = {one.get("SPDXID"): one for one in packages}
    for one in annotations:
        by_id.get(one.get("spdxref"), document).setdefault("annotations", []).append(one)
    return document
