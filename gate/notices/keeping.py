"""Gets each package's papers from where the package comes from, and keeps what it had to fetch."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from licensestream.gate.direct.cache import Cache
from licensestream.gate.direct.judge import identity_of
from licensestream.gate.direct.questions import Asking, Question
from licensestream.licensing.classifier import Classifier
from licensestream.registries.papers.folders import installed_papers
from licensestream.registries.papers.record import Papers
from licensestream.registries.sources import Source
from licensestream.schema.identity.purls import Wanted

if TYPE_CHECKING:
    from licensestream.gate.notices.fetching import PaperFetcher

LAYOUT = 2
"""Raise it when more or other files are taken from a package, so that kept papers are fetched again."""

Server = Callable[[Sequence[str]], list[Papers]]
"""Gives the papers of public packages, by purl."""

_Job = Callable[["PaperFetcher"], Awaitable[Papers | None]]
BUSY = Papers.lacking("The server has reached its limit of fetches for the minute.", can_pass=True)
_OFFLINE = Papers.lacking("Its files are not at hand, and no registry may be asked.", can_pass=True)
_NOWHERE = Papers.lacking("None of its sources has its files.")


class Sought(NamedTuple):
    wanted: Wanted
    places: Sequence[Question] = ()
    """The first that has the package answers."""
    public: Source | None = None


class Keeper:
    """A version's files never change, so they are kept for good: the notices outlive a package's removal."""

    def __init__(
        self,
        asking: Asking,
        folder: Path,
        server: Server | None = None,
        on_progress: Callable[[int, int], None] = lambda _done, _total: None,
        grant: Callable[[int], int] = lambda due: due,
    ) -> None:
        """`grant` is told how many fetches are due, before any is made, and returns how many may be."""
        self._asking, self._server, self._on_progress, self._grant = asking, server, on_progress, grant
        self._cache = Cache(folder / "papers", pruned=False)

    @cached_property
    def _classifier(self) -> Classifier:
        return Classifier.bundled()

    def papers(self, sought: Sequence[Sought]) -> list[Papers]:
        found: dict[int, Papers] = {}
        ways = [list(one.places) for one in sought]
        for one, places in zip(sought, ways, strict=True):
            if one.public and not self._server and (last := Question(one.public, one.wanted)) not in places:
                places.append(last)
        while due := {number: places.pop(0) for number, places in enumerate(ways) if places and number not in found}:
            found |= {number: papers for number, papers in self._ask(due).items() if papers}
        rest = [number for number, one in enumerate(sought) if one.public and number not in found]
        if self._server and rest:
            found |= zip(rest, self._server([sought[number].wanted.purl for number in rest]), strict=True)
        found |= self._followed(sought, {number: papers for number, papers in found.items() if papers.links})
        return [found.get(number, _NOWHERE) for number in range(len(sought))]

    def _ask(self, questions: Mapping[int, Question]) -> dict[int, Papers | None]:
        found: dict[int, Papers | None] = {}
        jobs: dict[int, tuple[object, _Job]] = {}
        for number, (where, wanted, *_) in questions.items():
            if isinstance(where, Path):
                found[number] = installed_papers(where, wanted, self._classifier)
            else:
                key = None if wanted.purl.endswith("-SNAPSHOT") else [identity_of(where), wanted.version_key]
                jobs[number] = key, partial(_fetch, where, wanted)
        return found | self._kept_or_fetched(jobs)

    def _followed(self, sought: Sequence[Sought], lacking: Mapping[int, Papers]) -> dict[int, Papers]:
        """A page is kept for each version apart, since it may say something else by the next."""
        jobs = {
            number: ([papers.links, sought[number].wanted.version_key], partial(_follow, papers.links))
            for number, papers in lacking.items()
        }
        return {
            number: lacking[number].joined(linked or Papers()) for number, linked in self._kept_or_fetched(jobs).items()
        }

    def _kept_or_fetched(self, jobs: Mapping[int, tuple[object, _Job]]) -> dict[int, Papers | None]:
        found: dict[int, Papers | None] = {}
        for number, (key, _) in jobs.items():
            with suppress(ValueError):
                found[number] = Papers.model_validate(self._cache.get([LAYOUT, key]))
        due = [number for number in jobs if number not in found]
        if not due or self._asking.offline:
            return found | dict.fromkeys(due, _OFFLINE)

        from licensestream.gate.notices.fetching import fetch_all

        granted = due[: self._grant(len(due))]
        fetched = fetch_all(self._asking, self._classifier, [jobs[one][1] for one in granted], self._on_progress)
        for number, papers in zip(granted, fetched, strict=True):
            found[number] = papers
            if papers and not papers.can_pass and (key := jobs[number][0]):
                self._cache.put([LAYOUT, key], papers.model_dump(mode="json"), inf)
        return found | dict.fromkeys(due[len(granted) :], BUSY)


def _fetch(source: Source, wanted: Wanted, fetcher: "PaperFetcher") -> Awaitable[Papers | None]:
    return fetcher.papers(source, wanted)


def _follow(urls: Sequence[str], fetcher: "PaperFetcher") -> Awaitable[Papers]:
    return fetcher.linked(urls)
