"""Recognises a manifest by its content, whatever its name."""

import re
from pathlib import Path
from typing import Any

from licensestream.gate.manifests import sbom, unread
from licensestream.gate.manifests.dependencies import printable, unresolved_file
from licensestream.gate.manifests.graph import Node
from licensestream.gate.manifests.manifest import Contents, Manifest, Note
from licensestream.gate.manifests.msbuild import programs, solutions
from licensestream.gate.manifests.msbuild.documents import steps_of
from licensestream.gate.manifests.msbuild.files import Files
from licensestream.gate.manifests.msbuild.projects import read_project, unsettled
from licensestream.gate.manifests.nuget import assets, listing, locks, paket, tools
from licensestream.registries.syntax import decode, parse_json, parse_loose_json, parse_xml, tag
from licensestream.schema.errors import Refused
from licensestream.schema.record import explain

_FORMATS = (
    "a solution, a project or props file, packages.lock.json, project.assets.json, packages.config, paket.lock, "
    ".deps.json, dotnet-tools.json, the output of `dotnet list package --format json`, CycloneDX or SPDX 2 JSON"
)
_MAY_HAVE_COMMENTS = re.compile(r'"(isRoot|msbuild-sdks|commands|solution)"\s*:')
_NAMES_OLD_LIST = re.compile(r"""include\s*=\s*["']packages\.config["']""", re.IGNORECASE)


class NotAManifest(Refused):
    """The file is well-formed, but of another kind. A search of a folder passes over it."""


def _read_document(document: dict[str, Any], path: Path | None, files: Files | None) -> Contents | None:
    if "bomFormat" in document or {"specVersion", "components"} <= document.keys():
        return sbom.read_cyclonedx_json(document)
    if "spdxVersion" in document or {"SPDXID", "packages"} <= document.keys():
        return sbom.read_spdx(document)
    if "@graph" in document and "spdx.org" in str(document.get("@context")):
        raise ValueError("it is SPDX 3, which is not supported; export SPDX 2 or CycloneDX")
    if "runtimeTarget" in document or {"targets", "libraries"} <= document.keys():
        return assets.read_libraries(document)
    if "parameters" in document and document.keys() & {"projects", "problems"}:
        return listing.read_listing(document)
    if "msbuild-sdks" in document:
        return tools.read_global(document)
    if isinstance(document.get("solution"), dict):
        return solutions.read_filter(document, path, files)
    # npm's files have `dependencies` too, but their version has three parts.
    version = re.fullmatch(r"(\d+)(\.0)?", str(document.get("version")).strip())
    if isinstance(document.get("tools"), dict) and (version or "isRoot" in document):
        return tools.read_tools(document)
    if version and ("dependencies" in document or locks.lock_sections(document)):
        return locks.read_lock(document)
    return None


def _read_json(text: str, path: Path | None, files: Files | None) -> Contents | None:
    try:
        document = parse_json(text)
    except ValueError:
        if not _MAY_HAVE_COMMENTS.search(text):
            raise
        document = parse_loose_json(text)
    return _read_document(document, path, files) if isinstance(document, dict) else None


def _read_xml(text: str, path: Path | None, files: Files | None) -> Contents | None:
    root = parse_xml(text)
    if tag(root) == "bom":
        return sbom.read_cyclonedx_xml(root)
    if tag(root) == "packages":
        return locks.read_packages_config(root)
    if tag(root) == "solution":
        return solutions.read_slnx(root, path, files)
    if tag(root) == "project" and not any(tag(child) == "modelversion" for child in root):  # Not Maven's pom.xml.
        return read_project(steps_of(root), path, files)
    return None


def _read_text(name: str, text: str, path: Path | None, files: Files | None) -> Contents | None:
    """Where the content has nothing to know it by, the name tells."""
    if solutions.HEADER.lower() in text[:500].lower():
        return solutions.read_sln(text, path, files)
    if name.endswith("paket.references"):
        return paket.read_references(text)
    if not text:
        return None
    if name.endswith("paket.lock") or (paket.LOCK_START.match(text) and "remote:" in text):
        return paket.read_lock(text)
    if name.endswith("paket.dependencies") or (text.startswith("source ") and paket.DEPENDENCY_LINE.search(text)):
        return paket.read_dependencies(text)
    if any(programs.directives(text)):
        return programs.read_program(text, path, files)
    if any(tools.script_packages(text)):
        return tools.read_script(text)
    if text.startswith(("//", "/*")) and _MAY_HAVE_COMMENTS.search(text):
        return _read_json(text, path, files)
    return None


def _read(name: str, text: str, path: Path | None, files: Files | None) -> Contents | None:
    start = text.lstrip()
    if start.startswith("{"):
        return _read_json(text, path, files)
    if start.startswith("<"):
        return _read_xml(start, path, files)
    if (contents := _read_text(name.lower(), start, path, files)) or unread.kind_of(Path(name)):
        return contents
    if not start:
        raise ValueError("it is empty; generate it again")
    raise ValueError(
        f"it is neither a JSON object nor XML, since it begins with {start[:40].splitlines()[0]!r}; "
        f"remove any comment, code fence or log line above the content, or give {_FORMATS}"
    )


def read_manifest(filename: str, content: bytes, *, path: Path | None = None, files: Files | None = None) -> Manifest:
    """`filename` is only a label. The disk is touched only if `path` says where a project's imports lie.

    With a path, a project's references are left in `project`, for `settling` to hold against its restore.
    """
    filename = printable(filename)
    try:
        text = decode(content)
        contents = _read(filename, text, path, files)
    except ValueError as error:
        raise Refused(f"Cannot read {filename}: {printable(explain(error))}.") from None
    if contents is None:
        kind = unread.kind_of(Path(filename))
        what = f"is not a manifest of a kind that is read, but one of {kind}" if kind else "is not a manifest"
        raise NotAManifest(f"{filename} {what}. Give a folder, {_FORMATS}.")
    entries = list(contents.entries)
    if contents.project and not path:
        entries += unsettled(contents.project)
        if contents.project.uses_paket:
            entries.append(unresolved_file("paket.lock", "the project takes its packages from Paket; check that file"))
        if _NAMES_OLD_LIST.search(text):
            entries.append(unresolved_file("packages.config", "the project lists its packages there; check that file"))
    return Manifest(
        path=filename,
        format=contents.format,
        nodes=[entry if isinstance(entry, Node) else Node(entry) for entry in entries],
        transitive=contents.transitive,
        notes=tuple(Note(printable(text), tuple(map(printable, names))) for text, names in contents.notes),
        file=path,
        held_text=None if path else text,
        project=contents.project,
        restored_for=contents.restored_for,
        package_folders=contents.package_folders,
        sources=contents.sources,
    )
