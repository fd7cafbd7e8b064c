"""Answers from Postgres."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from licensestream.backend import Database
from licensestream.queries import fallbacks, rows
from licensestream.queries.demand import Demand, remembered
from licensestream.queries.purls import Wanted, is_private, parse_purl
from licensestream.schema.kafka import Kafka
from licensestream.schema.verdicts import Evidence, Verdict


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
        hidden = {one for one in distinct if is_private(one.name, private)} if private else set()
        public = [one for one in distinct if one.type == "nuget" and one not in hidden]
        with self.connection() as db:
            found = rows.find(db, public)
            decided = fallbacks.overridden(db, (one for one in distinct if one not in found))
            doubtful = [one for one in public if not one.version or (one not in found and one not in decided)]
            settled = remembered(db, doubtful)
            due = [one for one in doubtful if one not in settled]
        pending = dict.fromkeys(due, "nuget.org was not asked, because fetching is off")
        if due and self.demand:
            pending = self.demand.fetch(due, known=found.keys())

        def lacking(one: Wanted) -> Verdict:
            if one in hidden:
                return fallbacks.about(one, fallbacks.private())
            return fallbacks.about(one, fallbacks.not_indexed(pending[one]) if one in pending else fallbacks.absent(one))

        with self.connection() as db:
            if self.demand:
                found |= rows.find(db, due)
            return fallbacks.with_license_db(db, [found.get(one) or decided.get(one) or lacking(one) for one in asked])

    def versions(self, name: str) -> list[Verdict]:
        package = parse_purl(name).name
        if self.demand:
            self.demand.fetch_all(package)
        with self.connection() as db:
            return fallbacks.with_license_db(db, rows.versions_of(db, package))

    def leaf(self, purl: str) -> bytes | None:
        from licensestream.queries.sources import read_event
        from licensestream.schema.leaves import raw_leaf

        source = self._source(purl)
        event = source and read_event(self.kafka, *source[:2])
        return raw_leaf(event) if event else None

    def text(self, purl: str) -> str | None:
        from licensestream.queries.sources import read_event, text_of

        source = self._source(purl)
        if not source or not (evidence := source[2]) or not evidence.sha256:
            return None
        event = read_event(self.kafka, *source[:2])
        return text_of(event, evidence) if event else None

    def _source(self, purl: str) -> tuple[int, int, Evidence | None] | None:
        wanted = parse_purl(purl)
        if wanted.type != "nuget":
            return None
        with self.connection() as db:
            row = rows.find_rows(db, [wanted], "v.source_partition, v.source_offset, v.evidence").get(wanted)
        return (row[0], row[1], row[2] and Evidence.model_validate(row[2])) if row else None
