"""Holds recorded projects against their policies, and keeps the outcomes in `standings`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from pydantic_core import to_json

from licensestream.gate.manifests.dependencies import printable
from licensestream.gate.report import OUTCOMES
from licensestream.licensing.policy.decisions import Decision, Policy
from licensestream.licensing.policy.parsing import parse_policies
from licensestream.runtime.postgres import Database
from licensestream.schema.identity.ecosystems import ecosystem_of
from licensestream.schema.projects import Affected, Gap, Notable, Scope
from licensestream.schema.verdicts import Verdict

MAX_ENTRIES = 1000

_IS_DUE = "s.judged_on IS DISTINCT FROM %(day)s OR s.record_offset <> p.record_offset"
_DUE = f"""
SELECT id, name, owner, commit, record_offset, policy, gaps,
       ARRAY(SELECT used FROM uses WHERE project = p.id AND NOT development),
       ARRAY(SELECT used FROM uses WHERE project = p.id AND development)
FROM (
    SELECT p.* FROM projects p LEFT JOIN standings s ON s.project = p.id WHERE {_IS_DUE}
    ORDER BY s.record_offset IS NOT DISTINCT FROM p.record_offset LIMIT %(most)s
) p
"""
_KEEP = """
INSERT INTO standings SELECT id, %s, %s, now(), %s, %s, %s, %s, %s, %s, %s FROM projects WHERE id = %s FOR KEY SHARE
ON CONFLICT (project) DO UPDATE
SET (record_offset, judged_on, judged_at, passed, packages, denied, warned, excepted, next_expiry, entries) = (
    excluded.record_offset, excluded.judged_on, excluded.judged_at, excluded.passed, excluded.packages,
    excluded.denied, excluded.warned, excluded.excepted, excluded.next_expiry, excluded.entries
)
"""

_policy = lru_cache(maxsize=256)(parse_policies)


class Judged(NamedTuple):
    project: Affected
    entries: list[Notable]
    """Failures first."""

    @property
    def failures(self) -> list[Notable]:
        return [one for one in self.entries if one.outcome == "denied"]


def _notable(name: str, version: str, verdict: Verdict | None, decision: Decision) -> Notable:
    why = f"{decision.why} {verdict.reasoning}" if verdict and decision.outcome != "excepted" else decision.why
    return Notable(
        name=name,
        version=version,
        purl=verdict and verdict.purl,
        license=verdict and verdict.license,
        outcome=decision.outcome,
        why=printable(why, 1000),
        expires=decision.waiver and decision.waiver.expires,
    )


def _of_gap(policy: Policy, gap: Gap, day: date) -> Decision:
    if gap.kind == "unresolved":
        ecosystem = ecosystem_of(gap.ecosystem) if gap.ecosystem else None
        return policy.of(gap.scope).decide_unresolved(gap.name, gap.requested, day, ecosystem)
    if gap.kind == "unrestored":
        return policy.decide_unrestored(gap.name, day)
    return policy.of(gap.scope).decide_file(gap.name, day, unread=gap.kind == "unread")


class _Bench:
    """Most packages pass on terms that thousands share, so only the others are judged one by one."""

    def __init__(self, db: Database, ids: set[int], day: date) -> None:
        self._db, self._day = db, day
        query = "SELECT array_agg(used) FROM used_verdicts WHERE used = ANY(%b::integer[]) GROUP BY terms"
        self._groups = [set(group) for (group,) in db.execute(query, [list(ids)], binary=True)]
        self._verdicts: dict[int, Verdict] = {}
        self._doubtful: dict[object, set[int]] = {}
        self._entries: dict[object, Notable] = {}
        self.known = set[int]().union(*self._groups)
        self._load(map(min, self._groups))
        self._samples = [self._verdicts.get(min(group)) for group in self._groups]

    def _load(self, ids: Iterable[int]) -> None:
        if lacking := [one for one in ids if one not in self._verdicts]:
            rows = self._db.execute("SELECT used, verdict::text FROM used_verdicts WHERE used = ANY(%s)", [lacking])
            self._verdicts |= {used: Verdict.model_validate_json(verdict) for used, verdict in rows}

    def _not_allowed(self, policy: Policy) -> set[int]:
        if (key := policy.merits) not in self._doubtful:
            pairs = zip(self._groups, self._samples, strict=True)
            groups = (group for group, one in pairs if not one or policy.on_merit(one).outcome != "allowed")
            self._doubtful[key] = set[int]().union(*groups)
        return self._doubtful[key]

    def entries(self, texts: tuple[str, ...], scope: Scope, ids: Sequence[int]) -> Iterator[Notable]:
        policy = _policy(texts).of(scope)
        self._load(doubtful := self._not_allowed(policy).intersection(ids))
        for number in doubtful & self._verdicts.keys():
            if (key := (texts, scope, number)) not in self._entries:
                verdict = policy.counted(self._verdicts[number])
                decision = policy.decide(verdict, self._day)
                self._entries[key] = _notable(verdict.wanted.label, verdict.version or "", verdict, decision)
            yield self._entries[key]


def _entries(
    bench: _Bench, texts: tuple[str, ...], gaps: list[object], uses: Sequence[list[int]], day: date
) -> list[Notable]:
    try:
        policy = _policy(texts)
    except ValueError as error:  # It was read when it was recorded, perhaps by another release.
        return [Notable(name="The policy", version="", outcome="denied", why=printable(f"It cannot be read: {error}"))]
    found = [*bench.entries(texts, "runtime", uses[0]), *bench.entries(texts, "development", uses[1])]
    found += (
        _notable(gap.name, gap.requested, None, _of_gap(policy, gap, day)) for gap in map(Gap.model_validate, gaps)
    )
    notable = (one for one in found if one.outcome not in ("allowed", "ignored"))
    return sorted(notable, key=lambda one: (OUTCOMES.index(one.outcome), one.name.lower(), one.version))


def any_due(db: Database, day: date) -> bool:
    query = f"SELECT FROM projects p LEFT JOIN standings s ON s.project = p.id WHERE {_IS_DUE} LIMIT 1"
    return bool(db.execute(query, {"day": day}).rowcount)


def reopen(db: Database, used: Sequence[int]) -> None:
    """Makes the projects due that use any of these."""
    if used:
        users = "SELECT project FROM uses WHERE used = ANY(%s)"
        db.execute(f"UPDATE standings SET judged_on = NULL WHERE project IN ({users})", [list(used)])


def judge(db: Database, day: date, most: int) -> list[Judged]:
    """Some of those that are due, new records first. One that uses a version with no verdict yet stays due."""
    due = db.execute(_DUE, {"day": day, "most": most}, binary=True).fetchall()
    bench = _Bench(db, set[int]().union(*(ids for row in due for ids in row[-2:])), day)
    waiting = {used for (used,) in db.execute("SELECT used FROM unjudged")} - bench.known
    judged, rows = [], []
    for number, name, owner, commit, offset, policy, gaps, *uses in due:
        if any(not waiting.isdisjoint(ids) for ids in uses):
            continue
        entries = _entries(bench, tuple(policy), gaps, uses, day)
        counts, packages = (
            Counter(one.outcome for one in entries),
            sum(len(bench.known.intersection(ids)) for ids in uses),
        )
        ends = min((one.expires for one in entries if one.outcome == "excepted" and one.expires), default=None)
        figures = packages, counts["denied"], counts["warned"], counts["excepted"]
        rows.append(
            (offset, day, not counts["denied"], *figures, ends, to_json(entries[:MAX_ENTRIES]).decode(), number)
        )
        judged.append(Judged(Affected(project=name, owner=owner, commit=commit), entries))
    db.cursor().executemany(_KEEP, rows)
    return judged
