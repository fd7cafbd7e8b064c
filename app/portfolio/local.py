"""The projects in the index."""

from licensestream.gate.report import today
from licensestream.portfolio import queries
from licensestream.portfolio.judge import Judge
from licensestream.portfolio.questions import Question
from licensestream.portfolio.recording import Recorder
from licensestream.portfolio.records import Asked, Detail, Standing, Usages
from licensestream.queries.answers.awaiting import Arrivals
from licensestream.queries.answers.local import LocalAnswers
from licensestream.runtime.postgres import Database


class LocalPortfolio(Recorder):
    """A `patient` one first judges all that is due. Any other leaves that to `maintain`, but for a first step."""

    def __init__(self, answers: LocalAnswers, arrivals: Arrivals, *, patient: bool) -> None:
        super().__init__(answers, arrivals)
        self._patient = patient

    def _catch_up(self, db: Database) -> None:
        judge = Judge(self._answers.kafka)
        if judge.is_due(db):
            judge.settle(db) if self._patient else judge.step(db, wait=False, most=20)

    def standings(self) -> list[Standing]:
        with self._answers.connection() as db:
            self._catch_up(db)
            return queries.standings(db, today())

    def detail(self, name: str) -> Detail | None:
        with self._answers.connection() as db:
            self._catch_up(db)
            return queries.detail(db, name, today())

    def users(self, asked: Asked) -> Usages:
        question = Question.of(asked.purl, asked.versions, asked.license, asked.flag, asked.classification)
        with self._answers.connection() as db:
            if self._patient:
                self._catch_up(db)
            return queries.users(db, question, asked.limit, asked.cursor)
