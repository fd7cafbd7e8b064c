"""Publishes a project's record, and waits until it is judged."""

from dataclasses import replace

from licensestream.gate.answers import NOT_INDEXED
from licensestream.gate.report import today
from licensestream.licensing.policy.parsing import parse_policies
from licensestream.portfolio import queries
from licensestream.portfolio.judge import Judge
from licensestream.portfolio.records import Detail
from licensestream.queries.answers.awaiting import Arrivals
from licensestream.queries.answers.local import LocalAnswers
from licensestream.runtime.kafka.sending import Outgoing, Sender
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.identity.purls import parse_purl, private_among
from licensestream.schema.projects import Contents, Project, Use, check_name
from licensestream.schema.record import explain
from licensestream.schema.timestamps import now
from licensestream.schema.topics import Topic
from licensestream.schema.verdicts import Finding, Verdict
from licensestream.sinks.tables.projects import rows_of


def _terms(finding: Finding) -> object:
    return finding.classification, finding.license, finding.flags


class Recorder:
    def __init__(self, answers: LocalAnswers, arrivals: Arrivals) -> None:
        self._answers, self._arrivals = answers, arrivals

    def _indexed(self, purls: list[str]) -> list[Verdict]:
        """Asking has them fetched and tracked. A registry that is away must not keep a project from being stored."""
        try:
            return self._answers.verdicts(purls)
        except Unavailable:
            return replace(self._answers, demand=None).verdicts(purls)

    def _uses(self, contents: Contents, patterns: tuple[str, ...]) -> tuple[list[Use], int]:
        """With how many are not in the index yet. What the index says too is left to the index."""
        wanted = [parse_purl(use.purl) for use in contents.packages]
        hidden = private_among(wanted, patterns)
        uses = [
            use.model_copy(update={"private": True}) if one in hidden else use
            for use, one in zip(contents.packages, wanted, strict=True)
        ]
        public = [use.purl for use in uses if not use.private]
        indexed = dict(zip(public, self._indexed(public), strict=True))

        def shared(use: Use) -> Use:
            is_same = use.finding and not use.private and _terms(use.finding) == _terms(indexed[use.purl])
            return use.model_copy(update={"finding": None}) if is_same else use

        return list(map(shared, uses)), sum(NOT_INDEXED in one.flags for one in indexed.values())

    def record(self, name: str, contents: Contents) -> Detail:
        check_name(name)
        try:
            policy = parse_policies(contents.policy)
            rows_of(contents)
        except ValueError as error:
            raise Refused(f"The project cannot be recorded: {explain(error)}") from None
        uses, untracked = self._uses(contents, policy.private)
        self._publish(Project(**dict(contents) | {"packages": uses}, name=name, recorded_at=now()))
        judge = Judge(self._answers.kafka)
        with self._answers.connection() as db:
            while (found := queries.detail(db, name, today())) and not found.current and judge.step(db):
                pass
            found = queries.detail(db, name, today())
        if found is None:
            raise Unavailable(f"{name} was published, but is not in the database. See the rejects on the health page.")
        return found.model_copy(update={"untracked": untracked})

    def remove(self, name: str) -> bool:
        """False if there is no such project."""
        with self._answers.connection() as db:
            if not queries.detail(db, name, today()):
                return False
        self._publish(Project(name=name, recorded_at=now(), removed=True))
        return True

    def _publish(self, project: Project) -> None:
        [offset] = Sender(self._answers.kafka, "projects").send(
            [Outgoing(Topic.PROJECTS, project.key, project.encode())]
        )
        if not self._arrivals.reach(self._answers.connection, Topic.PROJECTS, offset):
            raise Unavailable(
                f"{project.name} is in Kafka, but the sink has not stored it yet. See `licensestream status`."
            )
