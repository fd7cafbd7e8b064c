"""Reads the manifests at some paths, searching those that are folders."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from licensestream.gate.manifests.manifest import Manifest
from licensestream.gate.manifests.read import NotAManifest, read_manifest
from licensestream.gate.manifests.syntax import MAX_BYTES, decode
from licensestream.schema.errors import Refused

SKIPPED_FOLDERS = (".git", ".vs", "node_modules")

_USUAL_NAME = re.compile(
    r"packages(\..+)?\.(lock\.json|config)|project\.assets\.json|directory\.packages\.props|.+\.(cs|fs|vb|vcx|sql)proj"
    r"|.+\.(deps|spdx)\.json|(s?bom|.+\.cdx)\.(json|xml)",
    re.IGNORECASE,
)
_SIGN = re.compile(
    r'"(bomFormat|spdxVersion|topLevelPackages|contentHash|runtimeTarget|projectFileDependencyGroups)"\s*:'
    r'|xmlns(:\w+)?="http://cyclonedx\.org/schema/bom/|"https://spdx\.org/rdf/3'
)


def _content(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(MAX_BYTES + 1)


def _fail(error: OSError) -> None:
    raise error


def _search(folder: Path) -> Iterator[tuple[Path, Manifest]]:
    for parent, folders, names in os.walk(folder, onerror=_fail):
        folders[:] = sorted(name for name in folders if name not in SKIPPED_FOLDERS)
        for file in (Path(parent, name) for name in sorted(names)):
            if _USUAL_NAME.fullmatch(file.name) and file.is_file():
                yield file, read_manifest(str(file), _content(file), path=file)
            elif file.suffix.lower() in (".json", ".xml") and file.is_file():
                content = _content(file)
                head = decode(content[:MAX_BYTES])
                if head.lstrip().startswith(("{", "<")) and _SIGN.search(head):
                    with suppress(NotAManifest):
                        yield file, read_manifest(str(file), content, path=file)


def _read(path: Path) -> Iterator[tuple[Path, Manifest]]:
    if str(path) == "-":
        yield path, read_manifest("standard input", sys.stdin.buffer.read(MAX_BYTES + 1))
    elif path.is_dir():
        if not (found := list(_search(path))):
            raise Refused(f"{path} holds no manifest. Run `dotnet restore` there, or name a lock file or an SBOM.")
        yield from found
    else:
        manifest = read_manifest(str(path), _content(path), path=path)
        yield path, manifest
        if manifest.format == "msbuild" and (old := path.with_name("packages.config")).is_file():
            yield from _read(old)


def _settle(project: Manifest, restored: list[Manifest]) -> Manifest:
    """A project's ranges and transitive packages are known where its restore's result is checked with it."""
    chosen = {package.key: result.path for result in restored for package in result.packages}
    settled = [
        f"{entry.name} {entry.requested}".rstrip() + f" is checked at its version in {chosen[entry.key]}."
        for entry in project.unresolved
        if entry.key in chosen
    ]
    return replace(
        project,
        unresolved=tuple(entry for entry in project.unresolved if entry.key not in chosen),
        transitive=bool(restored),
        notes=(*project.notes, *settled),
    )


def read_paths(paths: Iterable[Path]) -> list[Manifest]:
    """Each manifest once. `-` is standard input."""
    try:
        found = {file.resolve(): manifest for path in paths for file, manifest in _read(path)}
    except OSError as error:
        raise Refused(f"Cannot read {error.filename}: {error.strerror}. Check the path.") from None
    restored: dict[Path, list[Manifest]] = {}
    for file, manifest in found.items():
        if manifest.format in ("packages.lock.json", "project.assets.json", "packages.config"):
            folder = file.parent.parent if file.parent.name == "obj" else file.parent
            restored.setdefault(folder, []).append(manifest)
    for file, manifest in found.items():
        if manifest.format == "msbuild":
            # Central versions govern every project below them.
            is_props = file.suffix.lower() == ".props"
            folders = [f for f in restored if f.is_relative_to(file.parent)] if is_props else [file.parent]
            found[file] = _settle(manifest, [result for folder in folders for result in restored.get(folder, ())])
    return list(found.values())
