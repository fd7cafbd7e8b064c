"""Recognises a manifest by its content, whatever its name."""

import re
from pathlib import Path

from licensestream.gate.manifests import restored, sbom
from licensestream.gate.manifests.manifest import Contents, Manifest, Package, Unresolved, printable
from licensestream.gate.manifests.msbuild import read_project
from licensestream.gate.manifests.syntax import decode, parse_json, parse_xml, tag
from licensestream.schema.errors import Refused
from licensestream.schema.record import explain

_FORMATS = (
    "packages.lock.json, project.assets.json, packages.config, a project or props file, .deps.json, "
    "the output of `dotnet list package --format json`, CycloneDX or SPDX 2 JSON"
)


class NotAManifest(Refused):
    """The file is well-formed, but of another kind. A search of a folder passes over it."""


def _read_json(text: str) -> Contents | None:
    document = parse_json(text)
    if "bomFormat" in document or {"specVersion", "components"} <= document.keys():
        return sbom.read_cyclonedx_json(document)
    if "spdxVersion" in document or {"SPDXID", "packages"} <= document.keys():
        return sbom.read_spdx(document)
    if "@graph" in document and "spdx.org" in str(document.get("@context")):
        raise ValueError("it is SPDX 3, which is not supported; export SPDX 2 or CycloneDX")
    if "runtimeTarget" in document or {"targets", "libraries"} <= document.keys():
        return restored.read_libraries(document)
    if "parameters" in document and document.keys() & {"projects", "problems"}:
        return restored.read_listing(document)
    # npm's files have `dependencies` too, but their version has three parts.
    if "dependencies" in document and re.fullmatch(r"\d+(\.0)?", str(document.get("version")).strip()):
        return restored.read_lock(document)
    return None


def _read_xml(text: str, path: Path | None) -> Contents | None:
    root = parse_xml(text)
    if tag(root) == "bom":
        return sbom.read_cyclonedx_xml(root)
    if tag(root) == "packages":
        return restored.read_packages_config(root)
    if tag(root) == "project" and not any(tag(child) == "modelversion" for child in root):  # Not Maven's pom.xml.
        return read_project(root, path)
    return None


def _read(text: str, path: Path | None) -> Contents | None:
    if not (start := text.lstrip()):
        raise ValueError("it is empty; generate it again")
    if start[0] == "{":
        return _read_json(text)
    if start[0] == "<":
        return _read_xml(start, path)
    if start.startswith("Microsoft Visual Studio Solution"):
        raise ValueError("it is a solution; give its folder")
    raise ValueError(
        f"it is neither a JSON object nor XML, since it begins with {start[:40].splitlines()[0]!r}; "
        f"remove any comment, code fence or log line above the content, or give {_FORMATS}"
    )


def read_manifest(filename: str, content: bytes, *, path: Path | None = None) -> Manifest:
    """`filename` is only a label. The disk is touched only if `path` says where a project's imports lie."""
    filename = printable(filename)
    try:
        text = decode(content)
        contents = _read(text, path)
    except ValueError as error:
        raise Refused(f"Cannot read {filename}: {printable(explain(error))}.") from None
    if contents is None:
        raise NotAManifest(f"{filename} is not a manifest. Give a folder, {_FORMATS}.")
    found = list(contents.dependencies)
    return Manifest(
        path=filename,
        format=contents.format,
        packages=tuple({entry.version_key: entry for entry in found if isinstance(entry, Package)}.values()),
        unresolved=tuple(dict.fromkeys(entry for entry in found if isinstance(entry, Unresolved))),
        transitive=contents.transitive,
        notes=tuple(map(printable, contents.notes)),
        text=text,
    )
