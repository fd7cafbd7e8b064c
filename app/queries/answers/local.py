"""Answers from Postgres."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from licensestream.queries import rows, rules
from licensestream.queries.answers import fallbacks, fetch_log
from licensestream.queries.answers.demand import Demand, Unanswered
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.postgres import Database
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.identity.ecosystems import PackageKey
from licensestream.schema.identity.purls import Wanted, parse_purl, private_among
from licensestream.schema.rules import Override
from licensestream.schema.verdicts import FETCH_PENDING, Evidence, Finding, Verdict


@dataclass(frozen=True)
class LocalAnswers:
    kafka: Kafka
    connection: Callable[[], AbstractContextManager[Database]]
    """Lends a connection. None is held while nuget.org is asked, so a slow fetch cannot drain a pool."""
    demand: Demand | None
    """None to stay offline."""

    def verdicts(self, purls: Sequence[str], private: Sequence[str] = ()) -> list[Verdict]:
        asked = [parse_purl(purl) for purl in purls]
        distinct = list(dict.fromkeys(asked))
        hidden = private_among(distinct, private)
        public = [one for one in distinct if one.ecosystem.has_catalog and one not in hidden]
        unanswered: dict[Wanted, Unanswered] = {}

        def lacking(one: Wanted) -> Finding:
            if one in hidden:
                return fallbacks.private()
            return fallbacks.not_indexed(unanswered[one].why) if one in unanswered else fallbacks.absent(one)

        def answer(db: Database) -> list[Verdict]:
            verdicts = [found.get(one) or decided.get(one) or fallbacks.about(one, lacking(one)) for one in asked]
            return fallbacks.with_license_db(db, verdicts)

        with self.connection() as db:
            found = rows.find(db, public)
            decided = fallbacks.overridden(db, (one for one in distinct if one not in found))
            due = _due(db, [one for one in public if one not in decided], found)
            if not due or not self.demand:
                unanswered = dict.fromkeys(due, Unanswered("nuget.org was not asked"))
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
        if other := next((one for one in asked if not one.ecosystem.has_catalog), None):
            raise Refused(f"Only NuGet packages have a list of versions here, and {other.purl[:100]} is not one.")
        if self.demand:
            with self.connection() as db:
                settled = fetch_log.absent(db, asked) | fetch_log.fetched(db, asked, every=True)
                due = [] if fetch_log.has_whole_catalog(db) else [one for one in asked if one not in settled]
            if due:
                self.demand.fetch(list(dict.fromkeys(due)), every=True)
        held: dict[PackageKey, list[Verdict]] = {one.key: [] for one in asked}
        with self.connection() as db:
            for verdict in fallbacks.with_license_db(db, rows.versions_of(db, held)):
                held[verdict.wanted.key].append(verdict)
        return [held[one.key] for one in asked]

    def evidence_overrides(self) -> list[Override]:
        with self.connection() as db:
            return rules.evidence_overrides(db)

    def leaf(self, purl: str) -> bytes | None:
        from licensestream.queries.answers.sources import read_event
        from licensestream.schema.leaves import raw_leaf

        source = self._source(purl)
        event = source and read_event(self.kafka, *source[:2])
        return raw_leaf(event) if event else None

    def text(self, purl: str) -> str | None:
        from licensestream.queries.answers.sources import read_event, text_of

        source = self._source(purl)
        if not source or not (evidence := source[2]) or not evidence.sha256:
            return None
        event = read_event(self.kafka, *source[:2])
        return text_of(event, evidence) if event else None

    def _source(self, purl: str) -> tuple[int, int, Evidence | None] | None:
        wanted = parse_purl(purl)
        if not wanted.ecosystem.has_catalog:
            return None
        with self.connection() as db:
            row = rows.find_rows(db, [wanted], "v.source_partition, v.source_offset, v.evidence").get(wanted)
        return (row[0], row[1], row[2] and Evidence.model_validate(row[2])) if row else None


def _due(db: Database, wanted: Sequence[Wanted], found: Mapping[Wanted, Verdict]) -> list[Wanted]:
    """What nuget.org should be asked about: what the index lacks, and what it holds but cannot vouch for."""
    lacking = [one for one in wanted if one not in found]
    latest = [one for one in wanted if one in found and not one.version]
    unread = [one for one in wanted if one in found and one.version and FETCH_PENDING in found[one].flags]
    doubtful = (latest if latest and not fetch_log.has_whole_catalog(db) else []) + (
        unread if unread and not fetch_log.retries_documents(db) else []
    )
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
        logging.getLogger(__name__).warning("Answered without nuget.org: %s.", unanswered[failed[0]].why)
