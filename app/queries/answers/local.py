"""Answers from Postgres."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from licensestream.gate.answers import NOT_INDEXED, InForce
from licensestream.queries import rows, rules
from licensestream.queries.answers import fallbacks, fetch_log
from licensestream.queries.answers.awaiting import Unanswered
from licensestream.queries.answers.demand import Demand
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.postgres import Database, tracked
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.identity.ecosystems import PackageKey
from licensestream.schema.identity.purls import Wanted, parse_purl, private_among
from licensestream.schema.rules import Override
from licensestream.schema.topics import Topic, lane_of
from licensestream.schema.verdicts import FETCH_PENDING, Evidence, Finding, Verdict


@dataclass(frozen=True)
class LocalAnswers:
    kafka: Kafka
    connection: Callable[[], AbstractContextManager[Database]]
    """Lends a connection. None is held while a registry is asked, so a slow fetch cannot drain a pool."""
    demand: Demand | None
    """None to stay offline."""

    def verdicts(self, purls: Sequence[str], private: Sequence[str] = ()) -> list[Verdict]:
        asked = [parse_purl(purl) for purl in purls]
        distinct = list(dict.fromkeys(asked))
        hidden = private_among(distinct, private)
        public = [one for one in distinct if one.ecosystem.indexed and one not in hidden]
        unanswered: dict[Wanted, Unanswered] = {}

        def lacking(one: Wanted) -> Finding:
            if one in hidden:
                return fallbacks.private()
            return fallbacks.not_indexed(unanswered[one].why) if one in unanswered else fallbacks.absent(one)

        def is_final(one: Wanted) -> bool:
            return one in unanswered and not one.ecosystem.has_catalog and (not self.demand or unanswered[one].failed)

        def answer(db: Database) -> list[Verdict]:
            verdicts = [found.get(one) or decided.get(one) or fallbacks.about(one, lacking(one)) for one in asked]
            filled = fallbacks.with_license_db(db, verdicts)
            return [_standing(v) if is_final(one) else v for one, v in zip(asked, filled, strict=True)]

        with self.connection() as db:
            found = rows.find(db, public)
            decided = fallbacks.overridden(db, (one for one in distinct if one not in found))
            due = _due(db, [one for one in public if one not in decided], found)
            if not due or not self.demand:
                unanswered = {one: Unanswered(f"{one.ecosystem.registry} was not asked") for one in due}
                return answer(db)
        unanswered = self.demand.fetch(due)
        with self.connection() as db:
            found |= rows.find(db, due)
            verdicts = answer(db)
        _report_failures(dict(zip(asked, verdicts, strict=True)), unanswered)
        return verdicts

    def completed(self, purls: Sequence[str], seconds: float, on_progress: Callable[[int], None]) -> list[Verdict]:
        if self.demand:
            self.demand.complete([parse_purl(purl) for purl in purls], seconds, seconds, on_progress)
        return replace(self, demand=None).verdicts(purls)

    def histories(self, names: Sequence[str]) -> list[list[Verdict]]:
        asked = [parse_purl(name)._replace(version=None) for name in names]
        if other := next((one for one in asked if not one.ecosystem.indexed), None):
            raise Refused(f"Only NuGet, npm, PyPI and Maven packages have a list of versions here: {other.purl[:100]}.")
        if self.demand:
            with self.connection() as db:
                settled = fetch_log.absent(db, asked) | fetch_log.fetched(db, asked, every=True)
                whole = fetch_log.has_whole_catalog(db)
            if due := [one for one in asked if one not in settled and not (whole and one.ecosystem.has_catalog)]:
                self.demand.fetch(list(dict.fromkeys(due)), every=True)
        held: dict[PackageKey, list[Verdict]] = {one.key: [] for one in asked}
        with self.connection() as db:
            for verdict in fallbacks.with_license_db(db, rows.versions_of(db, held)):
                held[verdict.wanted.key].append(verdict)
        return [held[one.key] for one in asked]

    def evidence_overrides(self) -> list[Override]:
        with self.connection() as db:
            return rules.evidence_overrides(db)

    def rules(self) -> InForce:
        with self.connection() as db:
            return rules.in_force(db)

    def leaf(self, purl: str) -> bytes | None:
        from licensestream.queries.answers.sources import raw_record

        source = self._source(purl)
        return raw_record(self.kafka, *source[:3]) if source else None

    def text(self, purl: str) -> str | None:
        from licensestream.queries.answers.sources import text_of

        source = self._source(purl)
        if not source or not (evidence := source[3]) or not evidence.sha256:
            return None
        return text_of(self.kafka, *source[:3], evidence)

    def _source(self, purl: str) -> tuple[Topic, int, int, Evidence | None] | None:
        wanted = parse_purl(purl)
        if not wanted.ecosystem.indexed:
            return None
        with self.connection() as db:
            row = rows.find_rows(db, [wanted], "v.source_partition, v.source_offset, v.evidence").get(wanted)
        topic = lane_of(wanted.ecosystem.name).events
        return (topic, row[0], row[1], row[2] and Evidence.model_validate(row[2])) if row else None


def _standing(verdict: Verdict) -> Verdict:
    """Where npm, PyPI or Maven cannot be reached, the licence database's answer is not one to ask again for."""
    flags = tuple(flag for flag in verdict.flags if flag != NOT_INDEXED)
    return verdict.model_copy(update={"flags": flags}) if verdict.signal == "license_db" else verdict


def _due(db: Database, wanted: Sequence[Wanted], found: Mapping[Wanted, Verdict]) -> list[Wanted]:
    """What a registry should be asked about: what the index lacks, cannot vouch for, or does not track."""
    lacking = [one for one in wanted if one not in found]
    followed = [one for one in wanted if one in found and one.ecosystem.has_catalog]
    latest = [one for one in followed if not one.version]
    unread = [one for one in followed if one.version and FETCH_PENDING in found[one].flags]
    doubtful = (latest if latest and not fetch_log.has_whole_catalog(db) else []) + (
        unread if unread and not fetch_log.retries_documents(db) else []
    )
    others = [one for one in wanted if one in found and not one.ecosystem.has_catalog]
    known = tracked.among(db, {one.key for one in others})
    doubtful += [one for one in others if not one.version or FETCH_PENDING in found[one].flags or one.key not in known]
    settled = fetch_log.absent(db, lacking + doubtful) | fetch_log.fetched(db, doubtful)
    return [one for one in lacking + doubtful if one not in settled]


def _report_failures(verdicts: Mapping[Wanted, Verdict], unanswered: Mapping[Wanted, Unanswered]) -> None:
    """A failed fetch must not pass for "unknown", which a policy may allow."""
    failed = [one for one, cause in unanswered.items() if cause.failed]
    if lost := [one for one in failed if verdicts[one].unknown_reason == "not_found"]:
        others = f" and {len(lost) - 1:,} more" if lost[1:] else ""
        raise Unavailable(
            f"Could not fetch {lost[0].purl}{others}: {unanswered[lost[0]].why}. "
            "Try again, or use --offline to answer from the index alone."
        )
    if failed:
        logging.getLogger(__name__).warning(
            "Answered without %s: %s.", failed[0].ecosystem.registry, unanswered[failed[0]].why
        )
