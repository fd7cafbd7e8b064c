"""The pages about the index as a whole."""

import re
from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import RedirectResponse

from licensestream.queries import browse, stats
from licensestream.queries.changes import ChangeFilter, changes_page
from licensestream.schema.changes import Direction
from licensestream.schema.identity.ecosystems import MAX_PURL_LENGTH
from licensestream.schema.identity.nuget import fold
from licensestream.schema.identity.purls import parse_purl
from licensestream.upkeep.health import health as measure
from licensestream.web.index import TheIndex
from licensestream.web.rendering import package_address, page, render

_ROWS = 50
_ARRIVALS = 10
_ID = re.compile(r"\w[\w.-]{0,127}")

router = APIRouter()


async def _filter(
    package: str = "", since: str = "", until: str = "", direction: Direction | Literal[""] = ""
) -> ChangeFilter:
    """A form sends its empty fields too."""
    return ChangeFilter(package.strip() or None, since or None, until or None, direction or None)


Filter = Annotated[ChangeFilter, Depends(_filter)]


@router.get("/")
def overview(request: Request, index: TheIndex) -> Response:
    with index.connection() as db:
        return page(request, "overview.html", stats=stats.stats(db), arrivals=browse.arrivals(db, _ARRIVALS))


@router.get("/arrivals")
def arrivals(request: Request, index: TheIndex) -> Response:
    """The part of the overview that refreshes itself."""
    with index.connection() as db:
        return page(request, "arrivals.html", arrivals=browse.arrivals(db, _ARRIVALS))


@router.get("/search")
def search(
    request: Request, index: TheIndex, q: Annotated[str, Query(max_length=MAX_PURL_LENGTH)] = "", after: str = ""
) -> Response:
    q = q.strip()
    if "@" in q or q.lower().startswith("pkg:"):
        wanted = parse_purl(q)
        if wanted.ecosystem.has_catalog:
            return RedirectResponse(package_address(wanted.name, wanted.version), 303)
        return page(request, "imported.html", q=q, verdict=index.answers(offline=True).verdicts([q])[0])
    with index.connection() as db:
        found = browse.search(db, q, _ROWS + 1, after)
    exact = bool(found) and fold(found[0].name) == fold(q)
    missing = not (exact or after) and _ID.fullmatch(q)
    more = found[_ROWS - 1].name if len(found) > _ROWS else None
    return page(request, "search.html", q=q, found=found[:_ROWS], more=more, missing=missing)


@router.get("/changes")
def changes(request: Request, index: TheIndex, wanted: Filter, cursor: str = "") -> Response:
    with index.connection() as db:
        found = changes_page(db, wanted, _ROWS, cursor)
    return page(request, "changes.html", found=found, wanted=vars(wanted), untracked=wanted.untracked)


@router.get("/changes.atom")
def feed(request: Request, index: TheIndex, wanted: Filter) -> Response:
    with index.connection() as db:
        found = changes_page(db, wanted, 100).changes
    updated = max((change.found_at for change in found), default=datetime.fromtimestamp(0, UTC))
    site = str(request.base_url).rstrip("/")
    atom = render("changes.atom", changes=found, wanted=vars(wanted), site=site, updated=updated)
    return Response(atom, media_type="application/atom+xml; charset=utf-8")


@router.get("/unknowns")
def unknowns(request: Request, index: TheIndex) -> Response:
    with index.connection() as db:
        documents = stats.unknown_documents(db, _ROWS)
        return page(request, "unknowns.html", documents=documents, packages=stats.stats(db).packages)


@router.get("/health")
def health(request: Request, index: TheIndex) -> Response:
    with index.connection() as db:
        runs, rejects = browse.recent_runs(db, 20), browse.recent_rejects(db, 20)
        return page(request, "health.html", health=measure(index.backend, db), runs=runs, rejects=rejects)
