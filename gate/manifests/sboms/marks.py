"""What our own SBOMs say that neither format has a field for, so that a check of one misses nothing of the first."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import get_args

from licensestream.gate.manifests.dependencies import Dependency, printable, unresolved, without_secrets
from licensestream.gate.manifests.graph import Hash, Node, hashes_of
from licensestream.gate.manifests.manifest import Contents, Format, Manifest, Note
from licensestream.gate.manifests.unread import Unread
from licensestream.licensing.policy.decisions import Scope
from licensestream.schema.identity.ecosystems import ecosystem_of

PREFIX = "licensestream:"
NOT_READ = "Not read."
"""Describes an unread manifest in CycloneDX 1.2, which has no properties."""
DEFAULT_SOURCE = "default"
EARLIER = "When it was written: "
_MOST_SOURCES = 20

Marks = Mapping[str, Sequence[str]]


def marks_in(pairs: Iterable[tuple[object, object]]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, value in pairs:
        if isinstance(name, str) and name.startswith(PREFIX) and isinstance(value, str | None):
            found.setdefault(name.removeprefix(PREFIX), []).append(value or "")
    return found


def _first(marks: Marks, name: str) -> str:
    return next(iter(marks.get(name, ())), "")


def recalled(name: str | None, marks: Marks) -> Dependency | None:
    """What an entry without a purl was unresolved as. None if it is not ours."""
    if "problem" not in marks:
        return None
    ecosystem = ecosystem_of(kind) if (kind := printable(_first(marks, "ecosystem"))) else None
    entry = unresolved(name or "", _first(marks, "requested"), _first(marks, "problem"), ecosystem)
    return entry._replace(is_file="file" in marks)


def is_unrestored(marks: Marks) -> bool:
    """Whether the entry only repeats what the document says of a file, which each policy judges anew."""
    return _first(marks, "file") == "unrestored"


def _sources(marks: Marks) -> list[str]:
    said = (marks.get("private-source") or marks.get("source") or [DEFAULT_SOURCE])[:_MOST_SOURCES]
    return ["" if one == DEFAULT_SOURCE else printable(without_secrets(one)) for one in said]


class Listing:
    """Collects an SBOM's entries with their marks."""

    def __init__(self) -> None:
        self._nodes: list[Node] = []
        self._listed_in: dict[str, list[Node]] = defaultdict(list)

    def add(self, node: Node, marks: Marks, hashes: Iterable[Hash], copyright: str | None) -> None:
        if not node.dependency:
            return
        node.hashes = tuple(one._replace(of=printable(_first(marks, "hash-of"))) for one in hashes)
        for algorithm, value, of, *_ in ([*one.split(" ", 2), "", ""] for one in marks.get("file-hash", ())):
            node.hashes += hashes_of(algorithm, value, of)
        node.copyright = "" if (text := (copyright or "").strip()) in ("NONE", "NOASSERTION") else text
        node.is_private = "private-source" in marks
        node.remote, *others = sources = _sources(marks)
        self._nodes += [node, *(replace(node, remote=one, needs=[]) for one in others)]
        for said, _, path in (one.partition(" ") for one in marks.get("listed-in", ())):
            scope: Scope = "development" if said == "development" else "runtime"
            self._listed_in[path] += (
                Node(node.dependency, scope=scope, remote=one, is_private=node.is_private) for one in sources
            )

    def contents(self, format: Format, marks: Marks, notes: Iterable[Note]) -> Contents:
        kinds = {path: kind for kind, _, path in (one.partition(" ") for one in marks.get("unread-kind", ()))}
        unread = [Unread(printable(path), printable(kinds.get(path, "unknown"))) for path in marks.get("unread", ())]
        unrestored = []
        for said, scope, path, *_ in ([*one.split(" ", 2), "", ""] for one in marks.get("unrestored", ())):
            own = next((one for one in get_args(Format) if one == said), format)
            nodes = self._listed_in.pop(path, [])
            unrestored.append(Manifest(printable(path), own, nodes, False, for_tests=scope == "development"))
        earlier = [Note(EARLIER + one) for one in marks.get("left-out", ())]
        return Contents(format, self._nodes, notes=[*notes, *earlier], unread=unread, unrestored=unrestored)
