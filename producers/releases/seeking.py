"""Finds the place in a feed that a date stands for. Neither feed can be asked by date."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from licensestream.registries.releases.protocol import Changed, ChangeFeed, ReleaseRegistry, Unusable

_SAMPLE = 10


async def _modified(registry: ReleaseRegistry, name: str) -> str | None:
    with suppress(Unusable):
        if listing := await registry.listing(name):
            return max(filter(None, (listing.modified, *(one.uploaded for one in listing.versions))), default=None)
    return None


async def _time_of(page: Sequence[Changed], registry: ReleaseRegistry) -> str | None:
    """Of the first entry, or later. Where the feed has no times, it names each package at its last change."""
    if page[0].at:
        return page[0].at
    times = await asyncio.gather(*(_modified(registry, entry.name) for entry in page[:_SAMPLE]))
    return max(filter(None, times), default=None)


async def position_at(since: str, head: int, feed: ChangeFeed, registry: ReleaseRegistry) -> int:
    """Every change after `since` lies beyond it. A doubt makes it earlier."""
    low, high = 0, head
    while low < high:
        middle = (low + high) // 2
        page = await feed.after(middle)
        if page and (time := await _time_of(page, registry)) and time <= since:
            low = page[0].position
        else:
            high = middle
    return low
