from contextlib import nullcontext

import pytest

from licensestream.queries.answers.demand import Demand
from licensestream.queries.answers.local import LocalAnswers
from licensestream.queries.export import snapshot
from tests.support.config import configured
from tests.support.nuget import FakeNuGet


@pytest.fixture(scope="module")
def db(module_backend, sample):
    """With a licence database that calls each of these versions MIT."""
    versions = ["silent@1.0.0", "acme.grid@2.0.0", "puzzle@1.0.0", "scripted@1.0.0", "acme.never@1.0.0", "other@1.0.0"]
    with module_backend.database() as connection:
        connection.execute("INSERT INTO license_db_terms VALUES ('MIT', 'open_source', 'MIT', '{}', '{1,0}')")
        for version in versions:
            connection.execute("INSERT INTO license_db_versions VALUES ('nuget', %s, %s, 'MIT')", version.split("@"))
        yield connection


@pytest.mark.parametrize(
    ("purl", "classification", "signal"),
    [
        ("Silent@1.0.0", "open_source", "license_db"),
        ("Other@1.0.0", "open_source", "license_db"),
        ("Acme.Grid@2.0.0", "proprietary", "file"),
        ("Puzzle@1.0.0", "unknown", "none"),
        ("Scripted@1.0.0", "unknown", "none"),
    ],
)
def test_the_licence_database_never_speaks_over_declared_terms(module_backend, db, purl, classification, signal):
    [found] = LocalAnswers(module_backend.kafka, lambda: nullcontext(db), None).verdicts([purl])
    assert (found.classification, found.signal) == (classification, signal)


def test_nor_does_it_answer_for_a_private_name(module_backend, db):
    [found] = LocalAnswers(module_backend.kafka, lambda: nullcontext(db), None).verdicts(["Other@1.0.0"], ["oth*"])
    assert found.classification == "unknown"


def test_an_export_is_filled_in_and_a_deleted_version_stays_deleted(db):
    with snapshot(db) as now:
        found = {one.name: (one.license, one.deleted) for batch in now.verdicts() for one in batch}
    assert (found["Silent"], found["Acme.Never"]) == (("MIT", False), ("MIT", True))


def test_in_an_outage_it_answers_with_a_flag(module_backend, db):
    with FakeNuGet() as nuget:
        nuget.override("registration", b"not JSON")
        demand = Demand(configured(module_backend, nuget.environ()))
        answers = LocalAnswers(module_backend.kafka, lambda: nullcontext(db), demand)
        [found] = answers.verdicts(["Other@1.0.0"])
    assert (found.license, found.flags) == ("MIT", ("not_indexed",))
