"""A report as SPDX 2.3 JSON."""

import json
import re
import uuid
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from licensestream.gate.formats.sboms.licences import NO_ASSERTION, References
from licensestream.gate.formats.sboms.losses import losses
from licensestream.gate.formats.sboms.parts import (
    FILLED_MARKS,
    RUN_MARKS,
    VERDICT_MARKS,
    Bill,
    Mark,
    Part,
    address,
    to_fill_in,
)
from licensestream.gate.manifests.dependencies import key_of, printable
from licensestream.gate.manifests.sboms.entries import objects
from licensestream.gate.manifests.sboms.marks import PREFIX
from licensestream.gate.manifests.sboms.spdx import SpdxPackage
from licensestream.gate.report import CheckedPackage, Report

_DOCUMENT, _PRODUCT = "SPDXRef-DOCUMENT", "SPDXRef-Product"
_TOOL = "Tool: licensestream-"
_REPLACED = tuple(f"{PREFIX}{name}=" for name in (*VERDICT_MARKS, *RUN_MARKS))
_CLASSES = {"open_source": "open source", "proprietary": "proprietary", "unknown": "unknown"}
_COMMENT = "licensestream's verdict is "


def _relationship(one: str, kind: str, other: str) -> dict[str, str]:
    return {"spdxElementId": one, "relationshipType": kind, "relatedSpdxElement": other}


class _Writer:
    def __init__(self, report: Report, document: dict[str, Any]) -> None:
        self._bill, self._document = Bill(report), document
        self._references = References(objects(document.get("hasExtractedLicensingInfos")))
        self._tool = _TOOL + report.made_with.product
        self._now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def _annotate(self, holder: dict[str, Any], marks: Iterable[Mark]) -> None:
        """One mark a line, so no value may hold a line's end."""
        others, lines = [], []
        for one in objects(holder.get("annotations")):
            if str(one.get("annotator")).startswith(_TOOL):
                lines += [line for line in str(one.get("comment")).splitlines() if not line.startswith(_REPLACED)]
            else:
                others.append(one)
        lines += [f"{PREFIX}{name}={printable(value, len(value))}" for name, value in marks]
        ours = {"annotator": self._tool, "annotationDate": self._now, "annotationType": "OTHER"}
        holder["annotations"] = [*others, ours | {"comment": "\n".join(dict.fromkeys(lines))}]

    def _fill(self, package: dict[str, Any], part: Part) -> None:
        """Our conclusion replaces the document's. All else that it says stays."""
        if (concluded := self._references.concluded(part)) != NO_ASSERTION or "licenseConcluded" not in package:
            package["licenseConcluded"] = concluded
        if package.get("licenseDeclared", NO_ASSERTION) == NO_ASSERTION:
            package["licenseDeclared"] = self._references.expression(part.declared, part)
        if package.get("copyrightText", NO_ASSERTION) == NO_ASSERTION:
            package["copyrightText"] = part.copyright or NO_ASSERTION
        if package.get("homepage", NO_ASSERTION) == NO_ASSERTION and (homepage := address(part.credit.homepage)):
            package["homepage"] = homepage
        if repository := address(part.credit.repository):
            package.setdefault("sourceInfo", f"The package names the repository {repository}")
        entry = part.entry
        if isinstance(entry, CheckedPackage) and str(package.get("licenseComments", _COMMENT)).startswith(_COMMENT):
            package["licenseComments"] = f"{_COMMENT}{_CLASSES[entry.classification]}. {entry.reasoning}"

    def _package(self, part: Part, id: str) -> dict[str, Any]:
        entry = part.entry
        package: dict[str, Any] = {"SPDXID": id, "name": entry.name}
        package |= {"downloadLocation": NO_ASSERTION, "filesAnalyzed": False}
        if isinstance(entry, CheckedPackage):
            purl = {"referenceCategory": "PACKAGE-MANAGER", "referenceType": "purl", "referenceLocator": entry.purl}
            package |= {"versionInfo": entry.version or NO_ASSERTION, "externalRefs": [purl]}
        else:
            package["comment"] = f"It is unresolved: {entry.problem}"
        if part.hashes:
            package["checksums"] = [
                {"algorithm": one.algorithm.replace("SHA-", "SHA"), "checksumValue": one.value} for one in part.hashes
            ]
            if of := part.hashes[0].of:
                package["comment"] = f"The checksum is of {of}."
        self._fill(package, part)
        self._annotate(package, [*part.marks, *([] if part.ships else [("scope", "development")])])
        return package

    def _relationships(self, ids: dict[Part, str]) -> Iterator[dict[str, str]]:
        yield _relationship(_DOCUMENT, "DESCRIBES", _PRODUCT)
        for part, id in ids.items():
            if part.is_top and part.ships:
                yield _relationship(_PRODUCT, "DEPENDS_ON", id)
            elif part.is_top:
                yield _relationship(id, "DEV_DEPENDENCY_OF", _PRODUCT)
            yield from (_relationship(id, "DEPENDS_ON", ids[one]) for one in part.needs or ())

    def new(self) -> dict[str, Any]:
        ids = {
            part: f"SPDXRef-{number}-{re.sub(r'[^A-Za-z0-9.]+', '-', part.entry.name).strip('-')}"
            for number, part in enumerate(self._bill.parts, 1)
        }
        name = self._bill.name
        unknown = dict.fromkeys(
            ("downloadLocation", "licenseConcluded", "licenseDeclared", "copyrightText"), NO_ASSERTION
        )
        product = {"SPDXID": _PRODUCT, "name": name, "filesAnalyzed": False} | unknown
        self._document |= {"spdxVersion": "", "dataLicense": "CC0-1.0", "SPDXID": _DOCUMENT, "name": name}
        self._document |= {"documentNamespace": "", "creationInfo": {}}
        if not self._bill.is_complete:
            self._document["comment"] = "It is incomplete. Its annotations and its unresolved packages say why."
        self._document["packages"] = [product, *(self._package(part, id) for part, id in ids.items())]
        self._document["relationships"] = list(self._relationships(ids))
        return self._finished()

    def filled_in(self) -> dict[str, Any]:
        for package in self._document["packages"]:
            keys = map(key_of, SpdxPackage.model_validate(package).dependencies())
            found = dict.fromkeys(self._bill.by_key.get(key) for key in keys if isinstance(key, str))
            parts = [part for part in found if part]
            if len(found) == len(parts) == 1:
                self._fill(package, parts[0])
            if parts:
                self._annotate(package, (mark for part in parts for mark in part.marks if mark[0] in FILLED_MARKS))
            for reference in objects(package.get("externalRefs")):  # Version 2.2 spelt these with an underscore.
                if isinstance(category := reference.get("referenceCategory"), str):
                    reference["referenceCategory"] = category.replace("_", "-")
        return self._finished()

    def _finished(self) -> dict[str, Any]:
        """SPDX asks for a new namespace for each revision of a document."""
        document, report = self._document, self._bill.report
        info = document["creationInfo"] if isinstance(document.get("creationInfo"), dict) else {}
        creators = info["creators"] if isinstance(info.get("creators"), list) else []
        said = [
            line for line in str(info.get("comment", "")).splitlines() if not line.startswith("Made by licensestream")
        ]
        if earlier := document.get("documentNamespace"):
            said.append(f"It revises {earlier}, created {info.get('created', 'earlier')}.")
        document["creationInfo"] = info | {
            "created": self._now,
            "creators": [*(one for one in creators if not str(one).startswith(_TOOL)), self._tool],
            "comment": "\n".join([*said, report.made_with.sentence]),
        }
        document |= {"spdxVersion": "SPDX-2.3", "documentNamespace": uuid.uuid4().urn}
        if references := [*objects(document.get("hasExtractedLicensingInfos")), *self._references.added]:
            document["hasExtractedLicensingInfos"] = references
        self._annotate(document, self._bill.marks(losses(report, "spdx")))
        return document


def spdx(report: Report) -> dict[str, Any]:
    if own := to_fill_in(report, "spdx-json"):
        return _Writer(report, json.loads(own.text)).filled_in()
    return _Writer(report, {}).new()
