import json
from contextlib import nullcontext

import pytest

from licensestream.cli.ask.projects import projects, who_uses
from licensestream.portfolio.judge import Judge
from licensestream.portfolio.local import LocalPortfolio
from licensestream.portfolio.queries import alerts_after
from licensestream.queries.answers.awaiting import Arrivals
from licensestream.queries.answers.demand import Demand
from licensestream.queries.answers.local import LocalAnswers
from licensestream.schema.projects import Contents, Use
from licensestream.services.pipeline import catch_up, drain
from tests.support.config import configured
from tests.support.gate import Gate
from tests.support.releases import FakeRegistries
from tests.support.topics import pipeline_running


@pytest.fixture(scope="module")
def registry():
    with FakeRegistries() as server:
        yield server


@pytest.fixture(scope="module")
def module_backend(module_backend, registry, tmp_path_factory):
    settings = {"home": tmp_path_factory.mktemp("home"), "since": "all"}
    with pipeline_running(configured(module_backend, registry.environ(), **settings)) as backend:
        yield backend


@pytest.fixture
def portfolio(module_backend, db):
    answers = LocalAnswers(module_backend.kafka, lambda: nullcontext(db), Demand(module_backend))
    return LocalPortfolio(answers, Arrivals(module_backend), patient=True)


@pytest.fixture
def record(portfolio):
    def one(name, *uses, policy=None, **fields):
        packages = [use if isinstance(use, Use) else Use(purl=use) for use in uses]
        return portfolio.record(name, Contents(packages=packages, policy=[policy] if policy else [], **fields))

    return one


@pytest.fixture
def news(module_backend, db):
    """Lets everything settle, and gives the alerts that are new since the test began, or since the last call."""
    position = -1

    def settled(judge=None):
        nonlocal position
        catch_up(module_backend)
        (judge or Judge(module_backend.kafka)).settle(db)
        drain(module_backend)
        found = alerts_after(db, position).alerts
        position = found[-1].position if found else position
        return [one.alert for one in found]

    position = db.execute("SELECT coalesce(max(topic_offset), -1) FROM alerts").fetchone()[0]
    return settled


class Commands(Gate):
    def lines(self, command, *arguments, **variables):
        result = self.run(*arguments, "--json", command=command, **variables)
        return [json.loads(line) for line in result.stdout.splitlines()]

    def outcomes(self, **variables):
        return {one["project"]: one["passed"] for one in self.lines(projects, **variables)}

    def users(self, *arguments, **variables):
        return [(one["project"], one["purl"]) for one in self.lines(who_uses, *arguments, **variables)]


@pytest.fixture
def commands(module_backend, registry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = Commands(registry, tmp_path / "home")
    runner.variables |= module_backend.environ() | {"LICENSESTREAM_DIRECT": "false"}
    return runner
