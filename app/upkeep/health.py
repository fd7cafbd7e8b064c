"""The quality gates, the stages and the catalog's coverage, from Postgres and the embedded servers' disk."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Literal

from licensestream.producers.releases.settings import TrackSettings
from licensestream.runtime.findings import Finding, reachable, unreachable
from licensestream.runtime.logs import redact
from licensestream.runtime.postgres import Database, tracked
from licensestream.schema.record import Model
from licensestream.schema.timestamps import BEGINNING
from licensestream.services.backend import Backend
from licensestream.services.settings import QualitySettings, UpkeepSettings
from licensestream.upkeep import tables
from licensestream.upkeep.sentry import disk_findings

_ALWAYS_SHOWN = ("produce-nuget", "produce-spdx", "stream", "sink", "maintain")
_OPTIONAL = ("produce-releases", "produce-license-db", "serve")
"""One of these that failed a day ago, and was never started again, is taken to be unwanted."""


class Gate(Model):
    name: str
    level: Literal["blocking", "warning", "freshness"]
    passed: bool
    detail: str
    cause: str | None = None
    """For an outage or its warning, a word or two such as `unreachable`."""


class Stage(Model):
    stage: str
    status: Literal["running", "finished", "failed", "never_run"] = "never_run"
    heartbeat_at: datetime | None = None
    lag_events: int | None = None
    lag_seconds: float | None = None
    """How long its oldest waiting event has waited. For the catalog, how long ago it was last seen to its end."""
    watermark: str | None = None
    error: str | None = None


class Span(Model):
    """Postgres has heard of every commit after `start`, up to and including `end`."""

    start: str
    end: str

    def __str__(self) -> str:
        return f"{'the beginning' if self.start == BEGINNING else self.start} to {self.end}"


class Health(Model):
    ok: bool
    """Whether every blocking gate passes."""
    gates: list[Gate]
    stages: list[Stage]
    coverage: list[Span]
    state: Literal["healthy", "warning", "stopped", "failing"]
    """`stopped` if nothing is broken but a stage is not running, as after `up --once`."""
    summary: str


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


def _content_gates(db: Database, limits: QualitySettings) -> Iterator[Gate]:
    version, approved, share, earlier, rejects = tables.content(db)
    yield Gate(
        name="spdx_list",
        level="blocking",
        passed=version is not None and approved >= limits.min_osi_approved,
        detail=f"List {version} has {approved} OSI-approved licences; {limits.min_osi_approved} are needed."
        if version
        else "There is no SPDX list. Run `licensestream produce spdx --once`, with a sink running.",
    )
    yield Gate(
        name="unknown_share",
        level="warning",
        passed=(share or 0) <= limits.max_unknown_percent,
        detail="There are no versions yet."
        if share is None
        else f"{share:.1f}% of versions are unknown; the limit is {limits.max_unknown_percent:g}%.",
    )
    jump = None if share is None or earlier is None else share - earlier
    yield Gate(
        name="unknown_jump",
        level="warning",
        passed=(jump or 0) <= limits.max_unknown_jump_percent,
        detail="No replay has given a share to compare with."
        if jump is None
        else f"{jump:+.1f} points since the last replay; the limit is {limits.max_unknown_jump_percent:g}.",
    )
    yield Gate(
        name="rejects",
        level="warning",
        passed=rejects <= limits.max_rejects_per_hour,
        detail=f"{rejects:,} in the past hour; the limit is {limits.max_rejects_per_hour:,}.",
    )


def _freshness_gates(ages: dict[str, timedelta], limits: QualitySettings) -> Iterator[Gate]:
    for name, stages, limit in (
        ("catalog_fresh", ["produce-nuget"], timedelta(hours=limits.catalog_fresh_hours)),
        ("spdx_fresh", ["produce-spdx"], timedelta(days=limits.spdx_fresh_days)),
        ("classification_fresh", ["stream", "sink"], timedelta(hours=limits.classification_fresh_hours)),
    ):
        age = max(ages[stage] for stage in stages) if all(stage in ages for stage in stages) else None
        when = "Never checked" if age is None else f"Last checked {duration(age.total_seconds())} ago"
        detail = f"{when}; the limit is {duration(limit.total_seconds())}."
        yield Gate(name=name, level="freshness", passed=age is not None and age <= limit, detail=detail)


def _release_gates(db: Database, interval: float, limits: QualitySettings) -> Iterator[Gate]:
    """Only for what is tracked or followed."""
    for one in tracked.standings(db):
        allowed = 2 * interval + limits.catalog_fresh_hours * 3600
        detail = f"{one.packages:,} tracked; the longest unasked has waited {duration(one.waited_seconds)}"
        failing = f" {one.failing:,} did not answer: {one.error}" if one.failing else ""
        passed = one.waited_seconds <= allowed and not one.failing
        detail = f"{detail}, and the limit is {duration(allowed)}.{failing}"
        yield Gate(name=f"{one.ecosystem}_tracked", level="freshness", passed=passed, detail=detail)
    for cursor, position, waiting, seconds in tables.feeds(db):
        allowed = limits.catalog_fresh_hours * 3600
        detail = f"At {position:,}, with {waiting:,} packages put off. Last read to its end {duration(seconds)} ago"
        detail = f"{detail}; the limit is {duration(allowed)}."
        yield Gate(name=f"{cursor.partition('/')[0]}_feed", level="freshness", passed=seconds <= allowed, detail=detail)


def _stages(db: Database, ages: dict[str, timedelta], measured: tables.Lags, dead_seconds: float) -> list[Stage]:
    lags: dict[str, tuple[int | None, float | None]] = {**tables.lags_of_last_minute(db), **measured}
    stages = {name: Stage(stage=name) for name in _ALWAYS_SHOWN}
    for name, status, beat, done, total, watermark, error in tables.last_runs(db, dead_seconds):
        stages[name] = Stage(stage=name, status=status, heartbeat_at=beat, watermark=watermark, error=error)
        if name == "produce-nuget" and name in ages:
            lags[name] = max(0, total - done), ages[name].total_seconds()
        elif status == "running" and total and name not in ("stream", "sink"):
            lags[name] = max(0, total - done), None
    return [
        stage.model_copy(update=dict(zip(("lag_events", "lag_seconds"), lags.get(name, (None, None)), strict=True)))
        for name, stage in stages.items()
    ]


def _coverage(db: Database) -> list[Span]:
    spans: list[Span] = []
    for start, end in sorted(row for row in tables.catalog_cursors(db) if all(row) and row[0] < row[1]):
        if spans and start <= spans[-1].end:
            spans[-1] = Span(start=spans[-1].start, end=max(end, spans[-1].end))
        else:
            spans.append(Span(start=start, end=end))
    return spans


def _stage_faults(stages: list[Stage], loops: dict[str, tuple[int, str | None]]) -> Finding:
    faults, cause, yesterday = [], None, datetime.now(UTC) - timedelta(days=1)
    for one in stages:
        wanted = one.stage in _ALWAYS_SHOWN or (one.stage in _OPTIONAL and (one.heartbeat_at or yesterday) > yesterday)
        if wanted and one.stage in loops and one.status != "finished":
            count, error = loops[one.stage]
            faults.append(f"{one.stage} keeps crashing, {count} times of late. {(error or '')[:300]}".strip())
            cause = cause or "stage crashing"
        elif wanted and one.status == "failed":
            faults.append(f"{one.stage} is down. {(one.error or '')[:300]}".strip())
            cause = "stage down"
    return Finding("stages_alive", "blocking", " ".join(faults) or "No stage has died.", cause)


def _gates(findings: Iterable[Finding]) -> list[Gate]:
    """One for each name. It fails if any stage says so."""
    chosen: dict[str, Finding] = {}
    for one in findings:
        if one.name not in chosen or (one.cause and not chosen[one.name].cause):
            chosen[one.name] = one
    return [Gate(**one._asdict(), passed=not one.cause) for one in chosen.values()]


def _judged(gates: list[Gate], stages: list[Stage], coverage: list[Span]) -> Health:
    failed = sorted((gate for gate in gates if not gate.passed), key=lambda gate: not gate.cause)
    state: Literal["healthy", "warning", "stopped", "failing"]
    if blocking := [gate.detail for gate in failed if gate.level == "blocking"]:
        state, summary = "failing", " ".join(blocking)
    elif idle := [one.stage for one in stages if one.stage in _ALWAYS_SHOWN and one.status != "running"]:
        said = [f"Not running: {', '.join(idle)}. The index is not kept up to date until they are started."]
        state, summary = "stopped", " ".join(said + [gate.detail for gate in failed if gate.cause])
    elif failed:
        state, summary = "warning", " ".join(one.detail if one.cause else f"{one.name}: {one.detail}" for one in failed)
    else:
        state, summary = "healthy", "Every stage is running, and every gate passes."
    return Health(ok=not blocking, gates=gates, stages=stages, coverage=coverage, state=state, summary=summary)


def of_findings(findings: Iterable[Finding]) -> Health:
    return _judged(_gates(findings), [], [])


def without_postgres(backend: Backend, error: Exception, seen: Iterable[Finding] = ()) -> Health:
    """All that can be said while the database gives no answer."""
    why = redact(str(error).strip().partition("\n")[0], backend.config.secrets)
    return of_findings([*disk_findings(backend), unreachable("postgres", "Postgres", why), *seen])


def health(backend: Backend, db: Database, lags: tables.Lags | None = None, seen: Iterable[Finding] = ()) -> Health:
    """Without `lags`, it gives those that `maintain` measured within the last minute. `seen` is the caller's own."""
    limits, dead_seconds = backend.config.get(QualitySettings), backend.config.get(UpkeepSettings).dead_run_seconds
    ages = tables.time_since_checks(db)
    gates = [*_content_gates(db, limits), *_freshness_gates(ages, limits)]
    gates += _release_gates(db, backend.config.get(TrackSettings).track_seconds, limits)
    stages = _stages(db, ages, lags or {}, dead_seconds)
    findings = [*disk_findings(backend), reachable("postgres", "Postgres"), *seen, *tables.findings(db, dead_seconds)]
    findings.append(_stage_faults(stages, tables.crash_loops(db, dead_seconds)))
    return _judged(gates + _gates(findings), stages, _coverage(db))
