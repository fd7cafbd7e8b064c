"""The pages about the index as a whole."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import RedirectResponse

from licensestream.queries import browse, rows, stats
from licensestream.queries.changes import ChangeFilter, changes_page
from licensestream.schema.changes import Direction
from licensestream.schema.identity.ecosystems import INDEXED, MAX_PURL_LENGTH
from licensestream.schema.identity.purls import Wanted, parse_purl
from licensestream.upkeep.health import health as measure
from licensestream.web.index import TheIndex
from licensestream.web.rendering import package_address, page, render

_ROWS = 50
_ARRIVALS = 10
_PART = r"\w[\w.-]{0,127}"
_NAMES = {"npm": f"(@{_PART}/)?{_PART}", "maven": f"{_PART}[:/]{_PART}"}
"""What is worth offering to ask a registry for."""

router = APIRouter()


async def _filter(
    package: str = "",
    since: str = "",
    until: str = "",
    direction: Direction | Literal[""] = "",
    ecosystem: rows.Choice | Literal[""] = "",
) -> ChangeFilter:
    """A form sends its empty fields too."""
    return ChangeFilter(package.strip() or None, since or None, until or None, direction or None, ecosystem or None)


Filter = Annotated[ChangeFilter, Depends(_filter)]


@router.get("/")
def overview(request: Request, index: TheIndex, ecosystem: rows.Choice = "all") -> Response:
    with index.connection() as db:
        found, latest = stats.stats(db, rows.ecosystems(ecosystem)), browse.arrivals(db, _ARRIVALS)
    return page(request, "overview.html", stats=found, arrivals=latest, ecosystem=ecosystem)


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
    if "@" in q[1:] or q.lower().startswith("pkg:"):
        wanted = parse_purl(f"pkg:npm/%40{q[1:]}" if q[0] == "@" else q)
        if wanted.ecosystem.indexed:
            return RedirectResponse(package_address(wanted.reference, wanted.version), 303)
        return page(request, "imported.html", q=q, verdict=index.answers(offline=True).verdicts([q])[0])
    with index.connection() as db:
        found = browse.search(db, q, _ROWS + 1, after)
    names, held = list(dict.fromkeys(one.wanted.key.name for one in found)), {one.wanted.key for one in found}
    possible = [Wanted(one, q, None) for one in INDEXED if not after and re.fullmatch(_NAMES.get(one.name, _PART), q)]
    return page(
        request,
        "search.html",
        q=q,
        found=[one for one in found if one.wanted.key.name not in names[_ROWS:]],
        more=names[_ROWS - 1] if names[_ROWS:] else None,
        missing=[one for one in possible if one.key not in held],
    )


@router.get("/changes")
def changes(request: Request, index: TheIndex, wanted: Filter, cursor: str = "") -> Response:
    wanted = replace(wanted, ecosystem=wanted.ecosystem or "all")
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
def unknowns(request: Request, index: TheIndex, ecosystem: rows.Choice = "all") -> Response:
    with index.connection() as db:
        chosen = rows.ecosystems(ecosystem)
        documents, packages = stats.unknown_documents(db, _ROWS, chosen), stats.stats(db, chosen).packages
    return page(request, "unknowns.html", documents=documents, packages=packages, ecosystem=ecosystem)


@router.get("/health")
def health(request: Request, index: TheIndex) -> Response:
    with index.connection() as db:
        runs, rejects = browse.recent_runs(db, 20), browse.recent_rejects(db, 20)
        return page(request, "health.html", health=measure(index.backend, db), runs=runs, rejects=rejects)
