"""The rules that hold for the entries of an SBOM in any format."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Annotated, Any

from pydantic import BeforeValidator

from licensestream.gate.manifests import names, unread
from licensestream.gate.manifests.graph import Node

OWN_PURLS = ("pkg:swid/", "pkg:github/", "pkg:generic/", "pkg:oci/", "pkg:docker/")
_NUGET_MANIFEST = re.compile(r"packages(\..+)?\.(lock\.json|config|props)|directory\.packages\.props|.+\.deps\.json")


def objects(value: object) -> list[dict[str, Any]]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []


# For the fields that identify no package. A fault in one of them does not stop a check.
Objects = Annotated[Sequence[dict[str, Any]], BeforeValidator(objects)]
Text = Annotated[str | None, BeforeValidator(lambda value: value if isinstance(value, str) else None)]


def is_manifest(name: str | None, version: str | None) -> bool:
    """Trivy lists each file that it read as an application, above the packages that it found there."""
    file = PureWindowsPath((name or "")[-255:])
    return not version and bool(
        _NUGET_MANIFEST.fullmatch(file.name.lower()) or names.by_name(file) or unread.kind_of(file)
    )


def link(nodes: Mapping[str | None, Node], links: Iterable[tuple[str | None, str]], products: Iterable[object]) -> None:
    """An SBOM's graph is often partial, so it gives paths, and never makes a package a development one."""
    roots, linked = set(products) - {None}, False
    for parent, child in links:
        if child in nodes and (parent in roots or (parent in nodes and not nodes[parent].dependency)):
            nodes[child].direct = linked = True
        elif child in nodes and parent in nodes:
            nodes[parent].needs.append((nodes[child], ""))
    for needed in (one for node in nodes.values() for one, _ in node.needs) if linked else ():
        needed.direct = needed.direct or False
