"""CycloneDX, in JSON and XML."""

from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree.ElementTree import Element

from pydantic import Field

from licensestream.gate.manifests.dependencies import Dependency, component, printable
from licensestream.gate.manifests.graph import Node, hashes_of
from licensestream.gate.manifests.manifest import Contents, Format, left_out
from licensestream.gate.manifests.sboms.entries import OWN_PURLS, Objects, Text, is_manifest, link
from licensestream.gate.manifests.sboms.marks import NOT_READ, Listing, Marks, is_unrestored, marks_in, recalled
from licensestream.registries.syntax import attribute, children
from licensestream.schema.record import Model

_NOT_PACKAGES = ("file", "operating-system", "device", "cryptographic-asset")


def _marks(properties: Iterable[dict[str, Any]]) -> dict[str, list[str]]:
    return marks_in((one.get("name"), one.get("value")) for one in properties)


def _xml_pairs(parent: Element, group: str, key: str, text: str) -> list[dict[str, Any]]:
    return [{key: attribute(one, key), text: one.text} for held in children(parent, group) for one in held]


class Component(Model):
    """The part of a CycloneDX component that identifies it."""

    type: str | None = None
    name: str | None = None
    version: str | None = None
    purl: str | None = None
    scope: str | None = None
    reference: str | None = Field(None, alias="bom-ref")
    components: "tuple[Component, ...] | None" = None
    description: Text = None
    copyright: Text = None
    hashes: Objects = ()
    properties: Objects = ()

    @classmethod
    def from_xml(cls, element: Element) -> "Component":
        names = ("name", "version", "purl", "scope", "description", "copyright")
        texts = {name: child.text for name in names for child in children(element, name)}
        lists = {
            "components": _xml_components(element),
            "hashes": _xml_pairs(element, "hashes", "alg", "content"),
            "properties": _xml_pairs(element, "properties", "name", "value"),
        }
        return cls.model_validate({**element.attrib, **texts, **lists})

    @property
    def marks(self) -> Marks:
        return _marks(self.properties)

    @property
    def locator(self) -> str | None:
        return self.purl or (self.reference if (self.reference or "").startswith("pkg:") else None)

    def dependency(self) -> Dependency | None:
        """None for what is no package, such as a file."""
        kind = (self.type or "").strip().lower()
        if not self.locator and (earlier := recalled(self.name, self.marks)):
            return None if is_unrestored(self.marks) else earlier
        if not self.locator and (
            kind in _NOT_PACKAGES or (kind == "application" and is_manifest(self.name, self.version))
        ):
            return None
        return component(self.locator, self.name, self.version)


class _Metadata(Model):
    component: Component | None = None
    properties: Objects = ()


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


def _read_bom(bom: _Bom, format: Format) -> Contents:
    product = bom.metadata and bom.metadata.component
    parts = list(_flatten(product.components if product else None))
    # What is nested in the product is its own only if no registry's purl names it, and it is no library.
    own = {
        id(part): part.name or ""
        for part in parts
        if (part.locator or "").startswith(OWN_PURLS)
        or (not part.locator and (part.type or "").strip().lower() not in ("library", "framework"))
    }
    listing, others, by_reference = Listing(), [], {}
    marks = _marks(bom.metadata.properties if bom.metadata else ())
    for entry in (*_flatten(bom.components), *parts):
        node = Node(None if id(entry) in own else entry.dependency(), printable(entry.name or ""))
        node.scope = "development" if (entry.scope or "").strip().lower() == "excluded" else "runtime"
        hashes = (one for said in entry.hashes for one in hashes_of(said.get("alg"), said.get("content")))
        listing.add(node, entry.marks, hashes, entry.copyright)
        if not node.dependency and entry.description == NOT_READ:
            marks.setdefault("unread", []).append(node.label)
        elif not (node.dependency or id(entry) in own or is_unrestored(entry.marks)):
            others.append(node.label)
        by_reference[entry.reference] = node
    links = ((one.ref, child) for one in bom.dependencies or () if one.ref for child in one.dependsOn or ())
    link(by_reference, links, [product and product.reference])
    notes = left_out("being no packages", others) + left_out("being the product's own parts", own.values())
    return listing.contents(format, marks, notes)


def read_cyclonedx_json(document: dict[str, Any]) -> Contents:
    return _read_bom(_Bom.model_validate(document), "cyclonedx-json")


def read_cyclonedx_xml(root: Element) -> Contents:
    products = (product for metadata in children(root, "metadata") for product in children(metadata, "component"))
    links = tuple(
        _Link(ref=attribute(one, "ref"), dependsOn=tuple(attribute(child, "ref") for child in one))
        for group in children(root, "dependencies")
        for one in group.iter()
    )
    said = [one for held in children(root, "metadata") for one in _xml_pairs(held, "properties", "name", "value")]
    metadata = _Metadata(component=next(map(Component.from_xml, products), None), properties=said)
    return _read_bom(_Bom(metadata=metadata, components=_xml_components(root), dependencies=links), "cyclonedx-xml")
