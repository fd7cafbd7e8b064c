"""Gives each package the verdict of the source that it really comes from."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from licensestream.gate.answers import NOT_INDEXED, PRIVATE, IndexAnswers, InForce, SourcedVerdict, not_found
from licensestream.gate.direct.judge import Judge
from licensestream.gate.direct.questions import Answer, Failed, Question, Route
from licensestream.gate.direct.routes import Routes
from licensestream.gate.direct.weighing import contradicts, joined, strictness
from licensestream.gate.manifests.dependencies import printable
from licensestream.registries.releases.protocol import Fetched
from licensestream.registries.sources import Source
from licensestream.schema.identity.purls import Wanted, parse_purl
from licensestream.schema.verdicts import FETCH_PENDING, Verdict


class _Said(NamedTuple):
    verdict: Verdict
    question: Question | None = None
    """None where the index said it, or nobody."""


class RoutedAnswers:
    """With an `index`, that answers for the public source, and its overrides for any. Without one, `judge` asks it.

    Where several sources have a version, NuGet and pip may take any, so the strictest verdict stands.
    """

    def __init__(self, routes: Routes, judge: Judge, index: IndexAnswers | None = None) -> None:
        self._routes, self._judge, self._index = routes, judge, index
        self._asked: dict[Wanted, list[Route]] = {}
        self._indexed: dict[Wanted, Verdict] = {}
        self._answers: dict[Question, Answer] = {}
        self._by_purl: dict[str, Wanted] = {}

    def verdicts(self, purls: Sequence[str], private: Sequence[str] = ()) -> list[Verdict]:
        asked = [parse_purl(purl) for purl in purls]
        distinct = list(dict.fromkeys(asked))
        self._asked |= self._settled(self._routes.of(distinct, private))
        self._ask_index(distinct, private)
        self._judge_all(one for one in distinct if not self._is_overridden(one))
        return [self._verdict(one) for one in asked]

    def shared(self, packages: Sequence[Wanted], private: Sequence[str] = ()) -> list[Wanted]:
        """Those that the shared index may be told of, installed or not. A company's registry may have to be asked."""
        routes = self._settled(self._routes.of(packages, private, installed=False))
        return [one for one in packages if any(route.public for route in routes[one])]

    def _settled(self, routes: dict[Wanted, list[Route]]) -> dict[Wanted, list[Route]]:
        """Where the first source that has a package wins, its name is kept from those after it."""

        def is_open(route: Route) -> bool:
            return route.in_order and bool(route.feeds) and not route.copy

        while due := [one for one, ways in routes.items() if any(map(is_open, ways))]:
            self._answer([Question(way.feeds[0], one) for one in due for way in filter(is_open, routes[one])])
            routes |= {one: [self._next(one, way) if is_open(way) else way for way in routes[one]] for one in due}
        return routes

    def _next(self, wanted: Wanted, route: Route) -> Route:
        if self._answers[Question(route.feeds[0], wanted)] == [] and (route.feeds[1:] or route.public):
            return route._replace(feeds=route.feeds[1:])
        return Route(feeds=route.feeds[:1])

    def _ask_index(self, asked: list[Wanted], private: Sequence[str]) -> None:
        if self._index:
            routed = ((one, self._asked[one]) for one in asked if self._asked[one])
            hidden = [one for one, routes in routed if not any(self._has_index(one, way) for way in routes)]
            kept = set(hidden)
            for group, patterns in (([one for one in asked if one not in kept], private), (hidden, ["*"])):
                if group:
                    self._indexed |= zip(
                        group, self._index.verdicts([one.purl for one in group], patterns), strict=True
                    )

    def _is_overridden(self, wanted: Wanted) -> bool:
        """By name. An override of a URL or a text is about the public package, which may be a namesake."""
        indexed = self._indexed.get(wanted)
        return bool(indexed and indexed.signal == "override" and not indexed.evidence)

    def _judge_all(self, asked: Iterable[Wanted]) -> None:
        self._answer([pair[0] for one in asked for route in self._asked[one] for pair in self._questions(one, route)])

    def _answer(self, questions: list[Question]) -> None:
        due = [question for question in questions if question not in self._answers]
        if self._index and self._judge.overrides is None and not all(question.local_only for question in due):
            self._judge.overrides = self._index.evidence_overrides()
        self._answers |= self._judge.answers(due)

    def notes(self) -> list[str]:
        return self._routes.notes()

    def _has_index(self, wanted: Wanted, route: Route) -> bool:
        """Of a copy, only NuGet's is held against the index. Any other answers without the registry."""
        return bool(self._index and route.public and (wanted.ecosystem.has_catalog or not route.copy))

    def _is_in_index(self, wanted: Wanted, route: Route) -> bool:
        return self._has_index(wanted, route) and self._indexed[wanted].unknown_reason != "not_found"

    def _questions(self, wanted: Wanted, route: Route) -> Iterator[tuple[Question, Source | None]]:
        """Each with the company's source behind it, if there is one."""
        if route.copy:
            source = Source("", route.copy.source or str(route.copy.path))
            is_public = route.public or self._routes.nuget.is_public(source)
            yield (
                Question(route.copy.path, wanted, self._is_in_index(wanted, route)),
                None if is_public else source,
            )
            return
        if route.public and not self._index:
            yield Question(route.public, wanted), None
        for feed in route.feeds:
            if feed.is_web:
                yield Question(feed, wanted), feed
            elif found := self._routes.nuget.on_shelf(Path(feed.location), wanted):
                yield Question(found[0], wanted._replace(version=found[1])), feed

    def _on_route(self, wanted: Wanted, route: Route) -> list[_Said]:
        found = []
        for question, source in self._questions(wanted, route):
            if isinstance(answer := self._answers[question], Failed):
                found.append(_Said(not_found(wanted, printable(answer.why), NOT_INDEXED)))
            elif answer:
                sourced = source and SourcedVerdict(**dict(answer[0]), source=printable(source.shown))
                found.append(_Said(sourced or answer[0], question))
        if self._has_index(wanted, route):
            indexed = self._indexed[wanted]
            if self._is_in_index(wanted, route):
                if route.copy:
                    return found if contradicts(found[0].verdict, indexed) else [_Said(indexed)]
                found.append(_Said(indexed))
            elif not route.copy and (NOT_INDEXED in indexed.flags or not route.feeds):
                found.append(_Said(indexed))
        if absent := [one for one in route.feeds if not one.is_web and not Path(one.location).is_dir()]:
            why = f"It may come from the folder {absent[0].title}, which is not there."
            found.append(_Said(not_found(wanted, printable(why), PRIVATE)))
        return found or [_Said(self._lacking(wanted, route))]

    def _lacking(self, wanted: Wanted, route: Route) -> Verdict:
        what = "package version" if wanted.version else "package"
        public = wanted.ecosystem.registry
        if route.why_nowhere:
            return not_found(wanted, printable(route.why_nowhere), PRIVATE)
        if not route.feeds:
            return not_found(wanted, f"{re.sub('^the ', 'The ', public)} has no such {what}.")
        titles = ", ".join([one.title for one in route.feeds] + [public] * bool(route.public))
        return not_found(
            wanted, printable(f"None of its sources has this {what}: {titles}."), *[PRIVATE] * (not route.public)
        )

    def _chosen(self, wanted: Wanted) -> _Said:
        indexed = self._indexed.get(wanted)
        if indexed and (self._is_overridden(wanted) or not self._asked[wanted]):
            return _Said(indexed)
        if not self._asked[wanted]:
            return _Said(not_found(wanted, f"No registry of {wanted.ecosystem.name} is asked directly."))
        said = [one for route in self._asked[wanted] for one in self._on_route(wanted, route)]
        if not wanted.version and all(one.verdict.version for one in said):
            highest = max((one.verdict.version or "" for one in said), key=wanted.ecosystem.sort_key)
            said = [one for one in said if one.verdict.version == highest]
        chosen = max(said, key=lambda one: strictness(one.verdict))
        return chosen._replace(verdict=joined(chosen.verdict, [one.verdict for one in said]))

    def _verdict(self, wanted: Wanted) -> Verdict:
        verdict = self._chosen(wanted).verdict
        self._by_purl[verdict.purl] = wanted
        return verdict

    def has_failed(self, verdict: Verdict) -> bool:
        """Whether it stands for a source that was asked directly and gave no answer."""
        wanted = self._by_purl[verdict.purl]
        questions = (question for route in self._asked[wanted] for question, _ in self._questions(wanted, route))
        return NOT_INDEXED in verdict.flags and any(isinstance(self._answers.get(one), Failed) for one in questions)

    def completed(self, purls: Sequence[str], seconds: float, on_progress: Callable[[int], None]) -> list[Verdict]:
        """The judge has waited already."""
        asked = [self._by_purl[purl] for purl in purls]
        pending = [one for one in asked if one in self._indexed and FETCH_PENDING in self._indexed[one].flags]
        if self._index and pending:
            completed = self._index.completed([self._indexed[one].purl for one in pending], seconds, on_progress)
            self._indexed |= zip(pending, completed, strict=True)
            self._judge_all(pending)
        return [self._verdict(one) for one in asked]

    def histories(self, names: Sequence[str]) -> list[list[Verdict]]:
        """Only a name that is the public source's alone has one."""
        asked = [parse_purl(name)._replace(version=None) for name in names]
        routes: dict[object, list[Route]] = {}
        used: dict[object, list[str]] = {}
        for one, known in self._asked.items():
            routes.setdefault(one.key, []).extend(known)
            used.setdefault(one.key, []).append(one.version or "0")
        keys = {one.key for one in asked}
        foreign = {
            one.key for one in self._asked if one.key in keys and isinstance(self._chosen(one).verdict, SourcedVerdict)
        }
        public = {
            one: source
            for one in asked
            if one.key not in foreign and (own := routes.get(one.key)) and all(route.public for route in own)
            if (source := own[0].public)
        }
        if self._index:
            histories = self._index.histories([one.purl for one in public]) if public else []
        else:
            questions = [Question(source, one, around=tuple(used[one.key])) for one, source in public.items()]
            answers = self._judge.answers(questions)
            histories = [[] if isinstance(found := answers[one], Failed) else found for one in questions]
        by_name = dict(zip(public, histories, strict=True))
        return [by_name.get(one, []) for one in asked]

    def places(self, purl: str) -> tuple[list[Question], Source | None]:
        """Where an answered package's files are to be sought, in order, and last its public source if that may be."""
        wanted = self._by_purl[purl]
        if question := self._chosen(wanted).question:
            return [question], None
        routes = self._asked[wanted]
        public = next((route.public for route in routes if route.public), None)
        own = (route for route in routes if route.copy or self._is_overridden(wanted))
        return [question for route in own for question, _ in self._questions(wanted, route)], public

    def origin(self, purl: str) -> tuple[bool, Verdict | None]:
        """Whether an answered package is the public source's, and what its own feed or copy says, if one answered."""
        wanted = self._by_purl[purl]
        routes, said = self._asked[wanted], self._chosen(wanted)
        is_public = not isinstance(said.verdict, SourcedVerdict) and (not routes or any(one.public for one in routes))
        is_own = said.question or (not is_public and not self._is_overridden(wanted))
        return is_public, said.verdict if is_own else None

    def rules(self) -> InForce:
        """Those behind the verdicts that were given."""
        indexed = self._index.rules() if self._index else InForce(spdx_lists=())
        return indexed.model_copy(update={"spdx_lists": tuple(sorted({*indexed.spdx_lists, *self._judge.spdx_lists}))})

    def _exact(self, purl: str) -> tuple[Verdict, Question | None]:
        verdict, question = self._chosen(self._by_purl[purl])
        return verdict, question and question._replace(wanted=question.wanted._replace(version=verdict.version))

    def leaf(self, purl: str) -> bytes | None:
        """A package that was read from a folder or a company's NuGet feed has none."""
        _, question = self._exact(purl)
        if not question:
            return self._index.leaf(purl) if self._index else None
        release = self._judge.release(question) if isinstance(question.where, Source) else None
        if release and isinstance(release.raw, str):
            return release.raw.encode(errors="replace")
        raw = release.raw if release and isinstance(release.raw, bytes) else b""
        return raw if raw.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{") else None

    def text(self, purl: str) -> str | None:
        from licensestream.licensing.statements.metadata import FIELD
        from licensestream.licensing.texts.documents.readable import readable_text

        verdict, question = self._exact(purl)
        if not question:
            return self._index.text(purl) if self._index else None
        if not ((evidence := verdict.evidence) and evidence.sha256 and (release := self._judge.release(question))):
            return None
        if evidence.location == FIELD and isinstance(release, Fetched):
            return release.statement.text
        return next((readable_text(one) for one in release.documents if one.sha256 == evidence.sha256), None)
