"""Software bills of materials: CycloneDX in JSON and XML, and SPDX 2 in JSON."""

from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree.ElementTree import Element

from pydantic import Field

from licensestream.gate.manifests.manifest import Contents, Dependency, Format, component, left_out
from licensestream.gate.manifests.syntax import children
from licensestream.schema.record import Model

_NOT_PACKAGES = ("file", "operating-system", "device", "cryptographic-asset")
_OWN_PURLS = ("pkg:swid/", "pkg:github/", "pkg:generic/", "pkg:oci/", "pkg:docker/")


class Component(Model):
    """The part of a CycloneDX component that identifies it."""

    type: str | None = None
    name: str | None = None
    version: str | None = None
    purl: str | None = None
    reference: str | None = Field(None, alias="bom-ref")
    components: "tuple[Component, ...] | None" = None

    @classmethod
    def from_xml(cls, element: Element) -> "Component":
        texts = {name: child.text for name in ("name", "version", "purl") for child in children(element, name)}
        return cls.model_validate({**element.attrib, **texts, "components": _xml_components(element)})

    def dependency(self) -> Dependency | None:
        """None for what is no package, such as a file."""
        purl = self.purl or (self.reference if (self.reference or "").startswith("pkg:") else None)
        if not purl and (self.type or "").strip().lower() in _NOT_PACKAGES:
            return None
        return component(purl, self.name, self.version)


class _Metadata(Model):
    component: Component | None = None


class _Bom(Model):
    metadata: _Metadata | None = None
    components: tuple[Component, ...] | None = None


def _xml_components(parent: Element) -> tuple[Component, ...]:
    groups = children(parent, "components")
    return tuple(Component.from_xml(child) for group in groups for child in children(group, "component"))


def _flatten(components: Iterable[Component] | None) -> Iterator[Component]:
    for entry in components or ():
        yield entry
        yield from _flatten(entry.components)


def _read_bom(bom: _Bom, format: Format) -> Contents:
    found = [(entry.name or "", entry.dependency()) for entry in _flatten(bom.components)]
    product = bom.metadata and bom.metadata.component
    parts = _flatten(product.components if product else None)
    notes = left_out("being no packages", (name for name, dependency in found if dependency is None))
    notes += left_out("being the product's own parts", (part.name or "" for part in parts))
    return Contents(format, [dependency for _, dependency in found if dependency], notes=notes)


def read_cyclonedx_json(document: dict[str, Any]) -> Contents:
    return _read_bom(_Bom.model_validate(document), "cyclonedx-json")


def read_cyclonedx_xml(root: Element) -> Contents:
    products = (product for metadata in children(root, "metadata") for product in children(metadata, "component"))
    metadata = _Metadata(component=next(map(Component.from_xml, products), None))
    return _read_bom(_Bom(metadata=metadata, components=_xml_components(root)), "cyclonedx-xml")


class _Reference(Model):
    referenceLocator: str = ""


class _SpdxPackage(Model):
    SPDXID: str = ""
    name: str | None = None
    versionInfo: str | None = None
    externalRefs: tuple[_Reference, ...] | None = None


class _Relationship(Model):
    relationshipType: str = ""
    relatedSpdxElement: str = ""


class _SpdxDocument(Model):
    packages: tuple[_SpdxPackage, ...]
    documentDescribes: tuple[str, ...] | None = None
    relationships: tuple[_Relationship, ...] | None = None


def read_spdx(document: dict[str, Any]) -> Contents:
    spdx = _SpdxDocument.model_validate(document)
    described = {link.relatedSpdxElement for link in spdx.relationships or () if link.relationshipType == "DESCRIBES"}
    described.update(spdx.documentDescribes or ())
    found: list[Dependency] = []
    own = []
    for package in spdx.packages:
        locators = (reference.referenceLocator.strip() for reference in package.externalRefs or ())
        purls = [locator for locator in locators if locator.lower().startswith("pkg:")]
        # Some tools describe every package, so being described does not make a registry's package the product.
        if described == {package.SPDXID} and all(purl.startswith(_OWN_PURLS) for purl in purls):
            own.append(package.name or package.SPDXID)
        else:
            found += [component(purl, package.name, package.versionInfo) for purl in purls or [""]]
    return Contents("spdx-json", found, notes=left_out("being the product itself", own))
