"""The reader for each of npm's formats."""

from collections.abc import Callable
from dataclasses import replace

from licensestream.gate.manifests.manifest import Contents, Format, Given
from licensestream.gate.manifests.npm import bun, installed, locks, pnpm, projects, yarn

_READERS: dict[Format, Callable[[Given], Contents | None]] = {
    "package-lock.json": locks.read_lock,
    "yarn.lock": yarn.read_lock,
    "pnpm-lock.yaml": pnpm.read_lock,
    "bun.lock": bun.read_lock,
    "package.json": projects.read_project,
}


def read(format: Format, given: Given) -> Contents | None:
    if format == "node_modules":
        assert given.path
        return installed.read_folder(given.path, given.disk, read)
    contents = _READERS[format](given)
    if contents and contents.lock and given.path and (project := given.disk.file(given.path.parent, "package.json")):
        return replace(contents, leads_to=[(project, None)])
    return contents
