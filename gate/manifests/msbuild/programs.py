"""Single-file C# programs, whose `#:` directives stand for a project."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from licensestream.gate.manifests.manifest import Contents
from licensestream.gate.manifests.msbuild.documents import steps_of
from licensestream.gate.manifests.msbuild.files import Files
from licensestream.gate.manifests.msbuild.projects import read_project
from licensestream.registries.syntax import content_of, decode

# The compiler takes directives only before the first token.
_BEFORE_CODE = re.compile(r"\s++|//[^\r\n]*+|/\*.*?\*/|#:[ \t]*+(\w++)([^\r\n]*+)|#[^\r\n]*+", re.DOTALL)


def directives(text: str) -> Iterator[tuple[str, str]]:
    place = 0
    while found := _BEFORE_CODE.match(text, place):
        place = found.end()
        if found[1]:
            yield found[1].lower(), found[2].strip()


def read_program(text: str, path: Path | None, files: Files | None) -> Contents:
    root = Element("Project")
    properties, items = SubElement(root, "PropertyGroup"), SubElement(root, "ItemGroup")
    for kind, value in directives(text):
        name, _, rest = re.sub(r"\s*[@=]\s*|\s+", "\n", value.replace('"', ""), count=1).partition("\n")
        if kind == "package":
            SubElement(items, "PackageReference", Include=name or "(no name)", Version=rest)
        elif kind == "sdk":
            SubElement(root, "Sdk", Name=name, Version=rest)
        elif kind == "property":
            SubElement(properties, name).text = rest
        elif kind == "include" and files and path and (included := files.find(path.parent, value.strip('"'))):
            for file in (one for one in included if any(directives(decode(content_of(one))))):
                SubElement(items, "ProjectReference", Include=file.as_posix())
        elif kind in ("project", "ref", "include"):
            written = value.strip('"')
            is_file = re.search(r"(proj|\.cs)$", written, re.IGNORECASE)
            found = files and path and not is_file and files.find(path.parent, f"{written}/*.*proj")
            SubElement(items, "ProjectReference", Include=f"{written}/*.*proj" if found else written)
    contents = read_project(steps_of(root), path, files)
    assert contents.project
    # Its restore lies in a temporary folder, and the files beside it are another project's.
    return replace(contents, format="program", project=replace(contents.project, results=(), uses_sdk=True))
