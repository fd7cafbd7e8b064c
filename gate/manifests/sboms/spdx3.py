"""SPDX 3 in JSON-LD, read as the plain JSON that its schema describes. No context is fetched."""

import re
from collections.abc import Iterator
from typing import Any

from licensestream.gate.manifests.sboms.entries import objects

PACKAGES = ("package", "aipackage", "datasetpackage")
_COLLECTIONS = ("spdxdocument", "sbom", "bom", "bundle")
LINKS = (
    "dependson", "hasstaticlink", "hasdynamiclink", "hasoptionaldependency", "hasprovideddependency",
    "hasprerequisite", "usestool",
)  # fmt: skip
_UNSHIPPED = ("development", "test", "build")
_PROFILE = re.compile(r"\A(?:software|ai|dataset)_")


def is_spdx3(document: dict[str, Any]) -> bool:
    return "spdx.org" in str(document.get("@context"))


def term(word: object) -> str:
    """One spelling for `software_Package`, `software:Package` and the whole address."""
    return _PROFILE.sub("", str(word).strip().rpartition("/")[2].rpartition(":")[2].removeprefix("@")).lower()


def elements(value: object) -> Iterator[dict[str, Any]]:
    """An element may stand wherever another refers to it."""
    if isinstance(value, dict):
        own = {term(key): one for key, one in value.items() if key != "@context"}
        if "type" in own:
            yield own
        value = list(own.values())
    if isinstance(value, list):
        for one in value:
            if isinstance(one, dict | list):
                yield from elements(one)


def _each(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def kinds(element: dict[str, Any]) -> set[str]:
    return set(map(term, _each(element["type"])))


def _id(value: object) -> str:
    if isinstance(value, dict):
        return next((str(one) for key, one in value.items() if term(key) in ("spdxid", "id")), "")
    return str(value)


def _package(element: dict[str, Any]) -> dict[str, Any]:
    references = objects(_each(element.get("externalidentifier")) + _each(element.get("externalref")))
    others = (one for held in references for key in ("identifier", "locator") for one in _each(held.get(key)))
    locators = dict.fromkeys(map(str, (*_each(element.get("packageurl")), *others)))
    hashes = objects(_each(element.get("verifiedusing")))
    return {
        "SPDXID": _id(element),
        "name": element.get("name"),
        "versionInfo": element.get("packageversion"),
        "copyrightText": element.get("copyrighttext"),
        "externalRefs": [{"referenceLocator": one} for one in locators],
        "checksums": [
            {"algorithm": term(one.get("algorithm")), "checksumValue": one.get("hashValue")}
            for one in hashes
            if term(one.get("type", "hash")) == "hash"
        ],
    }


def as_json(source: dict[str, Any]) -> dict[str, Any]:
    packages, described, links = [], set[str](), []
    collections, annotations = set(), []
    for element in elements(source):
        relation, targets = term(element.get("relationshiptype")), map(_id, _each(element.get("to")))
        if kinds(element).intersection(PACKAGES) or "packageurl" in element:
            packages.append(_package(element))
        elif kinds(element).intersection(_COLLECTIONS):
            collections.add(_id(element))
            described.update(map(_id, _each(element.get("rootelement"))))
        elif "annotation" in kinds(element):
            annotations.append(element)
        elif relation == "describes":
            described.update(targets)
        elif relation in LINKS:
            kind = "DEV_DEPENDENCY_OF" if term(element.get("scope")) in _UNSHIPPED else "DEPENDENCY_OF"
            parent = {"relationshipType": kind, "relatedSpdxElement": _id(element.get("from"))}
            links += [parent | {"spdxElementId": one} for one in targets]
    if not packages:
        raise ValueError("it is SPDX 3 with no software_Package; generate it again, with packages")
    document = {"packages": packages, "documentDescribes": sorted(described - collections), "relationships": links}
    by_id: dict[str, dict[str, Any]] = {one["SPDXID"]: one for one in packages}
    for one in annotations:
        holder = by_id.get(_id(one.get("subject")), document)
        holder.setdefault("annotations", []).append({"comment": one.get("statement")})
    return document
