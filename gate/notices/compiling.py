"""Makes the notices from a check's report and the packages' papers. It does no I/O."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from packageurl import PackageURL

from licensestream.gate.manifests.dependencies import printable
from licensestream.gate.notices.choosing import Choice, choose, must_offer_source
from licensestream.gate.notices.record import Gap, Notices, Package, Text
from licensestream.gate.report import CheckedPackage, CheckedUnresolved, Credit, Report
from licensestream.licensing.notices.copyrights import copyrights_in
from licensestream.licensing.notices.standard import holds, standard_text
from licensestream.licensing.policy.decisions import Policy
from licensestream.registries.papers.record import Papers

Entry = CheckedPackage | CheckedUnresolved

_OWN = ("licence", "supplied")
_copyrights = lru_cache(maxsize=256)(copyrights_in)  # One vendor's packages often share long notices.


class Held(NamedTuple):
    papers: Papers
    supplied: Papers | None = None
    """The user's own texts, which stand in for whatever is missing."""


def _texts(held: Held) -> list[Text]:
    supplied = held.supplied.texts if held.supplied else ()
    return [
        *(Text(location=f"{one.location}, supplied", kind="supplied", text=one.text) for one in supplied),
        *(Text(location=one.location, kind=one.kind, text=one.text) for one in held.papers.texts),
    ]


def _lines(papers: Papers, texts: Iterable[Text]) -> tuple[str, ...]:
    stated = (" ".join(line.split()) for line in (papers.copyright or "").splitlines())
    found = (line for one in texts for line in _copyrights(one.text))
    return tuple(dict.fromkeys(filter(None, (*found, *stated))))


def _own_lines(papers: Papers, texts: Iterable[Text]) -> tuple[str, ...]:
    return _lines(papers, (one for one in texts if one.kind != "other"))


def _standard(choice: Choice, texts: Sequence[Text], lines: Sequence[str]) -> Iterator[Text | str]:
    """SPDX's text of each licence that the package's files lack, or the licence's name if there is none."""
    is_mixed = len(choice.terms) > 1  # Then a licence may be that of a bundled part, under another's copyright.
    own = [
        one.text for one in texts if is_mixed or one.kind in _OWN or (one.kind == "other" and "/" not in one.location)
    ]
    has_own = any(one.kind in _OWN for one in texts)
    for name in dict.fromkeys(name for term in choice.terms for name in (term.id, term.exception) if name):
        if any(holds(text, name) for text in own):
            continue
        if text := standard_text(name, lines):
            yield Text(location=f"SPDX's standard text of {name}, not the package's own", kind="standard", text=text)
        elif not has_own:
            yield name


def _package(
    identity: dict[str, str], choice: Choice, flags: Sequence[str], held: Held, why_unknown: str
) -> tuple[Package, list[str]]:
    """With the causes for which it is incomplete."""
    papers, texts = held.papers, _texts(held)
    own = _own_lines(papers, texts)
    added = list(_standard(choice, texts, own))
    causes = list((held.supplied or papers).faults)
    if not causes and (lacking := [one for one in added if isinstance(one, str)]):
        causes.append(f"It ships no licence text, and SPDX has none for {', '.join(lacking)}.")
    elif not causes and not choice.terms and not any(one.kind in _OWN for one in texts):
        causes.append(f"It ships no licence text, and names no licence that SPDX has one for. {why_unknown}".strip())
    package = Package(
        **identity,
        license=choice.license,
        declared=None if choice.license else papers.declared,
        homepage=papers.homepage,
        repository=papers.repository,
        authors=papers.authors,
        copyrights=tuple(dict.fromkeys((*own, *_lines(papers, texts)))),
        own_copyrights=own,
        offer_source=must_offer_source(choice, (*flags, *papers.flags)),
        texts=(*texts, *(one for one in added if isinstance(one, Text))),
    )
    return package, causes


def _of_checked(entry: CheckedPackage, policy: Policy, held: Held) -> tuple[Package, list[str]]:
    if (weighed := held.papers.weighed) and entry.signal != "override" and entry.license == held.papers.declared:
        entry = entry.model_copy(update=dict(weighed))  # The verdict was given without the package's files.
    choice = choose(entry, policy.of(entry.scope))
    identity = {
        "purl": entry.purl,
        "name": entry.name,
        "version": entry.version or "",
        "classification": entry.classification,
    }
    identity |= {"offered": entry.license} if entry.license and choice.license != entry.license else {}
    return _package(identity, choice, entry.flags, held, entry.reasoning)


def _of_unresolved(entry: CheckedUnresolved, held: Held) -> tuple[Package, list[str]]:
    purl = PackageURL("generic", name=entry.name).to_string()
    return _package(
        {"purl": purl, "name": entry.name, "version": "", "classification": "unknown"}, Choice(None), (), held, ""
    )


def compile_notices(report: Report, policy: Policy, entries: Iterable[tuple[Entry, Held | None]]) -> Notices:
    """An unresolved entry has papers only if it is installed, or the user has supplied some."""
    packages = []
    gaps = [Gap(name=one.path, cause=f"This manifest is not read ({one.kind}).") for one in report.unread]
    for entry, held in entries:
        if isinstance(entry, CheckedPackage):
            package, causes = _of_checked(entry, policy, held or Held(Papers()))
        elif held:
            package, causes = _of_unresolved(entry, held)
        else:
            cause = f"{'Packages may be missing' if entry.is_file else 'It was not looked up'}: {entry.problem}"
            gaps.append(Gap(name=f"{entry.name} {entry.requested}".strip(), cause=f"{cause.rstrip('.')}."))
            continue
        packages.append(package)
        gaps += (Gap(purl=package.purl, name=package.title, cause=printable(cause, 2000)) for cause in causes)
    packages.sort(key=lambda one: (one.name.lower(), one.purl))
    gaps.sort(key=lambda one: (one.name.lower(), one.purl or ""))
    return Notices(packages=tuple(packages), incomplete=tuple(gaps), base=report.base, made_with=report.made_with)


def credit(papers: Papers) -> Credit:
    texts = _texts(Held(papers))
    terms = "\n\n".join(one.text for one in texts if one.kind == "licence") or None
    return Credit(papers.declared, _own_lines(papers, texts), papers.homepage, papers.repository, terms)
