"""Finds the papers of a report's packages, for the notices or an SBOM."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from licensestream.gate.answers import PRIVATE
from licensestream.gate.direct.questions import Question
from licensestream.gate.notices.compiling import Entry, Held, compile_notices, credit
from licensestream.gate.notices.keeping import Keeper, Sought
from licensestream.gate.notices.record import Notices
from licensestream.gate.report import CheckedPackage, CheckedUnresolved, Report, counted
from licensestream.licensing.policy.decisions import Policy
from licensestream.registries.papers.folders import supplied_papers
from licensestream.registries.papers.record import Papers
from licensestream.registries.unpacking import listed
from licensestream.schema.identity.ecosystems import ecosystem_of
from licensestream.schema.identity.purls import Wanted

_NAMED = 10


class Finder(NamedTuple):
    keeper: Keeper
    locate: Callable[[CheckedPackage], Sought]

    def sought(self, entry: Entry) -> Sought | Papers | None:
        """None for an unresolved entry that is not installed."""
        if isinstance(entry, CheckedUnresolved):
            folder = next(filter(None, (one.use.node.installed for one in entry.found)), None)
            wanted = Wanted(ecosystem_of(entry.ecosystem or "generic"), entry.name, None)
            return Sought(wanted, [Question(folder, wanted)]) if folder and wanted.ecosystem.indexed else None
        if entry.unknown_reason == "not_found":
            return Papers.lacking(entry.reasoning)
        if not entry.wanted.ecosystem.indexed:
            return Papers.lacking(f"The files of {entry.ecosystem} packages are not read.")
        return self.locate(entry)

    def papers(self, sought: Sequence[Sought | Papers | None]) -> list[Papers | None]:
        found = iter(self.keeper.papers([one for one in sought if isinstance(one, Sought)]))
        return [next(found) if isinstance(one, Sought) else one for one in sought]


def _is_own(entry: Entry) -> bool:
    """A policy ignores the user's own packages, but sometimes a vendor's public ones too, and those still ship."""
    if entry.outcome != "ignored" or isinstance(entry, CheckedUnresolved):
        return entry.outcome == "ignored"
    return bool(entry.source or PRIVATE in entry.flags or entry.unknown_reason == "not_found")


def _supplied(folder: Path, entry: Entry) -> Papers | None:
    """A name is matched against what is there, and never made into a path."""
    version = entry.version if isinstance(entry, CheckedPackage) else None
    *groups, name = f"{entry.ecosystem or 'generic'}/{entry.name}".lower().replace(":", "/").split("/")
    places = [folder]
    for group in groups:
        places = [one for parent in places for one in listed(parent) if one.name.lower() == group]
    named = {one.name.lower(): one for parent in places for one in listed(parent) if one.is_dir()}
    own = named.get(f"{name}@{version}".lower()) or named.get(name)
    papers = own and supplied_papers(own)
    return papers if papers and (papers.texts or papers.faults) else None


def collect(report: Report, policy: Policy, finder: Finder, texts: Path | None = None) -> Notices:
    """`texts` is a folder of the user's own."""
    entries = [entry for entry in report.entries if not _is_own(entry)]

    def held(entry: Entry, papers: Papers | None) -> Held | None:
        supplied = _supplied(texts, entry) if texts else None
        return Held(papers or Papers(), supplied) if papers or supplied else None

    found = finder.papers([finder.sought(entry) for entry in entries])
    return compile_notices(report, policy, zip(entries, map(held, entries, found), strict=True))


def remarks(report: Report, notices: Notices) -> Iterator[str]:
    """For whoever makes the notices. They are not for the product's users."""

    def named(what: str, names: list[str]) -> list[str]:
        more = f" and {len(names) - _NAMED:,} more" if names[_NAMED:] else ""
        return [f"{counted(len(names), 'package')} {what}: {', '.join(names[:_NAMED])}{more}."] if names else []

    yield from report.notes
    yield from named("left out as your own", [one.name for one in report.entries if _is_own(one)])
    yield from named("that the policy denies", [one.name for one in report.packages if not one.allowed])
    judged = {one.purl: one.license for one in report.packages}
    other = [one.name for one in notices.packages if judged.get(one.purl) not in (None, one.offered or one.license)]
    yield from named("whose licence file asks more than its metadata, which the policy may deny", other)
    unknown = [one.name for one in notices.packages if one.classification == "unknown" and one.texts]
    yield from named("with a text but no established licence, which may ask for more than a notice", unknown)


def with_credits(report: Report, finder: Finder, *, every: bool = False) -> Report:
    """Unless `every`, a package is fetched only for a text that an SBOM must hold, or what an override hides."""

    def sought(entry: CheckedPackage) -> Sought | None:
        if not isinstance(found := finder.sought(entry), Sought):
            return None
        is_at_hand = bool(found.places) and isinstance(found.places[0].where, Path)
        is_needed = entry.signal == "override" or "LicenseRef-" in (entry.license or "")
        return found if every or is_at_hand or is_needed else None

    pairs = zip(report.packages, finder.papers([sought(entry) for entry in report.packages]), strict=True)
    found = {entry.purl: papers for entry, papers in pairs if papers}
    notes = report.notes
    if faulty := [purl for purl, papers in found.items() if papers.faults]:
        first = f"The first is {faulty[0]}: {found[faulty[0]].faults[0]}"
        notes = (*notes, f"Texts or copyright lines may be missing for {counted(len(faulty), 'package')}. {first}")
    return report.model_copy(update={"credits": {purl: credit(one) for purl, one in found.items()}, "notes": notes})
