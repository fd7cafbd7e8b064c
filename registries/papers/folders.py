"""Reads the papers of a package on this machine."""

import csv
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from licensestream.licensing.classifier import Classifier
from licensestream.registries import origins
from licensestream.registries.local.installed import artifact_in, metadata_in
from licensestream.registries.maven.poms import Coordinates
from licensestream.registries.npm import statements as npm
from licensestream.registries.nuget.contents import leaf_of, nuspec_among
from licensestream.registries.papers import choosing
from licensestream.registries.papers.reading import (
    MAX_BYTES,
    MAX_FILE_BYTES,
    MAX_FILES,
    TOO_MUCH,
    adding,
    papers_of,
    taken,
)
from licensestream.registries.papers.record import Papers
from licensestream.registries.pypi import statements as pypi
from licensestream.registries.syntax import content_of, decode
from licensestream.registries.unpacking import DAMAGE, cause_of, expand, listed, read_file
from licensestream.schema.identity.ecosystems import MAVEN, NPM, NUGET, PYPI
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.leaves import Document, MissingDocument, Origin
from licensestream.schema.record import explain

_Read = Callable[[str, int], bytes]


def _walk(folder: Path, skipped: str = "") -> Iterator[str]:
    """No link to a folder is followed."""
    waiting = [""]
    while waiting:
        inner = waiting.pop()
        with os.scandir(os.path.join(folder, inner)) as entries:  # noqa: PTH118
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    waiting += [f"{inner}{entry.name}/"] * (entry.name not in (skipped, ".git"))
                elif not (entry.is_symlink() and os.path.isdir(entry)):  # noqa: PTH112 - a loop of links is no error
                    yield inner + entry.name


def _taken(chosen: Mapping[str, Origin], read: _Read) -> list[Document | MissingDocument]:
    results: list[Document | MissingDocument] = []
    size = 0
    for path, origin in sorted(chosen.items()):
        location = path.encode(errors="replace").decode()
        lacking = partial(MissingDocument, origin=origin, location=location, state="failed")
        if len(results) >= MAX_FILES or size > MAX_BYTES:
            return [*results, lacking(location="The rest", detail=TOO_MUCH)]
        try:
            size += len((document := taken(origin, location, read(path, MAX_FILE_BYTES))).content)
        except DAMAGE as error:
            results.append(lacking(detail=cause_of(error)))
            continue
        too_large = (
            len(document.content) > MAX_FILE_BYTES and f"it is larger than the limit of {MAX_FILE_BYTES >> 20} MiB"
        )
        results.append(lacking(detail=too_large) if too_large else document)
    return results


def _of_npm(folder: Path, name: str, version: str, classifier: Classifier) -> Papers:
    manifest = npm.manifest_of(read_file(folder, "package.json"))
    statement = npm.statement_of(manifest, name, version)
    chosen = choosing.of_release(statement, list(_walk(folder, choosing.BUNDLED)))
    return papers_of(statement, origins.of_npm(manifest), _taken(chosen, partial(read_file, folder)), classifier)


def _recorded(info: Path) -> list[str]:
    """What was installed beside a .dist-info."""
    with suppress(FileNotFoundError, NotADirectoryError, csv.Error):
        paths = (row[0] for row in csv.reader(decode(content_of(info / "RECORD")).splitlines()) if row)
        return [path for path in paths if not path.startswith((f"{info.name}/", "..", "/"))]
    return []


def _of_pypi(info: Path, name: str, version: str, classifier: Classifier) -> Papers:
    metadata = metadata_in(info)
    statement, inner = pypi.statement_of(metadata, name, version), set(_walk(info) if info.is_dir() else ())
    chosen = choosing.of_release(statement, inner, _recorded(info))
    results = _taken(chosen, lambda path, limit: read_file(info if path in inner else info.parent, path, limit))
    return papers_of(statement, origins.of_pypi(metadata), results, classifier)


def _of_maven(store: Path, name: str, version: str, classifier: Classifier) -> Papers:
    if not (held := artifact_in(store, Coordinates.of(name, version), with_origin=True)):
        raise ValueError("some of its files are gone")
    found, file = held
    if not file:
        return papers_of(found.statement, found.about, (), classifier)
    with zipfile.ZipFile(file) as archive:
        chosen = choosing.of_release(found.statement, archive.namelist())
        return papers_of(found.statement, found.about, _taken(chosen, partial(expand, archive)), classifier)


def _of_nuget(path: Path, name: str, version: str, classifier: Classifier) -> Papers:
    def read_from(paths: list[str], read: _Read) -> Papers:
        nuspec = read(nuspec_among(paths), MAX_FILE_BYTES)
        leaf = leaf_of(nuspec, name, version)
        return papers_of(leaf, origins.of_nuget(nuspec), _taken(choosing.of_nuget(leaf, paths), read), classifier)

    if path.is_dir():
        if not (archive := next((one for one in sorted(path.iterdir()) if one.suffix.lower() == ".nupkg"), None)):
            return read_from(sorted(_walk(path)), partial(read_file, path))
        path = archive  # A restore may leave some of its files packed.
    with zipfile.ZipFile(path) as packed:
        return read_from(packed.namelist(), partial(expand, packed))


_READERS = {NPM: _of_npm, PYPI: _of_pypi, MAVEN: _of_maven, NUGET: _of_nuget}


def installed_papers(path: Path, wanted: Wanted, classifier: Classifier) -> Papers:
    """From a package's folder or archive, its .dist-info, or Maven's local repository."""
    try:
        return _READERS[wanted.ecosystem](path, wanted.key.name, wanted.version or "0", classifier)
    except (*DAMAGE, ValueError) as error:
        cause = explain(error) if isinstance(error, ValueError) else cause_of(error)
        return Papers.lacking(f"The installed package cannot be read: {cause}.")


def supplied_papers(folder: Path) -> Papers:
    """Every file of a folder in which the user has put a package's texts."""
    paths = (one.name for one in listed(folder) if one.is_file() and not one.name.startswith("."))
    return adding(Papers(), "", _taken(dict.fromkeys(paths, "declared_file"), partial(read_file, folder)))
