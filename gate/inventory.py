"""All that some manifests bring in, with one entry for each version."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Literal, NamedTuple

from licensestream.gate.manifests.dependencies import Dependency, Key, Package
from licensestream.gate.manifests.find import Survey, chosen_ecosystems
from licensestream.gate.manifests.graph import Use
from licensestream.gate.manifests.manifest import Manifest
from licensestream.gate.manifests.unread import KINDS, OF_ANY_ECOSYSTEM, Unread
from licensestream.licensing.policy.decisions import Scope
from licensestream.schema.errors import Refused
from licensestream.schema.identity.ecosystems import NUGET

MAX_PACKAGES = 100_000


class Found(NamedTuple):
    manifest: Manifest
    use: Use

    @property
    def project(self) -> str:
        """The path of the file that its chain begins in."""
        return self.use.top.asked_by or self.manifest.head.path


@dataclass
class Entry:
    dependency: Dependency
    found: list[Found] = field(default_factory=list)
    change: Literal["added", "changed"] | None = None
    before: Package | None = None

    @property
    def scope(self) -> Scope:
        return "runtime" if any(one.use.scope == "runtime" for one in self.found) else "development"

    @property
    def direct(self) -> bool | None:
        said = {one.use.node.direct for one in self.found}
        return True if True in said else False if False in said else None

    @property
    def path(self) -> tuple[str, ...]:
        """A shortest way from a project to it, by which it ships if it does."""
        scope = self.scope
        ways = ([one.project, *chain] for one in self.found if one.use.scope == scope and (chain := one.use.chain))
        return min(map(tuple, ways), key=len, default=())


@dataclass(frozen=True)
class Inventory:
    entries: dict[Key, Entry]
    manifests: Sequence[Manifest]
    unread: Sequence[Unread] = ()
    notes: Sequence[str] = ()
    is_partial: bool = False
    """Whether an option left something out."""
    base: str | None = None


def entries_of(manifests: Iterable[Manifest]) -> dict[Key, Entry]:
    entries: dict[Key, Entry] = {}
    for manifest in manifests:
        for key, use in manifest.uses.items():
            if (entry := entries.get(key)) is None:
                assert use.node.dependency
                entry = entries[key] = Entry(use.node.dependency)
            entry.found.append(Found(manifest, use))
    if len(entries) > MAX_PACKAGES:
        raise Refused(f"There are more than {MAX_PACKAGES:,} packages. Check fewer files at a time.")
    return entries


def _chosen(names: Sequence[str], entries: Iterable[Entry]) -> set[str] | None:
    """A misspelt name would leave everything out, and so pass."""
    chosen = chosen_ecosystems(names)
    known = {"all", NUGET.name, *KINDS, *(one.name for entry in entries if (one := entry.dependency.ecosystem))}
    for name in sorted(chosen - known) or [""] * (bool(names) and not chosen):
        close = get_close_matches(name, known, n=1)
        hint = f"Did you mean {close[0]}?" if close else "Give a purl type, such as nuget or npm."
        raise Refused(f"--ecosystem has {name[:100]!r}, which no manifest here is of. {hint}")
    return None if not chosen or "all" in chosen else chosen


def take_stock(survey: Survey, *, runtime_only: bool = False, ecosystems: Sequence[str] = ()) -> Inventory:
    entries, files, notes = entries_of(survey.manifests), list(survey.unread), list(survey.notes)
    manifests = survey.manifests
    if chosen := _chosen(ecosystems, entries.values()):
        before = len(entries) + len(files)
        entries = {k: e for k, e in entries.items() if not (own := e.dependency.ecosystem) or own.name in chosen}
        files = [one for one in files if one.kind in chosen or one.kind in OF_ANY_ECOSYSTEM]
        manifests = [one for one in manifests if not one.ecosystem or one.ecosystem.name in chosen]
        if count := before - len(entries) - len(files):
            notes.append(f"Not checked, being of another ecosystem than {', '.join(sorted(chosen))}: {count:,} in all.")
    if runtime_only:
        shipped = {key: entry for key, entry in entries.items() if entry.scope == "runtime"}
        for entry in shipped.values():
            entry.found = [one for one in entry.found if one.use.scope == "runtime"]
        if count := len(entries) - len(shipped):
            notes.append(f"Not checked, being for development, tests or the build alone: {count:,} in all.")
        entries = shipped
    return Inventory(entries, manifests, files, notes, bool(survey.is_partial or chosen or runtime_only))
