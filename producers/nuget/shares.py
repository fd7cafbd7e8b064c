"""A backfill's range as shares that lie end to end, each with a cursor. A share ends where the next one starts."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate

from licensestream.registries.nuget.catalog import Summary
from licensestream.schema.cursors import CatalogCursor
from licensestream.schema.timestamps import to_ticks

_MOST_SHARES = 64
_FEWEST_PAGES = 2  # A share also reads the pages on either side of it.


class Shares:
    """The range after `start` and up to `end`. Its first share has the range's own `name`, and the others add to it."""

    def __init__(self, name: str, start: str, end: str, pages: Sequence[Summary]) -> None:
        self._first, self._end, self._pages = CatalogCursor(name=name, start=start, position=start), end, pages
        self._commits = [page.commit for page in pages]
        self._leaves = [0, *accumulate(page.count for page in pages)]

    def of(self, stored: Mapping[str, CatalogCursor]) -> list[CatalogCursor]:
        """In order. With cursors that are old or absent, more seems to be left, and never less."""
        name = self._first.name
        later = [one for one in stored.values() if one.name.startswith(f"{name}/") and one.start < self._end]
        shares = [stored.get(name, self._first), *sorted(later, key=lambda one: one.start)]
        ends = [*(one.start for one in shares[1:]), self._end]
        return [one.model_copy(update={"end": max(end, one.position)}) for one, end in zip(shares, ends, strict=True)]

    def unfinished(self, stored: Mapping[str, CatalogCursor]) -> list[CatalogCursor]:
        *before, last = self.of(stored)
        # A page that is new since the last share was walked may begin inside it.
        has_news = last.pages is not None and last.pages < len(self._pages)
        return [one for one in before if one.position != one.end] + [last] * (has_news or last.position != last.end)

    def cut(self, stored: Mapping[str, CatalogCursor]) -> list[CatalogCursor]:
        """New shares for what is left, of about as many leaves each. None if the range has been cut before."""
        name = self._first.name
        if any(other.startswith(f"{name}/") for other in stored):
            return []
        position = stored.get(name, self._first).position
        pages = [page for page in self._pages if position < page.commit <= self._end]
        size = sum(page.count for page in pages) / _MOST_SHARES
        starts, count, leaves = set(), 0, 0
        for page in pages[:-_FEWEST_PAGES]:
            count, leaves = count + 1, leaves + page.count
            if count >= _FEWEST_PAGES and leaves >= size:
                starts.add(page.commit)
                count = leaves = 0
        return [CatalogCursor(name=f"{name}/{start}", start=start, position=start) for start in sorted(starts)]

    def progress(self, stored: Mapping[str, CatalogCursor]) -> tuple[int, int, str]:
        """About how many leaves are done and how many there are, and up to where nothing is left."""
        shares = self.of(stored)
        total = max(self._until(self._end) - self._until(self._first.start), 0)
        left = sum(self._until(one.end or self._end) - self._until(one.position) for one in shares)
        return total - left, total, next((one for one in shares if one.position != one.end), shares[-1]).position

    def _until(self, commit: str) -> int:
        """The index counts only whole pages, so a page's leaves are taken as evenly spread."""
        whole = bisect_right(self._commits, commit)
        if whole in (0, len(self._pages)):
            return self._leaves[whole]
        first, at, last = map(to_ticks, (self._commits[whole - 1], commit, self._commits[whole]))
        return self._leaves[whole] + self._pages[whole].count * (at - first) // (last - first)
