"""SPDX 2 in JSON, whose shape the other forms of SPDX are given first."""

from collections.abc import Iterable, Iterator
from typing import Any

from licensestream.gate.manifests.dependencies import Dependency, component
from licensestream.gate.manifests.graph import Node, hashes_of
from licensestream.gate.manifests.manifest import Contents, Format, left_out
from licensestream.gate.manifests.sboms.entries import OWN_PURLS, Objects, Text, is_manifest, link
from licensestream.gate.manifests.sboms.marks import Listing, Marks, is_unrestored, marks_in, recalled
from licensestream.schema.record import Model


def _marks(annotations: Iterable[dict[str, Any]]) -> Marks:
    lines = (line for one in annotations for line in str(one.get("comment")).splitlines())
    return marks_in(line.partition("=")[::2] for line in lines)


class _Reference(Model):
    referenceLocator: str = ""


class SpdxPackage(Model):
    SPDXID: str = ""
    name: str | None = None
    versionInfo: str | None = None
    externalRefs: tuple[_Reference, ...] | None = None
    copyrightText: Text = None
    checksums: Objects = ()
    annotations: Objects = ()

    @property
    def purls(self) -> list[str]:
        locators = (reference.referenceLocator.strip() for reference in self.externalRefs or ())
        return [locator for locator in locators if locator.lower().startswith("pkg:")]

    def dependencies(self) -> list[Dependency]:
        return [component(purl, self.name, self.versionInfo) for purl in self.purls or [""]]


class _Relationship(Model):
    spdxElementId: str = ""
    relationshipType: str = ""
    relatedSpdxElement: str = ""


class _SpdxDocument(Model):
    packages: tuple[SpdxPackage, ...]
    documentDescribes: tuple[str, ...] | None = None
    relationships: tuple[_Relationship, ...] | None = None
    annotations: Objects = ()


def _spdx_links(spdx: _SpdxDocument) -> Iterator[tuple[str, str, bool]]:
    """Each parent and child, and whether the parent ships the child."""
    for one in spdx.relationships or ():
        kind = one.relationshipType.upper()
        if kind in ("DEPENDS_ON", "STATIC_LINK", "DYNAMIC_LINK"):
            yield one.spdxElementId, one.relatedSpdxElement, True
        elif kind.endswith(("DEPENDENCY_OF", "_TOOL_OF")):
            yield one.relatedSpdxElement, one.spdxElementId, not kind.startswith(("DEV_", "TEST_", "BUILD_"))


def read_spdx(document: dict[str, Any], format: Format = "spdx-json") -> Contents:
    spdx = _SpdxDocument.model_validate(document)
    described = {one.relatedSpdxElement for one in spdx.relationships or () if one.relationshipType == "DESCRIBES"}
    described.update(spdx.documentDescribes or ())
    links = list(_spdx_links(spdx))
    unshipped = {child for _, child, ships in links if not ships} - {child for _, child, ships in links if ships}
    listing = Listing()
    by_id: dict[str | None, Node] = {}
    own, files = {}, {}
    for package in spdx.packages:
        purls, marks = package.purls, _marks(package.annotations)
        earlier = None if purls else recalled(package.name, marks)
        # Some tools describe every package, so being described does not make a registry's package the product.
        if described == {package.SPDXID} and all(purl.startswith(OWN_PURLS) for purl in purls):
            own[package.SPDXID] = package.name or package.SPDXID
        elif not (purls or earlier) and is_manifest(package.name, package.versionInfo):
            files[package.SPDXID] = package.name or ""
        elif not (earlier and is_unrestored(marks)):
            hashes = [
                one for said in package.checksums for one in hashes_of(said.get("algorithm"), said.get("checksumValue"))
            ]
            for dependency in [earlier] if earlier else package.dependencies():
                node = by_id[package.SPDXID] = Node(dependency)
                if package.SPDXID in unshipped or "development" in marks.get("scope", ()):
                    node.scope = "development"
                listing.add(node, marks, hashes, package.copyrightText)
    link(by_id, (one[:2] for one in links), own | files)
    notes = left_out("being the product itself", own.values()) + left_out("being no packages", files.values())
    return listing.contents(format, _marks(spdx.annotations), notes)
