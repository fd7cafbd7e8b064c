"""The files through which a branch can change where packages of npm, PyPI or Maven come from."""

from pathlib import Path, PurePath

from licensestream.gate.manifests import names, unread
from licensestream.gate.manifests.disk import Disk
from licensestream.gate.manifests.manifest import ecosystem_of_format
from licensestream.registries.local import indexes, npmrc
from licensestream.registries.local.addresses import ROUTING_FILES, routing_in
from licensestream.schema.identity.ecosystems import MAVEN, NPM, PYPI, Ecosystem


def routed_by(file: PurePath) -> Ecosystem | None:
    if file.name not in ROUTING_FILES:
        return None
    return NPM if file.name in npmrc.FILES else PYPI if file.name in indexes.FILES else MAVEN


def is_rerouted(before: Path, now: Path) -> bool:
    return (routing_in(before) or None) != (routing_in(now) or None)


def _routing_in_folder(folder: Path, disk: Disk) -> list[Path]:
    return [file for one in (folder, folder / ".mvn") for file in disk.files(one, routed_by) if routing_in(file)]


def routing_files(folder: Path, root: Path, disk: Disk) -> tuple[Path, ...]:
    """Those that choose a registry for a project in this folder."""
    folders = (one for one in (folder, *folder.parents) if one.is_relative_to(root))
    return tuple(file for one in folders for file in disk.once(_routing_in_folder, one))


def ecosystem_of_file(file: PurePath) -> Ecosystem | None:
    """For a file that a build of one of the three takes versions from."""
    if format := names.by_name(file):
        return ecosystem_of_format(format)
    is_gradles = file.name == "gradle.properties" or "buildSrc" in file.parts or unread.kind_of(file) == MAVEN.name
    return MAVEN if is_gradles or names.may_be_maven_output(file.name) else None
