"""Walks a folder for the files that may be manifests."""

import os
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator
from pathlib import Path, PurePath
from typing import Literal

from licensestream.gate.manifests import names, unread
from licensestream.gate.manifests.disk import Disk
from licensestream.gate.manifests.manifest import Format
from licensestream.gate.manifests.msbuild import programs
from licensestream.gate.manifests.nuget import tools
from licensestream.gate.manifests.sboms.tag_value import is_tag_value
from licensestream.registries.syntax import MAX_BYTES, content_of, decode
from licensestream.schema.errors import Refused

SKIPPED_FOLDERS = (".git", ".vs", "node_modules")
MAX_FOLDERS = 1_000_000

Find = Literal["manifest", "perhaps", "broken link", "link above"]

SBOM_NAME = re.compile(r".+\.spdx3?\.json(ld)?|(s?bom|.+\.cdx)\.(json|xml)", re.IGNORECASE)
_USUAL_NAME = re.compile(
    r"packages(\..+)?\.(lock\.json|config)|project\.assets\.json|directory\.packages\.props|.+\.(cs|fs|vb|vcx|sql)proj"
    rf"|.+\.slnx?|dotnet-tools\.json|(.+\.)?paket\.(lock|dependencies|references)|.+\.deps\.json|{SBOM_NAME.pattern}",
    re.IGNORECASE,
)
_SIGN = re.compile(
    r'"(bomFormat|spdxVersion|topLevelPackages|contentHash|runtimeTarget|projectFileDependencyGroups)"\s*:'
    r'|xmlns(:\w+)?="http://cyclonedx\.org/schema/bom/|"https?://spdx\.org/rdf/3'
)
_TAG_VALUE_NAME = re.compile(r".+\.(spdx3?|tv|tag)|.*(bom|spdx).*\.txt", re.IGNORECASE)
_PROJECT = re.compile(r"<Project[\s>]", re.IGNORECASE)
_SITES = ("site-packages", "dist-packages")
_SCRIPTS = (".csx", ".fsx", ".cake", ".dib")


def may_matter(file: PurePath) -> bool:
    """Whether a check could read a file of this name, or import it. Of C# files, it reads only single-file programs."""
    endings = (
        "proj",
        "projitems",
        ".json",
        ".jsonld",
        ".xml",
        ".props",
        ".targets",
        ".config",
        ".user",
        ".slnf",
        ".rsp",
        *_SCRIPTS,
        ".txt",
        ".in",
        "pnpm-workspace.yaml",
    )
    is_named = _USUAL_NAME.fullmatch(file.name) or names.by_name(file) or names.may_be_maven_output(file.name)
    return bool(is_named or _TAG_VALUE_NAME.fullmatch(file.name)) or file.name.lower().endswith(endings)


def _has_sign(file: Path) -> bool:
    """For a file whose name does not say that it is a manifest."""
    suffix = file.suffix.lower()
    if names.may_be_maven_output(file.name):
        return names.is_maven_output_file(file)
    if not (suffix in (".json", ".jsonld", ".xml", ".cs", *_SCRIPTS) or suffix.endswith("proj")) or not file.is_file():
        return False
    text = decode(content_of(file)[:MAX_BYTES]).lstrip()
    if suffix == ".cs":
        return "#:" in text and any(programs.directives(text))
    if suffix in _SCRIPTS:
        return any(tools.script_packages(text))
    return text.startswith(("{", "<")) and bool((_PROJECT if suffix.endswith("proj") else _SIGN).search(text))


def is_spdx(file: Path) -> bool:
    """A file of such a name that lists no packages, or is in another syntax, is left unread."""
    if not (_TAG_VALUE_NAME.fullmatch(file.name) and file.is_file()):
        return False
    text = decode(content_of(file)[:MAX_BYTES]).lstrip()
    return bool(_SIGN.search(text)) if text.startswith("{") else is_tag_value(text) and "PackageName" in text


def holds_project(folder: Path, listed: Collection[str]) -> bool:
    """A project may have made its own folder an environment, and is still searched."""
    return ".git" in listed or any(_USUAL_NAME.fullmatch(name) or names.by_name(folder / name) for name in listed)


def installed_format(folder: Path, listed: Collection[str]) -> Format | None:
    """For a folder of installed packages, given the names in it."""
    if folder.name == "node_modules":
        return "node_modules"
    is_environment = ("pyvenv.cfg" in listed or "conda-meta" in listed) and not holds_project(folder, listed)
    return "site-packages" if is_environment or folder.name in _SITES else None


def _is_package(folder: Path, listed: Collection[str]) -> bool:
    """What lies inside a package belongs to that, and not to the user's projects. A jar keeps a copy of its POM."""
    is_nuget = ".nupkg.metadata" in listed or (f"{folder.name}.nupkg" in listed and "lib" in listed)
    return is_nuget or folder.parts[-2:] == ("META-INF", "maven")


def search(root: Path, disk: Disk, excluded: Callable[[Path, bool], bool]) -> Iterator[tuple[Path, Find | str]]:
    """Each file with what it is, or with the kind of an unread manifest. Links come last, so real paths name things."""
    waiting, seen = deque([root]), set()
    while waiting:
        if (real := disk.real(folder := waiting.popleft())) in seen:
            continue
        if real != disk.real(root) and disk.real(root).is_relative_to(real):
            yield folder, "link above"
            continue
        seen.add(real)
        if len(seen) > MAX_FOLDERS:
            raise Refused(f"{root} has more than {MAX_FOLDERS:,} folders. Leave some out with --exclude.")
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        listed = [entry.name for entry in entries]
        if folder != root and _is_package(folder, listed):
            continue
        if folder != root and installed_format(folder, listed):
            if not excluded(mark := folder / "pyvenv.cfg" if "pyvenv.cfg" in listed else folder, False):
                yield mark, "pypi"
            continue
        inner: list[Path] = []
        for entry in entries:
            path = folder / entry.name
            is_folder = os.path.isdir(path) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
            if is_folder:
                if entry.name not in SKIPPED_FOLDERS and not excluded(path, True):
                    (waiting if entry.is_symlink() else inner).append(path)
            elif (kind := _kind(path, entry)) and not excluded(path, False):
                yield path, kind
        waiting.extendleft(reversed(inner))


def _kind(path: Path, entry: os.DirEntry[str]) -> Find | str | None:
    if entry.is_symlink() and not os.path.exists(path):  # noqa: PTH110
        could_be_folder = not path.suffix or path.suffix[1].isupper()
        is_named = _USUAL_NAME.fullmatch(path.name) or names.by_name(path)
        is_manifest = is_named or path.suffix.lower().endswith(("proj", ".props", ".targets"))
        skipped = path.name in SKIPPED_FOLDERS
        return "broken link" if (could_be_folder or is_manifest) and not skipped else unread.kind_of(path)
    if _USUAL_NAME.fullmatch(path.name) or names.by_name(path):
        return "manifest" if entry.is_file() else None
    if is_spdx(path):
        return "manifest"
    return unread.kind_of(path) or ("perhaps" if _has_sign(path) else "nuget" if _is_unread_nuget(path) else None)


def _is_unread_nuget(file: Path) -> bool:
    """A .nuspec with dependencies, or the project.json that came before PackageReference."""
    sign = "<dependency" if file.suffix.lower() == ".nuspec" else '"frameworks"' * (file.name.lower() == "project.json")
    return bool(sign) and file.is_file() and sign in decode(content_of(file)[:MAX_BYTES])
