"""Software bills of materials: CycloneDX in JSON and XML, and SPDX 2 in JSON."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PureWindowsPath
from typing import Any
from xml.etree.ElementTree import Element

from pydantic import Field

from licensestream.gate.manifests import names, unread
from licensestream.gate.manifests.dependencies import Dependency, component, printable
from licensestream.gate.manifests.graph import Node
from licensestream.gate.manifests.manifest import Contents, Format, left_out
from licensestream.registries.syntax import attribute, children
from licensestream.schema.record import Model

_NOT_PACKAGES = ("file", "operating-system", "device", "cryptographic-asset")
_OWN_PURLS = ("pkg:swid/", "pkg:github/", "pkg:generic/", "pkg:oci/", "pkg:docker/")
_NUGET_MANIFEST = re.compile(r"packages(\..+)?\.(lock\.json|config|props)|directory\.packages\.props|.+\.deps\.json")


def _is_manifest(name: str | None, version: str | None) -> bool:
    """Trivy lists each file that it read as an application, above the packages that it found there."""
    file = PureWindowsPath((name or "")[-255:])
    return not version and bool(
        _NUGET_MANIFEST.fullmatch(file.name.lower()) or names.by_name(file) or unread.kind_of(file)
    )


class Component(Model):
    """The part of a CycloneDX component that identifies it."""

    type: str | None = None
    name: str | None = None
    version: str | None = None
    purl: str | None = None
    scope: str | None = None
    reference: str | None = Field(None, alias="bom-ref")
    components: "tuple[Component, ...] | None" = None

    @classmethod
    def from_xml(cls, element: Element) -> "Component":
        names = ("name", "version", "purl", "scope")
        texts = {name: child.text for name in names for child in children(element, name)}
        return cls.model_validate({**element.attrib, **texts, "components": _xml_components(element)})

    @property
    def locator(self) -> str | None:
        return self.purl or (self.reference if (self.reference or "").startswith("pkg:") else None)

    def dependency(self) -> Dependency | None:
        """None for what is no package, such as a file."""
        kind = (self.type or "").strip().lower()
        if not self.locator and (
            kind in _NOT_PACKAGES or (kind == "application" and _is_manifest(self.name, self.version))
        ):
            return None
        return component(self.locator, self.name, self.version)


class _Metadata(Model):
    component: Component | None = None


class _Link(Model):
    ref: str | None = None
    dependsOn: tuple[str, ...] | None = None


class _Bom(Model):
    metadata: _Metadata | None = None
    components: tuple[Component, ...] | None = None
    dependencies: tuple[_Link, ...] | None = None


def _xml_components(parent: Element) -> tuple[Component, ...]:
    groups = children(parent, "components")
    return tuple(Component.from_xml(child) for group in groups for child in children(group, "component"))


def _flatten(components: Iterable[Component] | None) -> Iterator[Component]:
    for entry in components or ():
        yield entry
        yield from _flatten(entry.components)


def _link(
    nodes: Mapping[str | None, Node], links: Iterable[tuple[str | None, str]], products: Iterable[object]
) -> None:
    """An SBOM's graph is often partial, so it gives paths, and never makes a package a development one."""
    roots, linked = set(products) - {None}, False
    for parent, child in links:
        if child in nodes and (parent in roots or (parent in nodes and not nodes[parent].dependency)):
            nodes[child].direct = linked = True
        elif child in nodes and parent in nodes:
            nodes[parent].needs.append((nodes[child], ""))
    for needed in (one for node in nodes.values() for one, _ in node.needs) if linked else ():
        needed.direct = needed.direct or False


def _read_bom(bom: _Bom, format: Format) -> Contents:
    product = bom.metadata and bom.metadata.component
    parts = list(_flatten(product.components if product else None))
    # What is nested in the product is its own only if no registry's purl names it, and it is no library.
    own = {
        id(part): part.name or ""
        for part in parts
        if (part.locator or "").startswith(_OWN_PURLS)
        or (not part.locator and (part.type or "").strip().lower() not in ("library", "framework"))
    }
    nodes, by_reference = [], {}
    for entry in (*_flatten(bom.components), *parts):
        node = Node(None if id(entry) in own else entry.dependency(), printable(entry.name or ""))
        node.scope = "development" if (entry.scope or "").strip().lower() == "excluded" else "runtime"
        nodes.append(node)
        by_reference[entry.reference] = node
    links = ((link.ref, child) for link in bom.dependencies or () if link.ref for child in link.dependsOn or ())
    _link(by_reference, links, [product and product.reference])
    own_names = set(own.values())
    others = (node.label for node in nodes if not node.dependency and node.label not in own_names)
    notes = left_out("being no packages", others) + left_out("being the product's own parts", own.values())
    return Contents(format, [node for node in nodes if node.dependency], notes=notes)


def read_cyclonedx_json(document: dict[str, Any]) -> Contents:
    return _read_bom(_Bom.model_validate(document), "cyclonedx-json")


def read_cyclonedx_xml(root: Element) -> Contents:
    products = (product for metadata in children(root, "metadata") for product in children(metadata, "component"))
    links = tuple(
        _Link(ref=attribute(one, "ref"), dependsOn=tuple(attribute(child, "ref") for child in one))
        for group in children(root, "dependencies")
        for one in group.iter()
    )
    metadata = _Metadata(component=next(map(Component.from_xml, products), None))
    return _read_bom(_Bom(metadata=metadata, components=_xml_components(root), dependencies=links), "cyclonedx-xml")


class _Reference(Model):
    referenceLocator: str = ""


class _SpdxPackage(Model):
    SPDXID: str = ""
    name: str | None = None
    versionInfo: str | None = None
    externalRefs: tuple[_Reference, ...] | None = None


class _Relationship(Model):
    spdxElementId: str = ""
    relationshipType: str = ""
    relatedSpdxElement: str = ""


class _SpdxDocument(Model):
    packages: tuple[_SpdxPackage, ...]
    documentDescribes: tuple[str, ...] | None = None
    relationships: tuple[_Relationship, ...] | None = None


def _spdx_links(spdx: _SpdxDocument) -> Iterator[tuple[str, str, bool]]:
    """Each parent and child, and whether the parent ships the child."""
    for link in spdx.relationships or ():
        kind = link.relationshipType.upper()
        if kind in ("DEPENDS_ON", "STATIC_LINK", "DYNAMIC_LINK"):
            yield link.spdxElementId, link.relatedSpdxElement, True
        elif kind.endswith(("DEPENDENCY_OF", "_TOOL_OF")):
            yield link.relatedSpdxElement, link.spdxElementId, not kind.startswith(("DEV_", "TEST_", "BUILD_"))


def read_spdx(document: dict[str, Any]) -> Contents:
    spdx = _SpdxDocument.model_validate(document)
    described = {link.relatedSpdxElement for link in spdx.relationships or () if link.relationshipType == "DESCRIBES"}
    described.update(spdx.documentDescribes or ())
    links = list(_spdx_links(spdx))
    unshipped = {child for _, child, ships in links if not ships} - {child for _, child, ships in links if ships}
    nodes: list[Node] = []
    by_id: dict[str | None, Node] = {}
    own, files = {}, {}
    for package in spdx.packages:
        locators = (reference.referenceLocator.strip() for reference in package.externalRefs or ())
        purls = [locator for locator in locators if locator.lower().startswith("pkg:")]
        # Some tools describe every package, so being described does not make a registry's package the product.
        if described == {package.SPDXID} and all(purl.startswith(_OWN_PURLS) for purl in purls):
            own[package.SPDXID] = package.name or package.SPDXID
        elif not purls and _is_manifest(package.name, package.versionInfo):
            files[package.SPDXID] = package.name or ""
        else:
            for purl in purls or [""]:
                node = by_id[package.SPDXID] = Node(component(purl, package.name, package.versionInfo))
                node.scope = "development" if package.SPDXID in unshipped else "runtime"
                nodes.append(node)
    _link(by_id, (link[:2] for link in links), own | files)
    notes = left_out("being the product itself", own.values()) + left_out("being no packages", files.values())
    return Contents("spdx-json", nodes, notes=notes)
