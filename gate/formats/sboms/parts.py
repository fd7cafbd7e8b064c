"""What both formats say of a report: its entries, their graph, and what the check could not see."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from urllib.parse import quote

from licensestream.gate.answers import PRIVATE
from licensestream.gate.formats.sboms.hashes import chosen
from licensestream.gate.manifests.dependencies import Key, Package, key_of, printable, without_secrets
from licensestream.gate.manifests.graph import Hash, Node
from licensestream.gate.manifests.manifest import Format, Manifest
from licensestream.gate.manifests.sboms.marks import DEFAULT_SOURCE, EARLIER
from licensestream.gate.notes import lacks_transitive
from licensestream.gate.report import CheckedPackage, CheckedUnresolved, Credit, Report

Mark = tuple[str, str]

VERDICT_MARKS = ("classification", "outcome", "reasoning", "flags", "declared")
RUN_MARKS = ("made-with", "product", "rules", "spdx-list", "policy", "dropped")
"""Both are replaced when an SBOM is filled in again. The others tell of the manifests that it was made from."""
FILLED_MARKS = (*VERDICT_MARKS, "private-source")

_ADDRESS = re.compile(
    r"(https?://)(?:[^/@\s]*+@)?((?:[a-z0-9]++(?:-[a-z0-9]++)*+\.){1,20}[a-z]{2,}(?::\d{1,5})?)([/?#].*+)?",
    re.IGNORECASE | re.ASCII,
)


def address(text: str | None) -> str | None:
    """None for what a validator would not take for a web address."""
    if not (found := _ADDRESS.fullmatch((text or "").strip().removeprefix("git+")[:2000])):
        return None
    halves = re.sub(r"%(?![0-9a-fA-F]{2})", "%25", found[3] or "").split("#", 1)
    return found[1] + found[2] + "#".join(quote(one, safe="/?%:@!$&'()*+,;=", errors="replace") for one in halves)


@dataclass(eq=False)
class Part:
    entry: CheckedPackage | CheckedUnresolved
    credit: Credit
    ships: bool = False
    is_top: bool = False
    """Whether the product is said to need it: it does so itself, or nothing else is known to."""
    nodes: list[Node] = field(default_factory=list)
    needs: "dict[Part, None] | None" = None
    """None where no manifest has a graph."""
    hashes: list[Hash] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)

    @property
    def concluded(self) -> str | None:
        entry = self.entry
        return entry.license if isinstance(entry, CheckedPackage) and entry.classification != "unknown" else None

    @property
    def declared(self) -> str | None:
        if self.credit.declared or not isinstance(entry := self.entry, CheckedPackage):
            return self.credit.declared
        is_file = entry.signal == "file" and entry.evidence and entry.evidence.origin == "declared_file"
        return self.concluded if entry.signal == "expression" or is_file else None

    @property
    def copyright(self) -> str:
        said = (line for node in self.nodes for line in node.copyright.splitlines())
        return "\n".join(dict.fromkeys(filter(None, (*self.credit.copyrights, *said))))


def _is_unrestored(entry: CheckedUnresolved) -> bool:
    return any(not one.manifest.transitive and entry.problem == lacks_transitive(one.manifest) for one in entry.found)


def _marks(part: Part, other_hashes: list[Hash]) -> Iterator[Mark]:
    if isinstance(entry := part.entry, CheckedPackage):
        said = (entry.classification, entry.outcome, entry.reasoning, " ".join(entry.flags))
        yield from ((name, value) for name, value in zip(VERDICT_MARKS, said, strict=False) if value)
        if part.declared and part.declared != part.concluded:
            yield "declared", part.declared
        remotes = {without_secrets(node.remote) or DEFAULT_SOURCE for node in part.nodes}
        if entry.source or PRIVATE in entry.flags:  # Or else it would be given the licence of a public namesake.
            yield "private-source", entry.source or "a private source"
        elif remotes != {DEFAULT_SOURCE}:
            yield from (("source", one) for one in sorted(remotes))
    else:
        yield from (("requested", entry.requested), ("problem", entry.problem), ("outcome", entry.outcome))
        if entry.ecosystem:
            yield "ecosystem", entry.ecosystem
        if entry.is_file:
            yield "file", "unrestored" if _is_unrestored(entry) else "unresolved"
    unrestored = (one for one in entry.found if not one.manifest.transitive)
    yield from (("listed-in", f"{one.use.scope} {one.manifest.path}") for one in unrestored)
    yield from (("hash-of", one.of) for one in part.hashes[:1] if one.of)
    yield from (("file-hash", " ".join(one).strip()) for one in other_hashes)


class Bill:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.by_key: dict[Key, Part] = {}
        packages: dict[str, Part] = {}
        for package in sorted(report.packages, key=lambda one: one.purl):
            part = packages.setdefault(package.purl, Part(package, report.credits.get(package.purl, Credit())))
            self.by_key[Package(*package.wanted).version_key] = part
            self._take(part, package)
        unresolved = [self._take(Part(entry, Credit()), entry) for entry in report.unresolved]
        self.parts = [*packages.values(), *unresolved]
        self._link()
        for part in self.parts:
            part.hashes, others = chosen(part.nodes)
            part.marks = list(_marks(part, others))

    def _take(self, part: Part, entry: CheckedPackage | CheckedUnresolved) -> Part:
        part.ships |= entry.scope == "runtime"
        part.is_top |= bool(entry.direct)
        self.by_key |= {key_of(own): part for one in entry.found[:1] if (own := one.use.node.dependency)}
        return part

    def _link(self) -> None:
        parents: dict[Part, list[Part]] = defaultdict(list)
        for manifest in self.report.manifests:
            has_graph = any(node.needs for node in manifest.nodes)
            parts = {node: self.by_key.get(key_of(node.dependency)) for node in manifest.nodes if node.dependency}
            for node, part in parts.items():
                if not part:
                    continue
                part.nodes.append(node)
                if has_graph:
                    part.needs = part.needs or {}
                    for needed in filter(None, (parts.get(one) for one, _ in node.needs)):
                        # What it needs only where it does not ship would seem to ship with it.
                        if needed is not part and (needed.ships or not part.ships):
                            part.needs[needed] = None
                            parents[needed].append(part)
        for part in self.parts:
            part.is_top |= not any(one.ships == part.ships for one in parents[part])

    @property
    def name(self) -> str:
        """No manifest need name the product, so it goes by the folder or the file that was checked."""
        files = [one.file for one in self.report.manifests if one.file]
        if not files:
            return next((one.path for one in self.report.files), "product")
        shared = (set(names) for names in zip(*(file.parent.parts for file in files), strict=False))
        folder = Path(*(names.pop() for names in takewhile(lambda names: len(names) == 1, shared)))
        return printable(folder.name) or "product"

    @property
    def is_complete(self) -> bool:
        report = self.report
        return not (report.unresolved or report.unread or report.base) and all(one.transitive for one in report.files)

    def marks(self, dropped: list[str]) -> list[Mark]:
        report, made = self.report, self.report.made_with
        marks = list(
            zip(RUN_MARKS, (made.sentence, made.product, made.rules, made.spdx_list, made.policy), strict=False)
        )
        marks += [("dropped", one) for one in dropped]
        notes = (
            *report.notes,
            *(note.text.removeprefix(EARLIER) for one in report.manifests for note in one.notes if not note.names),
        )
        marks += [("left-out", one) for one in notes if one.startswith("Not checked")]
        if report.base:
            marks.append(("left-out", f"Not checked, being unchanged since {report.base}: all that is not listed."))
        for unread in report.unread:
            marks += [("unread", unread.path), ("unread-kind", f"{unread.kind} {unread.path}")]
        for one in (one for one in report.manifests if not one.transitive):
            marks.append(("unrestored", f"{one.format} {'development' if one.for_tests else 'runtime'} {one.path}"))
        return marks


def to_fill_in(report: Report, format: Format) -> Manifest | None:
    """The user's own document, if it is all that was read and has that format."""
    read = [one for one in report.manifests if not one.is_recalled]
    return read[0] if [one.format for one in read] == [format] else None
