"""Answers the questions that the cache could not: fetches, classifies, and says how long each answer holds."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress

from licensestream.gate.direct.cache import Cache
from licensestream.gate.direct.fetching import Fetcher
from licensestream.gate.direct.questions import Answer, Asking, Failed, Question, Read, unreadable
from licensestream.gate.direct.sampling import sampled_history
from licensestream.licensing.classifier import Classifier
from licensestream.licensing.spdx.index import bundled_list
from licensestream.registries.http.client import Gone, TooLarge, shown
from licensestream.registries.registry import Release
from licensestream.registries.releases.protocol import Unusable
from licensestream.registries.sources import Source
from licensestream.registries.spdx import fetch_spdx
from licensestream.schema.errors import Unavailable
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.rules import Override, Rules, SpdxList
from licensestream.schema.verdicts import FETCH_PENDING, Verdict

KEEP_SECONDS = 7 * 86_400
KEEP_HISTORY_SECONDS = 86_400
KEEP_BRIEFLY_SECONDS = 300

_SPDX_SECONDS = 10
_MOST_UNLISTED = 20


def _unusable(wanted: Wanted, error: Unusable) -> Verdict:
    return unreadable(wanted, f"The registry has it, but {error}.")


class Session:
    def __init__(
        self, asking: Asking, cache: Cache, keep: Callable[[Question, list[Verdict], str, float], None]
    ) -> None:
        """`keep` is given each answer, with its SPDX list's version and the seconds that it holds."""
        self._asking, self._cache, self._keep = asking, cache, keep
        self._rules: asyncio.Task[Classifier] | None = None
        """Made once, while the first releases are fetched."""
        self._bundled, self._longest = Classifier.bundled(), float(KEEP_SECONDS)

    def answers(
        self,
        questions: Sequence[Question],
        on_disk: Mapping[Question, Read],
        overrides: Sequence[Override],
        on_progress: Callable[[int, int], None],
    ) -> list[Answer]:
        async def answer(fetcher: Fetcher, question: Question) -> Answer:
            try:
                return await self._answer(fetcher, question, on_disk.get(question))
            except Unavailable as error:
                return Failed(str(error))

        async def run() -> list[asyncio.Task[Answer]]:
            async with AsyncExitStack() as stack:
                fetcher = self._fetcher(stack)
                if not self._rules and not all(question.local_only for question in questions):
                    self._rules = asyncio.create_task(self._classifier(overrides))
                tasks = [asyncio.create_task(answer(fetcher, question)) for question in questions]
                waiting = set(tasks)
                while waiting:
                    on_progress(len(tasks) - len(waiting), len(tasks))
                    _, waiting = await asyncio.wait(waiting, timeout=1)
                await asyncio.gather(*tasks, return_exceptions=True)  # Or asyncio would log each error but the first.
                if self._rules:
                    await self._rules
            return tasks

        return [task.result() for task in asyncio.run(run())]

    def release(self, question: Question, on_disk: Read | None) -> Read | None:
        """With the source's own record."""

        async def run() -> Read | None:
            async with AsyncExitStack() as stack:
                if on_disk:
                    return on_disk if self._asking.offline else await self._fetcher(stack).with_link(on_disk)
                assert isinstance(question.where, Source)
                with suppress(Unusable):
                    return await self._fetcher(stack).release(question.where, question.wanted, with_raw=True)
            return None

        return asyncio.run(run())

    def _fetcher(self, stack: AsyncExitStack) -> Fetcher:
        return Fetcher(self._asking, self._bundled, stack)

    async def _answer(self, fetcher: Fetcher, question: Question, on_disk: Read | None) -> list[Verdict]:
        where, wanted, local_only, around = question
        seconds = KEEP_SECONDS
        if on_disk:
            stays_here = local_only or self._asking.offline
            found = [await self._verdict(on_disk if stays_here else await fetcher.with_link(on_disk), local_only)]
            seconds *= local_only or not self._asking.offline  # With the network, its link may say more.
        elif not isinstance(where, Source):
            raise AssertionError("A package on disk is read before it is asked about.")
        elif around:
            found, seconds = await self._history(fetcher, where, wanted, around), KEEP_HISTORY_SECONDS
        elif wanted.version:
            found = await self._one(fetcher, where, wanted)
        else:
            found, seconds = await self._latest(fetcher, where, wanted), KEEP_BRIEFLY_SECONDS
        if any(FETCH_PENDING in one.flags for one in found):
            seconds = KEEP_BRIEFLY_SECONDS * bool(around)
        holds = seconds and (min(seconds, self._longest) if found else KEEP_BRIEFLY_SECONDS)
        self._keep(question, found, (await self._judging(local_only)).spdx_version, holds)
        return found

    async def _one(self, fetcher: Fetcher, source: Source, wanted: Wanted) -> list[Verdict]:
        try:
            release = await fetcher.release(source, wanted)
        except Unusable as error:
            return [_unusable(wanted, error)]
        return [await self._verdict(release)] if release else []

    async def _history(self, fetcher: Fetcher, source: Source, wanted: Wanted, used: Sequence[str]) -> list[Verdict]:
        async def one(version: str) -> Verdict | None:
            with suppress(Unavailable):  # One bad leaf hides no other.
                return next(iter(await self._one(fetcher, source, wanted._replace(version=version))), None)
            return None

        async def read(versions: list[str]) -> list[Verdict | None]:
            return await asyncio.gather(*map(one, versions))

        with suppress(Unusable):
            return await sampled_history(wanted, await fetcher.versions(source, wanted, listed=False), used, read)
        return []

    async def _latest(self, fetcher: Fetcher, source: Source, wanted: Wanted) -> list[Verdict]:
        """Not every server says in its list which versions are unlisted, but each leaf does."""
        found: list[Verdict] = []
        try:
            versions = await fetcher.versions(source, wanted, listed=True)
        except Unusable as error:
            return [_unusable(wanted, error)]
        for version in versions[::-1][:_MOST_UNLISTED]:
            found += await self._one(fetcher, source, wanted._replace(version=version))
            if found and found[-1].listed:
                return found[-1:]
        return found[:1]

    async def _judging(self, local_only: bool) -> Classifier:
        return self._bundled if local_only or not self._rules else await self._rules

    async def _verdict(self, release: Read, local_only: bool = False) -> Verdict:
        classifier = await self._judging(local_only)
        if isinstance(release, Release):
            return classifier.verdict(*release[:3])
        return Verdict.of(release.statement.wanted, classifier.of_release(*release[:3]), listed=release.listed)

    async def _classifier(self, overrides: Sequence[Override]) -> Classifier:
        return Classifier(Rules(await self._spdx() or bundled_list(), {one.id: one for one in overrides}))

    async def _spdx(self) -> SpdxList | None:
        url = self._asking.spdx_url
        with suppress(ValueError):
            return SpdxList.model_validate(self._cache.get(["spdx", url]))
        if not self._asking.offline:
            with suppress(Gone, TooLarge, Unavailable, TimeoutError, ValueError):
                spdx = await asyncio.wait_for(fetch_spdx(url, self._asking.settings), _SPDX_SECONDS)
                self._cache.put(["spdx", url], spdx.model_dump(mode="json"), KEEP_SECONDS)
                return spdx
            message = (
                "%s did not give the SPDX list, so the installed one (%s) is used, which knows fewer licence URLs."
            )
            logging.getLogger(__name__).warning(message, shown(url), bundled_list().version)
        self._longest = KEEP_BRIEFLY_SECONDS
        return None
