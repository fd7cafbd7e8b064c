"""What a Python environment holds."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from licensestream.gate.manifests.dependencies import unresolved, unresolved_file
from licensestream.gate.manifests.disk import Disk
from licensestream.gate.manifests.graph import Node
from licensestream.gate.manifests.manifest import Contents, Note, own_projects
from licensestream.gate.manifests.pypi.documents import table
from licensestream.gate.manifests.pypi.requests import ask_of, exact, from_place
from licensestream.registries.pypi.statements import fields_of
from licensestream.registries.syntax import content_of, decode, parse_json
from licensestream.schema.identity.ecosystems import PYPI

_SITES = ("lib*/*/site-packages", "lib*/*/dist-packages", "lib/site-packages")
_METADATA = {".dist-info": "METADATA", ".egg-info": "PKG-INFO", ".egg": "EGG-INFO/PKG-INFO"}


def _records(folder: Path, disk: Disk) -> Iterator[Path]:
    sites = (
        site for pattern in _SITES for one in (pattern, pattern.title()[0] + pattern[1:]) for site in folder.glob(one)
    )
    for site in dict.fromkeys(map(disk.real, (folder, *sorted(sites)))):
        names = (name for names in disk.listing(site).values() for name in names)
        yield from (site / name for name in names if name.endswith((*_METADATA, ".egg-link")))


def _origin(record: Path) -> str:
    """Where an installer took it from, if not from an index."""
    if not (file := record / "direct_url.json").is_file():
        return ""
    document = table(parse_json(decode(content_of(file))))
    return f"{document.get('url')}#{table(document, 'vcs_info').get('commit_id', '')}".rstrip("#")


def _folder_at(url: str) -> Path:
    from urllib.request import url2pathname  # It brings an HTTP client and TLS.

    return Path(url2pathname(urlsplit(url).path))


def read_folder(folder: Path, disk: Disk) -> Contents:
    needs: dict[Node, list[str]] = {}
    own, notes = [], []
    for record in _records(folder, disk):
        try:
            if record.suffix == ".egg-link":
                where = (decode(content_of(record)).splitlines() or [""])[0]
                name, version, origin, required = record.stem, "", f"file:{where}", []
            else:
                file = record / _METADATA[record.suffix] if record.is_dir() else record
                fields = fields_of(decode(content_of(file)))
                name, version = (str(fields.get(key, "")).strip() for key in ("Name", "Version"))
                origin, required = (
                    _origin(record),
                    [ask_of(str(one)).name for one in fields.get_all("Requires-Dist", [])],
                )
        except (OSError, ValueError):
            name = ""
        if not name:
            needs[Node(unresolved(record.name, "", "its metadata cannot be read; install it again", PYPI))] = []
        elif origin.startswith("file:") and _folder_at(origin) in disk.real(folder).parents:
            own.append(name)
        else:
            needs[Node(from_place(name, origin) if origin else exact(name, version), installed=record)] = required
    named = {node.dependency.name: node for node in needs if node.dependency}
    for node, required in needs.items():
        node.needs = [(named[name], "") for name in required if name in named and named[name] is not node]
    settings = decode(content_of(file)).lower() if (file := folder / "pyvenv.cfg").is_file() else ""
    if "include-system-site-packages=true" in settings.replace(" ", ""):
        notes.append(Note("It also uses the system's packages, which are not checked."))
    if (folder / "conda-meta").is_dir():
        problem = "conda installs packages of its own, which are not read"
        needs[Node(unresolved_file(f"{folder.name}/conda-meta", problem, PYPI))] = []
    return Contents("site-packages", list(needs), notes=[*notes, *own_projects(own)])
