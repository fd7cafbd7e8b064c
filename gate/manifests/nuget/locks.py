"""packages.lock.json, and the packages.config that came before it."""

from collections.abc import Mapping
from typing import Annotated, Any
from xml.etree.ElementTree import Element

from licensestream.gate.manifests.dependencies import nuget
from licensestream.gate.manifests.graph import Node
from licensestream.gate.manifests.manifest import Contents
from licensestream.gate.manifests.nuget.targets import ANY_CASE, Graph, Needs
from licensestream.registries.syntax import attribute, tag
from licensestream.schema.record import Model


class _Locked(Model):
    type: Annotated[str | None, ANY_CASE] = None
    """Whatever is not marked as a project is checked."""
    requested: str | None = None
    resolved: str | None = None
    contentHash: str | None = None
    dependencies: Needs | None = None


class _LockFile(Model):
    dependencies: dict[str, dict[str, _Locked]]


def lock_sections(document: Mapping[str, Any]) -> dict[str, Any]:
    """Version 3 gives each alias of a framework a section, which names the framework beside its dependencies."""

    def is_section(value: object) -> bool:
        return isinstance(value, dict) and isinstance(value.get("framework"), str)

    listed = document.get("dependencies", {})
    if not isinstance(listed, dict) or is_section(listed):
        listed = {"dependencies": listed}
    others = {alias: value for alias, value in document.items() if isinstance(value, dict) and alias != "dependencies"}
    sections = listed | {alias: one for alias, one in others.items() if is_section(one) or "dependencies" in one}
    return {
        alias: one.get("dependencies", {}) if is_section(one) or alias not in listed else one
        for alias, one in sections.items()
    }


def read_lock(document: dict[str, Any]) -> Contents:
    graph = Graph()
    for target, entries in _LockFile(dependencies=lock_sections(document)).dependencies.items():
        for name, entry in entries.items():
            package = None if entry.type == "project" else nuget(name, entry.resolved)
            node = graph.add(target, name, package, entry.dependencies)
            node.digest = entry.contentHash or node.digest
            if entry.type == "direct":
                node.direct, node.scope = True, "runtime"
                node.requested.update(filter(None, [entry.requested]))
    return Contents("packages.lock.json", graph.linked())


def read_packages_config(root: Element) -> Contents:
    return Contents(
        "packages.config",
        [
            Node(
                nuget(attribute(entry, "id"), attribute(entry, "version")),
                scope="development" if attribute(entry, "developmentdependency").lower() == "true" else "runtime",
            )
            for entry in root.iter()
            if tag(entry) == "package"
        ],
    )
