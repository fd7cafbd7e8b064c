"""The order in which leaves are listed, and where a cursor may rest, for any layout of pages."""

import asyncio
from itertools import pairwise

import httpx
from hypothesis import given
from hypothesis import strategies as st

from licensestream.registries.nuget.catalog import CatalogPages, Item, Mark
from licensestream.registries.nuget.settings import NuGetSettings
from licensestream.runtime.run import Run
from licensestream.schema.cursors import CatalogCursor
from licensestream.schema.rejects import Reject
from licensestream.schema.timestamps import BEGINNING, from_ticks


def stamp(commit):
    """100 ns apart, and trimmed as nuget.org trims them."""
    return from_ticks(17 * 10**15 + commit)[:-1].rstrip("0").rstrip(".") + "Z"


class Layout:
    """Pages of (commit, name), served from memory. `claims` makes the index wrong about a page's last commit."""

    def __init__(self, pages, claims=None):
        self.pages, self.claims, self.asked = pages, claims or {}, []

    async def get_if_changed(self, url, _previous, **_):
        self.asked.append(url)
        if url == "index":
            items = [
                {"@id": f"page{n}", "commitTimeStamp": stamp(self.claims.get(n, max(page)[0])), "count": len(page)}
                for n, page in enumerate(self.pages)
            ]
        else:
            items = [
                {"@id": name, "commitTimeStamp": stamp(commit) if name else "yesterday"}
                for commit, name in self.pages[int(url[4:])]
            ]
        return httpx.Response(200, json={"items": items[1::2] + items[::2]})

    def listed(self, mark=None, max_pages=None):
        cursor = CatalogCursor(name="test", start=BEGINNING, **(mark._asdict() if mark else {"position": BEGINNING}))

        async def read():
            pages = CatalogPages(self, "index", NuGetSettings(), Run("test"), patience=1, max_pages=max_pages)
            await pages.refresh()
            return [entry async for entry in pages.after(cursor)]

        return asyncio.run(read())


def names(entries):
    return [entry.url for entry in entries if isinstance(entry, Item)]


@st.composite
def layouts(draw):
    """Commits span pages, a page may begin before the last one ended, and a leaf may be listed twice."""
    commits = sorted(draw(st.lists(st.integers(1, 25), min_size=1, max_size=30)))
    items, size = [(commit, f"leaf{n}") for n, commit in enumerate(commits)], draw(st.integers(3, 6))
    pages = [items[first : first + size] for first in range(0, len(items), size)]
    for page, following in pairwise(pages):
        match draw(st.sampled_from(["apart", "overlap", "repeat"])):
            case "overlap":
                following.insert(0, page.pop(-2))
            case "repeat":
                following.insert(0, page[-1])
    return pages, sorted(name for _, name in items)


@given(layouts())
def test_each_leaf_is_listed_once_and_in_commit_order(layout):
    pages, expected = layout
    entries = Layout(pages).listed()
    assert sorted(names(entries)) == expected
    commits = [entry.commit for entry in entries if isinstance(entry, Item)]
    assert commits == sorted(commits)


@given(layouts(), st.data())
def test_resuming_from_any_mark_gives_exactly_the_rest(layout, data):
    catalog = Layout(layout[0])
    entries = catalog.listed()
    at = data.draw(st.sampled_from([n for n, entry in enumerate(entries) if isinstance(entry, Mark)]))
    assert names(catalog.listed(entries[at])) == names(entries[at:])


@given(layouts())
def test_a_catalog_that_grows_a_page_at_a_time_loses_no_leaf(layout):
    pages, expected = layout
    mark, seen = None, set()
    for count in range(1, len(pages) + 1):
        entries = Layout(pages[:count]).listed(mark)
        seen.update(names(entries))
        mark = entries[-1] if entries else mark
    assert sorted(seen) == expected


@given(layouts())
def test_runs_capped_at_one_page_reach_the_end(layout):
    pages, expected = layout
    mark, seen = None, []
    for _ in pages:
        entries = Layout(pages).listed(mark, max_pages=1)
        seen += names(entries)
        mark = entries[-1] if entries else mark
    assert sorted(seen) == expected


def test_a_page_that_ends_later_than_the_index_says_is_still_read():
    catalog = Layout([[(1, "a"), (2, "b"), (4, "c")], [(5, "d")]], claims={0: 2})
    assert names(catalog.listed(Mark(stamp(3), 2))) == ["c", "d"]


def test_a_commit_that_the_index_does_not_know_yet_waits():
    entries = Layout([[(1, "a"), (2, "b")]], claims={0: 1}).listed()
    assert names(entries) == ["a"]
    assert entries[-1].position == entries[0].commit


def test_old_pages_are_not_fetched():
    catalog = Layout([[(n, f"leaf{n}")] for n in range(1, 13)])
    assert names(catalog.listed(Mark(stamp(11), 12))) == ["leaf12"]
    assert catalog.asked == ["index", "page10", "page11"]


def test_an_unreadable_item_is_rejected_alone():
    entries = Layout([[(1, "a"), (1, ""), (2, "b")]]).listed()
    assert names(entries) == ["a", "b"]
    assert [entry.origin for entry in entries if isinstance(entry, Reject)] == ["page0"]
