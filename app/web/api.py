"""The JSON API."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import psycopg
from fastapi import APIRouter, File, HTTPException, Query, Response, UploadFile
from prometheus_client import CONTENT_TYPE_LATEST

from licensestream.gate.answers import NOT_INDEXED, InForce
from licensestream.gate.notices.keeping import BUSY
from licensestream.queries import rows
from licensestream.queries import stats as shares
from licensestream.queries.answers.wire import (
    WAIT_SECONDS_A_REQUEST,
    Batch,
    EvidenceOverrides,
    Histories,
    ManyPapers,
    Names,
    Problem,
    Purls,
    Verdicts,
    Versions,
)
from licensestream.queries.changes import ChangeFilter, Changes, changes_page
from licensestream.schema.changes import Direction
from licensestream.schema.identity.purls import parse_purl
from licensestream.schema.verdicts import FETCH_PENDING, Verdict
from licensestream.upkeep import metrics as prometheus
from licensestream.web.index import Index, TheIndex
from licensestream.web.uploads import NoticesFormat, ReportFormat, Upload

_RETRY_SECONDS = 5
_NOTHING_STORED: dict[int | str, dict[str, Any]] = {404: {"model": Problem, "description": "None is stored."}}
_A_FILE: dict[int | str, dict[str, Any]] = {200: {"content": {"application/octet-stream": {}}}}

Manifests = Annotated[list[UploadFile], File(description="Lock files, project files or SBOMs.")]
Scope = Literal["all", "runtime"]
Purl = Annotated[
    str,
    Query(
        description="A purl, or Name@version. Without a version, the latest listed.",
        examples=["pkg:nuget/Newtonsoft.Json@13.0.3"],
    ),
]
Offline = Annotated[bool, Query(description="Answer from the index alone.")]
Chosen = Annotated[rows.Choice | None, Query(description="Whose packages. Unless set, NuGet's.")]

router = APIRouter(
    responses={
        "4XX": {"model": Problem, "description": "The request is wrong, too large, or lacks the token."},
        503: {"model": Problem, "description": "The server is busy, or Postgres, Kafka or a registry did not answer."},
    }
)
probes = APIRouter()


def _answer(
    index: Index, response: Response, purls: Sequence[str], private: Sequence[str], offline: bool
) -> list[Verdict]:
    answers = index.answers(offline)
    verdicts = answers.verdicts(purls, private)
    if answers.demand and any(NOT_INDEXED in verdict.flags for verdict in verdicts):
        response.headers["Retry-After"] = str(_RETRY_SECONDS)
    return verdicts


@router.get("/api/v1/verdicts")
def verdict(index: TheIndex, response: Response, purl: Purl, offline: Offline = False) -> Verdict:
    """One verdict, fetched from its registry if the index lacks it.

    `unknown_reason: not_found` means that there is no such version, unless `flags` holds `not_indexed`.
    Then the registry has not answered for it yet, and `Retry-After` is set if asking again can help.
    """
    return _answer(index, response, [purl], (), offline)[0]


@router.post("/api/v1/verdicts")
def verdicts(index: TheIndex, response: Response, batch: Batch) -> Verdicts:
    """A verdict for each purl, as `GET` would give it."""
    found = _answer(index, response, batch.purls, batch.private, batch.offline)
    pending = list(dict.fromkeys(one.purl for one in found if FETCH_PENDING in one.flags))
    if pending and batch.wait_seconds and index.demand and not batch.offline:
        seconds = min(batch.wait_seconds, WAIT_SECONDS_A_REQUEST)
        if index.demand.complete(list(map(parse_purl, pending)), seconds, batch.wait_seconds, lambda _done: None):
            response.headers.setdefault("Retry-After", "1")
        completed = dict(zip(pending, index.answers(offline=True).verdicts(pending), strict=True))
        found = [completed[one.purl] if FETCH_PENDING in one.flags else one for one in found]
    return Verdicts(verdicts=found)


@router.get("/api/v1/versions")
def versions(
    index: TheIndex, name: Annotated[str, Query(examples=["Serilog", "pkg:npm/husky"])], offline: Offline = False
) -> Versions:
    """The verdicts on all of a package's versions. `name` is a NuGet name, or a purl."""
    return Versions(versions=index.answers(offline).histories([name])[0])


@router.post("/api/v1/versions")
def histories(index: TheIndex, batch: Names) -> Histories:
    """The versions of several packages, as `GET` would give them."""
    return Histories(histories=index.answers(batch.offline).histories(batch.names))


@router.get("/api/v1/leaf", responses=_NOTHING_STORED)
def leaf(index: TheIndex, purl: Purl) -> Response:
    """The catalog leaf behind an indexed version's verdict, byte for byte.

    For npm, PyPI and Maven it is the registry's own record: JSON, or else plain text.
    """
    if (found := index.answers().leaf(purl)) is None:
        raise HTTPException(404, "The index holds no leaf for that version. Ask for its verdict first.")
    is_json = parse_purl(purl).ecosystem.has_catalog or found.startswith(b"{")
    return Response(found, media_type="application/json" if is_json else "text/plain")


@router.get(
    "/api/v1/text",
    response_class=Response,
    responses=_NOTHING_STORED | {200: {"content": {"text/plain": {}}}},
)
def text(index: TheIndex, purl: Purl) -> Response:
    """The licence text behind an indexed version's verdict."""
    if (found := index.answers().text(purl)) is None:
        raise HTTPException(404, "That version is not indexed, or its verdict rests on no licence text.")
    return Response(found, media_type="text/plain")


@router.get("/api/v1/evidence-overrides")
def evidence_overrides(index: TheIndex) -> EvidenceOverrides:
    """The overrides of licence URLs and texts, which `check` applies to the private packages that it reads itself."""
    return EvidenceOverrides(overrides=index.answers(offline=True).evidence_overrides())


@router.get("/api/v1/rules")
def rules(index: TheIndex) -> InForce:
    """The rules that the index judges by, which a report names."""
    return index.answers(offline=True).rules()


@router.post("/api/v1/papers")
def papers(index: TheIndex, response: Response, batch: Purls) -> ManyPapers:
    """Each version's licence and notice files, fetched once and kept. `Retry-After` is set if some had to wait."""
    found = index.papers(batch.offline).of(batch.purls)
    if any(BUSY.faults[0] in one.faults for one in found):
        response.headers["Retry-After"] = str(_RETRY_SECONDS)
    return ManyPapers(papers=found)


@router.post("/api/v1/check", response_class=Response, responses=_A_FILE)
def check(
    index: TheIndex,
    manifest: Manifests,
    policy: UploadFile | None = None,
    format: ReportFormat = "json",
    scope: Scope = "all",
) -> Response:
    """The report of `licensestream check`, or an SBOM. The header `Licensestream-Passed` is `true` or `false`."""
    return Upload.of(index, manifest, policy).report_file(format, runtime_only=scope == "runtime")


@router.post("/api/v1/notices", response_class=Response, responses=_A_FILE)
def notices(
    index: TheIndex,
    manifest: Manifests,
    policy: UploadFile | None = None,
    format: NoticesFormat = "json",
    scope: Scope = "runtime",
) -> Response:
    """The third-party notices. The header `Licensestream-Complete` is `true` or `false`."""
    return Upload.of(index, manifest, policy).notices_file(format, runtime_only=scope == "runtime")


@router.get("/api/v1/changes")
def changes(
    index: TheIndex,
    package: Annotated[str | None, Query(description="A NuGet name, or a purl.")] = None,
    since: Annotated[str | None, Query(description="The later version was uploaded at or after this time.")] = None,
    until: Annotated[str | None, Query(description="The later version was uploaded before this time.")] = None,
    direction: Direction | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    cursor: Annotated[str | None, Query(description="The `next_cursor` of the page before.")] = None,
    ecosystem: Chosen = None,
) -> Changes:
    """Relicensings as they now stand, newest first."""
    with index.connection() as db:
        return changes_page(db, ChangeFilter(package, since, until, direction, ecosystem), limit, cursor)


@router.get("/api/v1/stats")
def stats(index: TheIndex, ecosystem: Chosen = None) -> shares.Stats:
    """The licence shares, by version and by package."""
    with index.connection() as db:
        return shares.stats(db, rows.ecosystems(ecosystem))


@router.get("/healthz")
async def healthz(index: TheIndex) -> dict[str, str]:
    """200 if this server can answer, and 503 if not. `/metrics` has the pipeline's health."""
    await index.connections.probe()
    return {"status": "ok"}


@probes.get("/livez", response_class=Response)
async def livez() -> Response:
    """200 while the server runs. It needs no token, and has no body."""
    return Response()


@probes.get("/readyz", response_class=Response, responses={503: {"description": "It cannot read the index."}})
async def readyz(index: TheIndex) -> Response:
    """200 if the server can read the index. It needs no token, and has no body."""
    try:
        await index.connections.probe()
    except psycopg.Error:
        return Response(status_code=503)
    return Response()


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(index: TheIndex) -> Response:
    """Rates, lag, verdicts and gates, for Prometheus."""
    return Response(prometheus.render_promptly(index.backend), media_type=CONTENT_TYPE_LATEST)
