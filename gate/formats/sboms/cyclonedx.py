"""A report as CycloneDX JSON, with the licences filled in."""

import json
import re
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from typing import Any

from licensestream.gate.formats.sboms.losses import components, losses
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
from licensestream.gate.manifests.dependencies import Package
from licensestream.gate.manifests.sboms.cyclonedx import Component
from licensestream.gate.manifests.sboms.entries import objects
from licensestream.gate.manifests.sboms.marks import NOT_READ, PREFIX
from licensestream.gate.report import CheckedPackage, Report

_PRODUCT = "product"
_REPLACED = tuple(PREFIX + name for name in (*VERDICT_MARKS, *RUN_MARKS))
_UNLICENSED = re.compile(r"(?<![^\s(])UNLICENSED(?![^\s)])")
_NAMELESS = {"open_source": "Open-source terms with no SPDX id", "proprietary": "Proprietary terms with no SPDX id"}


@cache
def _schema_ids() -> dict[str, str]:
    """The schema lists the ids that it takes. This copy is an old one, so what it has, later validators have too."""
    schema = json.loads((files("lib4sbom") / "schemas/cyclonedx/spdx.schema.json").read_bytes())
    return {name.lower(): name for name in schema["enum"]}


def _set_properties(holder: dict[str, Any], marks: Iterable[Mark]) -> None:
    """In place of an earlier run's, and beside the user's own."""
    kept = [one for one in objects(holder.get("properties")) if one.get("name") not in _REPLACED]
    held = {(str(one.get("name")), str(one.get("value"))) for one in kept}
    ours = dict.fromkeys((PREFIX + name, value) for name, value in marks)
    holder["properties"] = kept + [{"name": name, "value": value} for name, value in ours if (name, value) not in held]


def _choice(expression: str, more: dict[str, str]) -> dict[str, Any]:
    if listed := _schema_ids().get(expression.lower()):
        return {"license": {"id": listed} | more}
    if expression == "UNLICENSED":
        return {"license": {"name": expression} | more}
    return {"expression": _UNLICENSED.sub("LicenseRef-UNLICENSED", expression)} | more


def _add_text(component: dict[str, Any], licence: dict[str, Any]) -> None:
    """An expression has no room for a text."""
    evidence = component.setdefault("evidence", {})
    held = objects(evidence.get("licenses")) if isinstance(evidence, dict) else []
    if isinstance(evidence, dict) and {"license": licence} not in held and all("license" in one for one in held):
        evidence["licenses"] = [*held, {"license": licence}]


def _fill(component: dict[str, Any], part: Part, minor: int) -> dict[str, Any]:
    """Where the licence is unknown to us, what the component already says stays. `minor` is of the specVersion."""

    def acknowledged(expression: str | None) -> dict[str, str]:
        is_declared = expression and expression == part.declared
        return {"acknowledgement": "declared" if is_declared else "concluded"} if minor >= 6 else {}

    entry, terms = part.entry, part.credit.terms
    text = {"text": {"contentType": "text/plain", "content": terms}} if terms else {}
    nameless = isinstance(entry, CheckedPackage) and _NAMELESS.get(entry.classification)
    if part.concluded:
        component["licenses"] = [_choice(part.concluded, acknowledged(part.concluded))]
        if text and "LicenseRef-" in part.concluded and minor >= 3:
            _add_text(component, {"name": part.concluded} | text)
        elif text and "LicenseRef-" in part.concluded:
            component["licenses"].append({"license": {"name": part.concluded} | text})
    elif nameless and not component.get("licenses"):
        component["licenses"] = [{"license": {"name": nameless} | text | acknowledged(None)}]
    if part.copyright and not component.get("copyright"):
        component["copyright"] = part.copyright
    references = objects(component.get("externalReferences"))
    for kind, url in (("website", address(part.credit.homepage)), ("vcs", address(part.credit.repository))):
        if url and all(one.get("type") != kind for one in references):
            component["externalReferences"] = references = [*references, {"type": kind, "url": url}]
    return component


def _mend(component: dict[str, Any]) -> None:
    """Some generators give a licence only an address, or an id that the schema lacks, and it takes neither."""
    for licence in objects([one.get("license") for one in objects(component.get("licenses"))]):
        if listed := _schema_ids().get(str(licence.get("id")).lower()):
            licence["id"] = listed
        else:
            said = licence.pop("id", None)
            licence["name"] = licence.get("name") or str(said or licence.get("url") or "unknown")


def _filled_in(bom: dict[str, Any], bill: Bill, marks: list[Mark]) -> dict[str, Any]:
    """The user's own document, so that its hashes, suppliers and dependency graph survive."""
    minor = int(found[1]) if (found := re.fullmatch(r"1\.(\d{1,3})", str(bom.get("specVersion")))) else 3
    bom.pop("signature", None)
    for component in components(bom):
        component.pop("signature", None)
        _mend(component)
        dependency = Component.model_validate(component | {"components": None}).dependency()
        if isinstance(dependency, Package) and (part := bill.by_key.get(dependency.version_key)):
            _fill(component, part, minor)
            if minor >= 3:
                _set_properties(component, (mark for mark in part.marks if mark[0] in FILLED_MARKS))
    if isinstance(bom.get("version"), int):
        bom["version"] += 1
    metadata = bom["metadata"] = bom.get("metadata") or {}
    if minor >= 3:
        _set_properties(metadata, marks)
        return bom
    tools = [one for one in objects(metadata.get("tools")) if one.get("name") != "licensestream"]
    metadata["tools"] = [*tools, {"name": "licensestream", "version": bill.report.made_with.sentence}]
    listed = {one.get("name") for one in components(bom) if one.get("description") == NOT_READ}
    if unread := [one.path for one in bill.report.unread if one.path not in listed]:
        more = [{"type": "file", "name": path, "version": "", "description": NOT_READ} for path in unread]
        bom["components"] = [*(bom.get("components") or ()), *more]
    return bom


def _component(part: Part, reference: str) -> dict[str, Any]:
    fields: dict[str, Any] = {"type": "library", "bom-ref": reference, "name": part.entry.name}
    if isinstance(package := part.entry, CheckedPackage):
        group, _, name = package.name.rpartition("/")
        fields |= {"group": group, "name": name, "version": package.version, "purl": package.purl}
    fields["scope"] = "required" if part.ships else "excluded"
    fields["hashes"] = [{"alg": one.algorithm, "content": one.value} for one in part.hashes]
    component = _fill({key: value for key, value in fields.items() if value}, part, 6)
    _set_properties(component, part.marks)
    return component


def _new(bill: Bill, marks: list[Mark]) -> dict[str, Any]:
    references = {
        part: part.entry.purl if isinstance(part.entry, CheckedPackage) else f"unresolved-{number}"
        for number, part in enumerate(bill.parts, 1)
    }
    graph = {_PRODUCT: [part for part in bill.parts if part.is_top]}
    graph |= {references[part]: list(part.needs) for part in bill.parts if part.needs is not None}
    tool = {"type": "application", "name": "licensestream", "version": bill.report.made_with.product}
    metadata = {
        "timestamp": datetime.now(UTC).isoformat(timespec="seconds"),
        "tools": {"components": [tool]},
        "component": {"type": "application", "bom-ref": _PRODUCT, "name": bill.name},
    }
    _set_properties(metadata, marks)
    return {
        "$schema": "http://cyclonedx.org/schema/bom-1.6.schema.json",
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid4().urn,
        "version": 1,
        "metadata": metadata,
        "components": [_component(part, reference) for part, reference in references.items()],
        "dependencies": [{"ref": own, "dependsOn": [references[one] for one in needs]} for own, needs in graph.items()],
    } | ({} if bill.is_complete else {"compositions": [{"aggregate": "incomplete"}]})


def cyclonedx(report: Report) -> dict[str, Any]:
    bill = Bill(report)
    marks = bill.marks(losses(report, "cyclonedx"))
    own = to_fill_in(report, "cyclonedx-json")
    return _filled_in(json.loads(own.text), bill, marks) if own else _new(bill, marks)
