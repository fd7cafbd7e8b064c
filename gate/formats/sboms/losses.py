"""What an SBOM that was read holds, and the one that is written does not."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from xml.etree.ElementTree import Element

from licensestream.gate.formats.sboms.parts import to_fill_in
from licensestream.gate.manifests.dependencies import printable
from licensestream.gate.manifests.graph import hashes_of
from licensestream.gate.manifests.manifest import Format
from licensestream.gate.manifests.sboms import spdx3, tag_value
from licensestream.gate.manifests.sboms.entries import objects
from licensestream.gate.manifests.sboms.marks import PREFIX
from licensestream.gate.report import Report
from licensestream.registries.syntax import children, parse_xml, tag

_FILLED_IN: dict[str, Format] = {"cyclonedx": "cyclonedx-json", "spdx": "spdx-json"}
_CARRIED = {
    "cyclonedx": {"$schema", "bomFormat", "specVersion", "version", "components", "dependencies", "metadata"},
    "component": {"bom-ref", "group", "name", "version", "purl", "scope", "hashes", "copyright", "components"},
    "spdx": {"spdxVersion", "SPDXID", "dataLicense", "packages", "relationships", "documentDescribes"},
    "package": {"SPDXID", "name", "versionInfo", "externalRefs", "checksums", "copyrightText", "filesAnalyzed"},
    "tag": {"SPDXVersion", "SPDXID", "DataLicense", "PackageName", "PackageVersion", "PackageCopyrightText"},
    "element": {"type", "spdxid", "id", "name", "packageversion", "packageurl", "copyrighttext", "verifiedusing"},
}
_SAY_NOTHING: tuple[object, ...] = (None, "", "NOASSERTION", [], {})


def components(bom: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """At any depth, in the product too."""
    product = (bom.get("metadata") or {}).get("component") or {}
    waiting = [*objects(bom.get("components")), *objects(product.get("components"))]
    while waiting:
        yield (component := waiting.pop())
        waiting += objects(component.get("components"))


def _fields(holder: dict[str, Any], kind: str, prefix: str = "") -> Iterator[str]:
    for key, value in holder.items():
        is_ours = key in ("properties", "annotations") and all(PREFIX in str(one) for one in objects(value))
        if key not in _CARRIED.get(kind, ()) and value not in _SAY_NOTHING and not is_ours:
            yield prefix + key


def _of_reference(locator: str) -> Iterator[str]:
    if not locator.lower().startswith("pkg:"):
        yield "references other than purls"
    elif "?" in locator or "#" in locator:
        yield "qualifiers and subpaths of purls"


def _of_hash(algorithm: object, value: object) -> list[str]:
    return [] if hashes_of(algorithm, value) else [f"hashes that are malformed or {algorithm}"]


def _of_relationship(kind: str) -> list[str]:
    return [] if kind in ("DESCRIBES", "DEPENDS_ON", "DEPENDENCY_OF") else [f"the relationship type {kind}"]


def _of_cyclonedx(bom: dict[str, Any]) -> Iterator[str]:
    yield from _fields(bom, "cyclonedx")
    yield from _fields(bom.get("metadata") or {}, "metadata", "metadata.")
    for one in components(bom):
        yield from _fields({} if one.get("type") == "library" else {"type": one.get("type")}, "", "components.")
        yield from _fields(one | {"type": None}, "component", "components.")
        yield from _of_reference(str(one["purl"])) if one.get("purl") else ()
        yield from ["the scope optional"] * (one.get("scope") == "optional")
        yield from ["the nesting of components"] * bool(one.get("components"))
        for said in objects(one.get("hashes")):
            yield from _of_hash(said.get("alg"), said.get("content"))


def _as_json(element: Element) -> dict[str, Any]:
    """Only as far as it takes to name the fields."""
    found: dict[str, Any] = dict(element.attrib)
    for child in element:
        name = child.tag.rpartition("}")[2]
        if name in ("metadata", "component"):
            found[name] = _as_json(child)
        elif name == "components":
            found[name] = list(map(_as_json, children(child, "component")))
        elif tag(child) in ("hashes", "properties"):
            found[name] = [one.attrib | {"content": one.text} for one in child]
        else:
            found[name] = (child.text or "").strip() or len(child) or child.attrib
    return found


def _of_spdx(document: dict[str, Any]) -> Iterator[str]:
    yield from _fields(document, "spdx")
    for package in objects(document.get("packages")):
        yield from _fields(package, "package", "packages.")
        for one in objects(package.get("externalRefs")):
            yield from _of_reference(str(one.get("referenceLocator")))
        for one in objects(package.get("checksums")):
            yield from _of_hash(one.get("algorithm"), one.get("checksumValue"))
    for one in objects(document.get("relationships")):
        yield from _of_relationship(str(one.get("relationshipType")))


def _of_tag_value(text: str) -> Iterator[str]:
    for name, value in tag_value.tags(text):
        words = [*value.split(), "", ""]
        if name == "ExternalRef":
            yield from _of_reference(words[2])
        elif name == "Relationship":
            yield from _of_relationship(words[1])
        elif name == "PackageChecksum":
            yield from _of_hash(*value.partition(":")[::2])
        else:
            yield from _fields({name: value}, "tag")


def _of_spdx3(document: dict[str, Any]) -> Iterator[str]:
    for element in spdx3.elements(document):
        kinds, relation = spdx3.kinds(element), element.get("relationshiptype")
        if kinds.intersection(spdx3.PACKAGES):
            yield from _fields(element, "element", "packages.")
            yield from _of_reference(str(element["packageurl"])) if element.get("packageurl") else ()
        elif relation:
            yield from [f"the relationship type {relation}"] * (spdx3.term(relation) not in ("dependson", "describes"))
        elif kinds == {"hash"}:
            yield from _of_hash(spdx3.term(element.get("algorithm")), element.get("hashvalue"))
        else:
            yield f"elements of type {element['type']}"


_LOSSES: dict[Format, Callable[[str], Iterable[str]]] = {
    "cyclonedx-json": lambda text: _of_cyclonedx(json.loads(text)),
    "cyclonedx-xml": lambda text: _of_cyclonedx(_as_json(parse_xml(text.lstrip()))),
    "spdx-json": lambda text: _of_spdx(json.loads(text)),
    "spdx-tag-value": _of_tag_value,
    "spdx3-json": lambda text: _of_spdx3(json.loads(text)),
}


def losses(report: Report, format: str) -> list[str]:
    if own := to_fill_in(report, _FILLED_IN[format]):
        bom = json.loads(own.text) if format == "cyclonedx" else {}
        is_signed = any("signature" in one for one in (bom, *components(bom)))
        return [f"{own.path}: its signatures are dropped, since the document changes. Sign it again."] * is_signed
    lines = []
    for manifest in report.manifests:
        if manifest.format in _LOSSES and not manifest.is_recalled:
            counts = Counter(printable(name, 100) for name in _LOSSES[manifest.format](manifest.text))
            fields = [name if count == 1 else f"{name} ({count:,})" for name, count in sorted(counts.items())]
            fields += [
                f"entries {text.removeprefix('Not checked, ')} ({len(names):,})"
                for text, names in manifest.notes
                if names
            ]
            lines += [f"{manifest.path}: the new SBOM drops its {', '.join(fields)}."] if fields else []
    return lines
