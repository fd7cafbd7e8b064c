"""A report as CycloneDX JSON, with the licences filled in."""

import json
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from licensestream.gate.manifests.dependencies import Package
from licensestream.gate.manifests.sbom import Component
from licensestream.gate.report import CheckedPackage, Report
from licensestream.licensing.policy.decisions import spdx

_PREFIX = "licensestream:"


def _set_properties(holder: dict[str, Any], facts: Iterable[tuple[str, str]]) -> None:
    """In place of ours from an earlier run, and beside the user's own."""
    held = holder.get("properties")
    others = [one for one in held if _PREFIX not in str(one)] if isinstance(held, list) else []
    holder["properties"] = others + [{"name": _PREFIX + name, "value": value} for name, value in facts]


def _fill(component: dict[str, Any], package: CheckedPackage, with_properties: bool = True) -> dict[str, Any]:
    """Where the licence is unknown to us, what the component already says stays."""
    if package.license:
        listed = spdx().licenses.get(package.license.lower())
        component["licenses"] = [{"license": {"id": listed.id}} if listed else {"expression": package.license}]
    if with_properties:
        facts = {
            "classification": package.classification,
            "outcome": package.outcome,
            "reasoning": package.reasoning,
            "flags": " ".join(package.flags),
        }
        _set_properties(component, ((name, value) for name, value in facts.items() if value))
    return component


def _filled_in(bom: dict[str, Any], report: Report) -> dict[str, Any]:
    """The user's own document, so that its hashes, suppliers and dependency graph survive."""
    packages = {Package(*one.wanted).version_key: one for one in report.packages}
    product = (bom.get("metadata") or {}).get("component") or {}
    waiting = [*(bom.get("components") or ()), *(product.get("components") or ())]
    while waiting:
        component = waiting.pop()
        waiting += component.get("components") or ()
        dependency = Component.model_validate(component | {"components": None}).dependency()
        if isinstance(dependency, Package) and dependency.version_key in packages:
            _fill(component, packages[dependency.version_key], with_properties=bom.get("specVersion") != "1.2")
    if isinstance(bom.get("version"), int):
        bom["version"] += 1
    return bom


def _component(package: CheckedPackage) -> dict[str, Any]:
    group, _, name = package.name.rpartition("/")
    fields = {"bom-ref": package.purl, "group": group, "name": name, "version": package.version, "purl": package.purl}
    fields["scope"] = "excluded" if package.scope == "development" else None
    return _fill({"type": "library"} | {key: value for key, value in fields.items() if value}, package)


def _with_unread(bom: dict[str, Any], report: Report) -> dict[str, Any]:
    if report.unread and bom.get("specVersion") == "1.2":  # It has no properties.
        files = [{"type": "file", "name": one.path, "version": "", "description": "Not read."} for one in report.unread]
        bom["components"] = [*(bom.get("components") or ()), *files]
    elif report.unread:
        metadata = bom["metadata"] = bom.get("metadata") or {}
        _set_properties(metadata, (("unread", one.path) for one in report.unread))
    return bom


def cyclonedx(report: Report) -> dict[str, Any]:
    return _with_unread(_document(report), report)


def _document(report: Report) -> dict[str, Any]:
    if [manifest.format for manifest in report.manifests] == ["cyclonedx-json"]:
        return _filled_in(json.loads(report.manifests[0].text), report)
    components = {package.purl: _component(package) for package in sorted(report.packages, key=lambda one: one.purl)}
    unresolved = [
        {
            "type": "library",
            "name": entry.name,
            "properties": [
                {"name": f"{_PREFIX}{key}", "value": getattr(entry, key)} for key in ("requested", "problem", "outcome")
            ],
        }
        for entry in report.unresolved
    ]
    tool = {"type": "application", "name": "licensestream", "version": version("licensestream")}
    complete = not (unresolved or report.unread or report.base) and all(file.transitive for file in report.files)
    return {
        "$schema": "http://cyclonedx.org/schema/bom-1.6.schema.json",
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid4().urn,
        "version": 1,
        "metadata": {"timestamp": datetime.now(UTC).isoformat(timespec="seconds"), "tools": {"components": [tool]}},
        "components": [*components.values(), *unresolved],
    } | ({} if complete else {"compositions": [{"aggregate": "incomplete"}]})
