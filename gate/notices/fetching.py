"""Fetches papers from the registries, and the texts behind licence URLs."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from typing import TypeVar

from licensestream.gate.direct.fetching import Fetcher
from licensestream.gate.direct.questions import Asking
from licensestream.licensing.classifier import Classifier
from licensestream.registries.http.archives import Damaged, OverLimit
from licensestream.registries.http.client import Gone
from licensestream.registries.papers.archives import Gathering, of_nupkg
from licensestream.registries.papers.reading import adding, papers_of
from licensestream.registries.papers.record import Papers
from licensestream.registries.releases.asking import LACKING
from licensestream.registries.releases.protocol import Fetched, Unusable
from licensestream.registries.sources import Source
from licensestream.schema.errors import Unavailable
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.record import explain

T = TypeVar("T")


class PaperFetcher(Fetcher):
    _taking = Gathering

    async def papers(self, source: Source, wanted: Wanted) -> Papers | None:
        """None if the source lacks the package."""
        try:
            if wanted.ecosystem.has_catalog:
                return await self._of_archive(source, wanted.name, wanted.version or "")
            if not isinstance(fetched := await self.release(source, wanted), Fetched):
                return None
        except Unavailable as error:
            return Papers.lacking(str(error), can_pass=True)
        except Unusable as error:
            return Papers.lacking(f"The registry has it, but {error}.")
        return papers_of(fetched.statement, fetched.about, [*fetched.documents, *fetched.missing], self._classifier)

    async def _of_archive(self, source: Source, name: str, version: str) -> Papers | None:
        async with self._asking(source) as server, server.documents.archive(name, version) as archive:
            try:
                return await of_nupkg(archive, name, version, self._classifier)
            except Gone as error:
                return None if error.status in LACKING else Papers.lacking(f"The feed says {error}.", can_pass=True)
            except (OverLimit, Damaged, ValueError) as error:
                cause = explain(error) if isinstance(error, ValueError) else error
                return Papers.lacking(f"Its archive cannot be read: {cause}.")

    async def linked(self, urls: Sequence[str]) -> Papers:
        documents, missing = await self.follow(urls)
        found = adding(Papers(), "", [*documents, *missing])
        return found.model_copy(update={"can_pass": bool(missing)})  # A page can come back, and a setting change.


def fetch_all(
    asking: Asking,
    classifier: Classifier,
    jobs: Sequence[Callable[[PaperFetcher], Awaitable[T]]],
    on_progress: Callable[[int, int], None],
) -> list[T]:
    async def run() -> Sequence[asyncio.Future[T]]:
        async with AsyncExitStack() as stack:
            fetcher = PaperFetcher(asking, classifier, stack)
            tasks = [asyncio.ensure_future(job(fetcher)) for job in jobs]
            waiting = set(tasks)
            while waiting:
                on_progress(len(tasks) - len(waiting), len(tasks))
                _, waiting = await asyncio.wait(waiting, timeout=1)
            await asyncio.gather(*tasks, return_exceptions=True)  # Or asyncio would log each error but the first.
        return tasks

    return [task.result() for task in asyncio.run(run())]
