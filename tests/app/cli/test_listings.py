import csv
import io
import json
import re

import pytest
from click.testing import CliRunner

from licensestream.cli.main import cli as main
from licensestream.schema.errors import Refused
from licensestream.schema.identity.nuget import nuget_purl
from tests.support.cli import Cli
from tests.support.config import OFFLINE
from tests.support.seed import EULA, MARKUP_NAME


@pytest.fixture
def run(module_backend, sample):
    """Runs a command on the sample, in this process. An error of the product's is raised."""

    def invoke(*args):
        result = CliRunner().invoke(main, args, env=OFFLINE | module_backend.environ(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return invoke


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_lookup_answers_each_purl_in_the_order_asked(run):
    asked = ["acme.grid@2.0", "Absent@1.0.0", "pkg:nuget/ACME.GRID@1.0.0", "pkg:npm/left-pad@1.0.0", "acme.grid@2.0"]
    found = lines(run("lookup", "--json", "--offline", *asked))
    assert [(one["purl"], one["classification"], one["unknown_reason"]) for one in found] == [
        ("pkg:nuget/Acme.Grid@2.0.0", "proprietary", None),
        ("pkg:nuget/Absent@1.0.0", "unknown", "not_found"),
        ("pkg:nuget/Acme.Grid@1.0.0", "open_source", None),
        ("pkg:npm/left-pad@1.0.0", "unknown", "not_found"),
        ("pkg:nuget/Acme.Grid@2.0.0", "proprietary", None),
    ]
    assert ["not_indexed" in one["flags"] for one in found] == [False, True, False, True, False]


def test_no_version_means_the_highest_listed_not_the_last_uploaded(run):
    assert lines(run("lookup", "--json", "--offline", "Acme.Grid"))[0]["version"] == "2.0.0"


def test_lookup_shows_the_evidence_and_the_text(run):
    shown = run("lookup", "--text", "Acme.Grid@3.0.0-beta").stdout
    assert re.match(r"Acme.Grid 3.0.0-Beta  proprietary  LicenseRef-\S+  \(unlisted\)\n", shown)
    assert "LICENSE.txt (declared file)" in shown
    assert "non-commercial use only" in shown
    assert EULA in shown


def test_raw_is_the_leaf_byte_for_byte(run, sample):
    leaf = sample.leaves["Acme.Grid@1.10.0"]
    assert run("lookup", "--raw", "Acme.Grid@1.10.0").stdout_bytes == leaf + b"\n"
    found = lines(run("lookup", "--raw", "--text", "--json", "--offline", "Acme.Grid@1.10.0", "Absent@1.0"))
    assert [(one["leaf"], one["text"]) for one in found] == [(json.loads(leaf), None), (None, None)]


def test_a_private_name_never_gets_its_public_namesakes_verdict(run):
    [found] = lines(run("lookup", "--json", "--private", "acme.*", "Acme.Grid@1.0.0"))
    assert (found["classification"], found["flags"]) == ("unknown", ["private"])


def test_a_packages_text_cannot_steer_the_terminal(run):
    shown = run("lookup", "--text", nuget_purl(MARKUP_NAME, "2.0.0")).stdout
    assert "\ufffd[2J\ufffd" in shown


def test_a_known_version_is_looked_up_without_the_heavy_libraries(module_backend, sample, tmp_path):
    with Cli(module_backend, tmp_path) as cli:
        result = cli("lookup", "--json", "Acme.Grid@1.0.0", "Silent@1.0.0", env={"PYTHONPROFILEIMPORTTIME": 1})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "psycopg" in imported
    assert not imported & {"aiohttp", "confluent_kafka", "fastapi", "faust", "httpx", "rich", "structlog", "univers"}


def test_export_holds_every_version_in_order_with_the_deleted_ones(run):
    found = lines(run("export"))
    assert len(found) == 16
    assert [one["version"] for one in found if one["name"] == "Acme.Grid"] == ["1.0.0", "1.10.0", "2.0.0", "3.0.0-Beta"]
    assert [(one["name"], one["license"]) for one in found if one["deleted"]] == [
        ("Acme.Gone", "MIT"),
        ("Acme.Never", None),
    ]


def test_csv_has_the_same_rows_and_no_formula(run):
    rows = list(csv.DictReader(io.StringIO(run("export", "--format", "csv").stdout)))
    assert [row["purl"] for row in rows] == [one["purl"] for one in lines(run("export"))]
    assert rows[0]["name"] == f"'{MARKUP_NAME}"
    assert not [cell for row in rows for cell in row.values() if cell.startswith(("=", "+", "-", "@"))]


def test_an_export_for_a_subscriber_has_ranks_and_offsets(run, module_backend, tmp_path):
    with module_backend.database() as db:
        db.execute("INSERT INTO sink_offsets VALUES ('verdicts', 0, 'id', 7), ('rules', 0, 'id', 1)")
    found = {one["purl"]: one for one in lines(run("export", "--offsets", str(tmp_path / "offsets.json")))}
    record = found["pkg:nuget/Acme.Grid@2.0.0"]
    assert (record["event"]["created"], record["event"]["documents"]) == ("2024-02-01T00:00:00.0000000Z", 2)
    assert record["state_commit"] == record["event"]["commit"]
    offsets = json.loads((tmp_path / "offsets.json").read_text())
    assert offsets == {"topic": module_backend.kafka.name("verdicts"), "offsets": {"0": 7}}


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ([], ["Acme.Grid", "Acme.Grid.Export", MARKUP_NAME]),
        (["--limit", "1"], ["Acme.Grid"]),
        (["--package", "ACME.grid"], ["Acme.Grid"]),
        (["--direction", "Looser"], ["Acme.Grid.Export"]),
        (["--since", "2022-05-01", "--until", "2024-02-01"], ["Acme.Grid.Export"]),
        (["--since", "2022-05-01t00:00:01z"], ["Acme.Grid"]),
    ],
)
def test_changes_are_filtered_and_newest_first(run, flags, names):
    assert [one["name"] for one in lines(run("changes", "--json", *flags))] == names


def test_a_namesake_in_another_ecosystem_has_no_changes_and_says_why(run):
    assert lines(run("changes", "--json", "--package", "pkg:nuget/acme.grid"))
    assert lines(run("changes", "--json", "--package", "pkg:npm/acme.grid")) == []
    other = run("changes", "--json", "--package", "pkg:cargo/acme.grid")
    assert other.stdout == "" and "for no cargo package" in other.stderr


def test_a_change_pairs_neighbours_in_version_order(run):
    assert re.search(r"2024-02-01 +Acme.Grid +1.10.0 +MIT +2.0.0 +LicenseRef-\S+ +tighter", run("changes").stdout)


def test_an_ambiguous_date_is_refused(run):
    with pytest.raises(Refused, match="such as 2026-07-01"):
        run("changes", "--since", "01/02/2024")


def test_stats_count_versions_and_latest_versions_without_the_deleted(run):
    [found] = lines(run("stats", "--json"))
    assert found["versions"]["by_class"] == {"open_source": 5, "proprietary": 3, "unknown": 6}
    assert found["packages"]["by_class"] == {"open_source": 1, "proprietary": 2, "unknown": 5}
    assert found["versions"]["by_signal"] == {"expression": 5, "file": 3, "none": 6}
    assert found["by_year"]["2021"] == {"open_source": 2, "proprietary": 0, "unknown": 0}
    assert re.search(r"open_source +5 \(35.7%\) +1 \(12.5%\)", run("stats").stdout)


def test_unknowns_are_ranked_by_the_packages_that_they_hold_up(run):
    first, *rest = lines(run("stats", "--unknown", "--json"))
    assert (first["target"], first["packages"]) == ("https://example.com/terms", 2)
    assert first["examples"] == ["Linked.One@1.0.0", "Linked.Two@1.0.0"]
    assert [(one["kind"], one["examples"]) for one in rest] == [
        ("url", ["Scripted@2.0.0"]),
        ("text", ["Puzzle@1.0.0"]),
    ]
    assert "https://example.com/terms" in run("stats", "--unknown").stdout
