"""Asks again for pending documents, for someone who is waiting for the verdict."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import nullcontext

from licensestream.registries.http.missing_documents import Postponed, seconds_until_useful
from licensestream.schema.leaves import Document, MissingDocument
from licensestream.schema.retries import worth_asking_again

PAUSES = (1, 2, 4, 8, 15, 30)
"""After a passing fault. Waiting out a host's `Retry-After` uses none of them up."""

Outcome = tuple[tuple[Document, ...], tuple[MissingDocument, ...]]


def can_pass(miss: MissingDocument) -> bool:
    """Neither a file's 404 nor a dead host is worth holding a build up for."""
    return not miss.rest.down if isinstance(miss, Postponed) else worth_asking_again([miss])


async def insisting(
    fetch: Callable[[tuple[Document, ...]], Awaitable[Outcome]],
    so_far: Outcome,
    slots: asyncio.Semaphore,
    horizon: float,
) -> AsyncIterator[Outcome]:
    """The outcome of each try, until none can help before `horizon`. `fetch` is given the documents that are held."""
    (documents, missing), pauses = so_far, iter(PAUSES)
    while True:
        # Links queue by their host, where a slow one holds no other back.
        async with nullcontext() if all(miss.origin == "url" for miss in missing) else slots:
            documents, missing = await fetch(documents)
        yield documents, missing
        if not (passing := list(filter(can_pass, missing))):
            return
        pause = seconds_until_useful(passing)
        if not all(isinstance(miss, Postponed) and miss.throttled for miss in passing):
            pause = max(pause, next(pauses, math.inf))
        if time.monotonic() + pause > horizon:
            return
        await asyncio.sleep(pause)
