"""Solutions, in .sln, .slnx and .slnf, which only lead to projects."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from licensestream.gate.manifests.dependencies import unresolved_file
from licensestream.gate.manifests.manifest import Contents, Project
from licensestream.gate.manifests.msbuild.files import Files
from licensestream.registries.syntax import attribute, tag
from licensestream.schema.record import Model

HEADER = "Microsoft Visual Studio Solution File"

_ENTRY = re.compile(r'\s*Project\s*\(\s*"([^"]*)"\s*\)\s*=\s*"[^"]*"\s*,\s*"([^"]*)"', re.IGNORECASE)
_FOLDER_TYPE = "2150e333-8fdc-42a3-9474-1a3956d46de8"


class _Filtered(Model):
    path: str
    projects: tuple[str, ...]


def _solution(written: Iterable[str], path: Path | None, files: Files | None, within: str = ".") -> Contents:
    if not (path and files):
        raise ValueError("it is a solution, which only names its projects; give their folder, or a lock file")
    projects, missing = files.find(path.parent, ".nuget/packages.config"), []
    for name in written:
        # A web site has no project file.
        found = files.find(path.parent, f"{within}/{name}") or files.find(path.parent, f"{name}/packages.config")
        projects += found
        if not found:
            missing.append(unresolved_file(name, "the solution lists it, and there is no such project file"))
    return Contents("solution", missing, project=Project(projects=projects))


def read_sln(text: str, path: Path | None, files: Files | None) -> Contents:
    written = []
    for line in text.splitlines():
        if entry := _ENTRY.match(line):
            written += [] if _FOLDER_TYPE in entry[1].lower() else [entry[2]]
        elif re.match(r"\s*(Project\s*\(|<{7} )", line, re.IGNORECASE):
            raise ValueError(f"the line {line.strip()[:60]!r} is damaged")
    return _solution(written, path, files)


def read_slnx(root: Element, path: Path | None, files: Files | None) -> Contents:
    return _solution((attribute(one, "path") for one in root.iter() if tag(one) == "project"), path, files)


def read_filter(document: dict[str, Any], path: Path | None, files: Files | None) -> Contents:
    filtered = _Filtered.model_validate(document["solution"])
    return _solution(filtered.projects, path, files, filtered.path.replace("\\", "/").rpartition("/")[0] or ".")
