"""The pages about the index as a whole."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Literal

import psycopg
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import RedirectResponse

from licensestream.queries import browse, rows, stats
from licensestream.queries.changes import ChangeFilter, changes_page
from licensestream.queries.extent import coverage, extents, inexact
from licensestream.queries.sample import sample_command
from licensestream.runtime.postgres import Database
from licensestream.schema.changes import Direction
from licensestream.schema.identity.ecosystems import INDEXED, MAX_PURL_LENGTH
from licensestream.schema.identity.purls import Wanted, parse_purl
from licensestream.upkeep.deadline import in_postgres
from licensestream.upkeep.health import health as measure
from licensestream.upkeep.health import without_postgres
from licensestream.web.browser.commands import command, quoted
from licensestream.web.index import TheIndex
from licensestream.web.rendering import package_address, page, render

_ROWS = 50
_ARRIVALS = 10
_ENTRIES = 100
_DECISION = "--license SPDX-ID --reason 'Read the terms'"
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
        chosen = rows.ecosystems(ecosystem)
        found, latest, caveat = stats.stats(db, chosen), browse.arrivals(db, _ARRIVALS), coverage(db).caveat(chosen)
    return page(request, "overview.html", stats=found, arrivals=latest, ecosystem=ecosystem, caveat=caveat)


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
        found, caveat = browse.search(db, q, _ROWS, after), coverage(db).caveat(rows.EVERY)
        known = extents(db, (one.wanted.key for one in found.verdicts))
    possible = [Wanted(one, q, None) for one in INDEXED if not after and re.fullmatch(_NAMES.get(one.name, _PART), q)]
    return page(
        request,
        "search.html",
        q=q,
        found=found,
        known=known,
        most=browse.MOST_MATCHES,
        caveat=caveat,
        missing=[one for one in possible if one.key not in known],
    )


def _caveat(db: Database, wanted: ChangeFilter) -> str:
    return coverage(db).caveat(rows.ecosystems(wanted.ecosystem))


@router.get("/changes")
def changes(request: Request, index: TheIndex, wanted: Filter, cursor: str = "") -> Response:
    wanted = replace(wanted, ecosystem=wanted.ecosystem or "all")
    with index.connection() as db:
        found = changes_page(db, wanted, _ROWS, cursor)
        doubts = {"inexact": inexact(db, found.changes), "caveat": _caveat(db, wanted)}
    return page(request, "changes.html", 200, found=found, wanted=vars(wanted), untracked=wanted.untracked, **doubts)


@router.get("/changes.atom")
def feed(request: Request, index: TheIndex, wanted: Filter, cursor: str = "") -> Response:
    """In pages, as RFC 5005 has them."""
    with index.connection() as db:
        found = changes_page(db, wanted, _ENTRIES, cursor)
        doubts = {"inexact": inexact(db, found.changes), "caveat": _caveat(db, wanted)}
    atom = render(
        "changes.atom",
        changes=found.changes,
        cursor=cursor,
        next_cursor=found.next_cursor,
        wanted=vars(wanted),
        site=str(request.base_url).rstrip("/"),
        updated=max((change.found_at for change in found.changes), default=datetime.fromtimestamp(0, UTC)),
        sample=sample_command(index.backend.config),
        **doubts,
    )
    return Response(atom, media_type="application/atom+xml; charset=utf-8")


def _target(document: stats.UnknownDocument) -> str:
    return f"{'--url' if document.kind == 'url' else '--sha256'} {quoted(document.target)}"


@router.get("/unknowns")
def unknowns(request: Request, index: TheIndex, ecosystem: rows.Choice = "all") -> Response:
    with index.connection() as db:
        chosen = rows.ecosystems(ecosystem)
        documents, packages = stats.unknown_documents(db, _ROWS, chosen), stats.stats(db, chosen).packages
    commands = [command(request, "override add", _target(one), _DECISION) for one in documents]
    return page(
        request, "unknowns.html", documents=documents, commands=commands, packages=packages, ecosystem=ecosystem
    )


@router.get("/health")
def health(request: Request, index: TheIndex) -> Response:
    def read(db: Database) -> Response:
        runs, rejects = browse.recent_runs(db, 20), browse.recent_rejects(db, 20)
        return page(request, "health.html", health=measure(index.backend, db), runs=runs, rejects=rejects)

    try:
        return in_postgres(index.backend, read)
    except psycopg.OperationalError as error:
        return page(request, "health.html", 503, health=without_postgres(index.backend, error))
