"""Recognises a manifest by its content, unless it has the usual name of one of npm, Python or Maven."""

import re
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from licensestream.gate.manifests import names, unread
from licensestream.gate.manifests.dependencies import printable, unresolved_file
from licensestream.gate.manifests.graph import Node
from licensestream.gate.manifests.locking import mark_recorded, standing_alone
from licensestream.gate.manifests.manifest import FOLDERS, Contents, Format, Given, Manifest, Note, ecosystem_of_format
from licensestream.gate.manifests.msbuild import programs, solutions
from licensestream.gate.manifests.msbuild.documents import steps_of
from licensestream.gate.manifests.msbuild.files import Files
from licensestream.gate.manifests.msbuild.projects import read_project, unsettled
from licensestream.gate.manifests.nuget import paket, tools
from licensestream.gate.manifests.sboms import tag_value
from licensestream.registries.syntax import children, decode, parse_json, parse_loose_json, parse_xml, tag
from licensestream.schema.errors import Refused
from licensestream.schema.identity.ecosystems import NPM, PYPI
from licensestream.schema.record import explain

_FORMATS = (
    "a project or lock file of NuGet, npm, Python, Maven or Gradle, the output of `dotnet list package --format json` "
    "or `mvn dependency:tree`, CycloneDX, or SPDX in JSON or tag-value"
)
_OTHER_SPDX = "it is in {}, in which SPDX is not read; convert it to JSON or tag-value"
_SPDX_YAML = re.compile(r"^[\"']?spdxVersion[\"']?:", re.MULTILINE)
_MAY_BE_EMPTY = ("requirements", "constraints", "yarn.lock", "pyproject.toml", "setup.py", "setup.cfg", "build.gradle")
"""Unless the user names one, which then is more likely the output of a command that failed."""
_MAY_HAVE_COMMENTS = re.compile(r'"(isRoot|msbuild-sdks|commands|solution)"\s*:')
_POM = re.compile(
    r"\A(?:\s++|<[?](?:[^>]++)>|<!--(?:[^-]++|-(?!->))*+-->)*+<project[\s>](?=.*<modelVersion>)", re.DOTALL
)
_NAMES_OLD_LIST = re.compile(r"""include\s*=\s*["']packages\.config["']""", re.IGNORECASE)


class NotAManifest(Refused):
    """The file is well-formed, but of another kind. A search of a folder passes over it."""


def _read_document(document: dict[str, Any], path: Path | None, files: Files | None) -> Contents | Format | None:
    from licensestream.gate.manifests.nuget import assets, listing, locks
    from licensestream.gate.manifests.sboms import cyclonedx, spdx, spdx3

    if "bomFormat" in document or {"specVersion", "components"} <= document.keys():
        return cyclonedx.read_cyclonedx_json(document)
    if "spdxVersion" in document or {"SPDXID", "packages"} <= document.keys():
        return spdx.read_spdx(document)
    if spdx3.is_spdx3(document):
        return spdx.read_spdx(spdx3.as_json(document), "spdx3-json")
    if "runtimeTarget" in document or {"targets", "libraries"} <= document.keys():
        return assets.read_libraries(document)
    if "parameters" in document and document.keys() & {"projects", "problems"}:
        return listing.read_listing(document)
    if "msbuild-sdks" in document:
        return tools.read_global(document)
    if isinstance(document.get("solution"), dict):
        return solutions.read_filter(document, path, files)
    if other := names.by_document(document):
        return other
    version = re.fullmatch(r"(\d+)(\.0)?", str(document.get("version")).strip())
    if isinstance(document.get("tools"), dict) and (version or "isRoot" in document):
        return tools.read_tools(document)
    if version and ("dependencies" in document or locks.lock_sections(document)):
        return locks.read_lock(document)
    return None


def _read_json(text: str, path: Path | None, files: Files | None) -> Contents | Format | None:
    try:
        document = parse_json(text)
    except ValueError:
        if not _MAY_HAVE_COMMENTS.search(text):
            raise
        document = parse_loose_json(text)
    return _read_document(document, path, files) if isinstance(document, dict) else None


def _read_xml(text: str, path: Path | None, files: Files | None) -> Contents | Format | None:
    from licensestream.gate.manifests.nuget import locks
    from licensestream.gate.manifests.sboms import cyclonedx

    if _POM.search(text):  # Maven is laxer about XML than MSBuild is.
        return "pom.xml"
    root = parse_xml(text)
    if tag(root) == "bom":
        return cyclonedx.read_cyclonedx_xml(root)
    if root.tag.endswith("}RDF") or children(root, "spdxversion"):
        raise ValueError(_OTHER_SPDX.format("RDF or XML"))
    if tag(root) == "packages":
        return locks.read_packages_config(root)
    if tag(root) == "solution":
        return solutions.read_slnx(root, path, files)
    if tag(root) == "project":
        return read_project(steps_of(root), path, files)
    return None


def _read_text(name: str, text: str, path: Path | None, files: Files | None) -> Contents | Format | None:
    """Where the content has nothing to know it by, the name tells."""
    if solutions.HEADER.lower() in text[:500].lower():
        return solutions.read_sln(text, path, files)
    if name.endswith("paket.references"):
        return paket.read_references(text)
    if not text:
        return None
    if tag_value.is_tag_value(text):
        from licensestream.gate.manifests.sboms import spdx

        return spdx.read_spdx(tag_value.as_json(text), "spdx-tag-value")
    if _SPDX_YAML.search(text):
        raise ValueError(_OTHER_SPDX.format("YAML"))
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
    return None if unread.kind_of(PurePath(name)) else names.by_text(text)


def _read(name: str, text: str, path: Path | None, files: Files | None) -> Contents | Format | None:
    start = text.lstrip()
    if start.startswith("{"):
        return names.by_text(start) or _read_json(text, path, files)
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


def _read_as(format: Format, given: Given) -> Contents | None:
    """Each ecosystem's readers are loaded when it is met, since a check of another should not wait for them."""
    if (ecosystem := ecosystem_of_format(format)) == NPM:
        from licensestream.gate.manifests.npm.read import read
    elif ecosystem == PYPI:
        from licensestream.gate.manifests.pypi.read import read
    else:
        from licensestream.gate.manifests.maven.read import read
    return read(format, given._replace(text=given.text.replace("\r\n", "\n").replace("\r", "\n")))


def _without_a_folder(contents: Contents, text: str) -> Contents:
    """What settling would have done, for a file that stands alone."""
    entries, transitive = list(contents.entries), contents.transitive
    if contents.project:
        entries += unsettled(contents.project)
        if contents.project.uses_paket:
            entries.append(unresolved_file("paket.lock", "the project takes its packages from Paket; check that file"))
        if _NAMES_OLD_LIST.search(text):
            entries.append(unresolved_file("packages.config", "the project lists its packages there; check that file"))
    if contents.lock:
        mark_recorded(contents.lock)
    if contents.declared and (asked := standing_alone(contents.declared.asks, contents.declared.doubts)):
        entries, transitive = [*entries, *asked], False
    return replace(contents, entries=entries, transitive=transitive)


def read_manifest(
    filename: str, content: bytes, *, path: Path | None = None, files: Files | None = None, format: Format | None = None
) -> Manifest:
    """`filename` is only a label. The disk is touched only if `path` says where a project's imports lie.

    With a path, what a project asks for is left in `project` or `declared`, to be held against its lock file.
    `format` is for a file that a search has found, or that another has led to.
    """
    filename = printable(filename)
    try:
        text = decode(content)
        found = format or names.by_name(path or PurePath(filename)) or _read(filename, text, path, files)
        if isinstance(found, str) and not text.strip() and format not in (*_MAY_BE_EMPTY, *FOLDERS):
            raise ValueError("it is empty; generate it again")
        given = Given(filename, text, path, files or Files())
        contents = _read_as(found, given) if isinstance(found, str) else found
    except ValueError as error:
        raise Refused(f"Cannot read {filename}: {printable(explain(error))}.") from None
    if contents is None:
        kind = unread.kind_of(Path(filename))
        what = f"is not a manifest of a kind that is read, but one of {kind}" if kind else "is not a manifest"
        raise NotAManifest(f"{filename} {what}. Give a folder, {_FORMATS}.")
    contents = contents if path else _without_a_folder(contents, text)
    return Manifest(
        path=filename,
        format=contents.format,
        nodes=[entry if isinstance(entry, Node) else Node(entry) for entry in contents.entries],
        transitive=contents.transitive,
        notes=tuple(Note(printable(text), tuple(map(printable, named))) for text, named in contents.notes),
        file=path,
        held_text=None if path else text,
        project=contents.project,
        restored_for=contents.restored_for,
        package_folders=contents.package_folders,
        sources=contents.sources,
        for_tests=contents.for_tests,
        declared=contents.declared,
        lock=contents.lock,
        leads_to=contents.leads_to,
        includes=contents.includes,
        unread=contents.unread,
        unrestored=contents.unrestored,
    )
