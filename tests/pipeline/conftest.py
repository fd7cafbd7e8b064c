"""For each module: a catalog, a host that its links name, and a running stream and sink."""

import json
from contextlib import nullcontext

import pytest

from licensestream.queries.answers.demand import Demand
from licensestream.queries.answers.local import LocalAnswers
from licensestream.services.pipeline import drain
from tests.support.cli import Cli
from tests.support.config import configured
from tests.support.nuget import FakeNuGet
from tests.support.releases import FakeRegistries
from tests.support.topics import pipeline_running

FOLLOWING = {"LICENSESTREAM_FOLLOW_URLS": "true", "LICENSESTREAM_LINK_ALLOWED_NETWORKS": "127.0.0.1/32"}


@pytest.fixture(scope="module")
def nuget():
    with FakeRegistries() as fake:
        yield fake


@pytest.fixture(scope="module")
def module_backend(module_backend, nuget, tmp_path_factory):
    with pipeline_running(
        configured(module_backend, nuget.environ() | FOLLOWING, home=tmp_path_factory.mktemp("home"), since="all")
    ) as backend:
        yield backend


@pytest.fixture(scope="module")
def site():
    with FakeNuGet() as server:
        yield server


@pytest.fixture
def run(module_backend, nuget, tmp_path):
    """Runs a command as a process, in a folder of its own."""
    with Cli(module_backend, tmp_path / "home") as cli:
        cli.env |= nuget.environ() | FOLLOWING

        def command(*args, **options):
            return cli(*args, cwd=tmp_path, **options)

        command.lines = lambda *args: [json.loads(line) for line in command(*args).stdout.splitlines()]
        yield command


@pytest.fixture
def answers(module_backend, nuget, db):
    """They fetch on demand."""
    return LocalAnswers(module_backend.kafka, lambda: nullcontext(db), Demand(module_backend))


@pytest.fixture
def indexed(module_backend, db):
    """The index's verdict on one version, once the pipeline has caught up."""

    def verdict(purl):
        drain(module_backend)
        return LocalAnswers(module_backend.kafka, lambda: nullcontext(db), None).verdicts([purl])[0]

    return verdict
