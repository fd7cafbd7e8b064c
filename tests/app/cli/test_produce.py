"""The producers' commands, as processes."""

import json
import signal

import pytest
from click import UsageError

from licensestream.cli.operate import produce
from licensestream.demo.sample import licence_file
from tests.support.waiting import eventually


def test_backfill_refetch_and_retry_rejects_end_in_verdicts(cli, nuget, site):
    site.override("/terms", licence_file("mit")["file"].encode())
    nuget.push("Acme.Linked", "1.0.0", url=f"{site.base}/terms")
    gone = nuget.leaf_path(nuget.push("Acme.Gone", "1.0.0", expression="Apache-2.0"))
    nuget.override(gone, 410, times=1)
    cli.env |= nuget.environ()

    def licences():
        return {row["name"]: row["license"] for row in map(json.loads, cli("export").stdout.splitlines())}

    cli("produce", "spdx", "--once")
    assert "Published 1 leaves and rejected 1" in cli("backfill", "--from", "2020-01-01").stderr
    assert "Recovered 1 leaves" in cli("retry-rejects").stderr
    assert licences() == {"Acme.Gone": "Apache-2.0", "Acme.Linked": None}

    cli("refetch", "--reason", "unrecognised_url", "--follow-urls", "--link-allowed-networks", "127.0.0.1/32")
    assert licences() == {"Acme.Gone": "Apache-2.0", "Acme.Linked": "MIT"}
    assert "for 1 versions; the documents of 0 changed" in cli("refetch", "ACME.gone").stderr
    misspelt = cli("refetch", "Acme.Gnoe", check=False)
    assert misspelt.returncode == 2 and "no package acme.gnoe" in misspelt.stderr


def test_a_run_that_is_stopped_before_its_end_does_not_exit_0(cli, nuget):
    nuget.override(nuget.leaf_path(nuget.push("Acme.A", "1.0.0")), 503)
    process = cli.start("produce", "nuget", "--once", env=nuget.environ())
    eventually(lambda: nuget.requested("leaf"))
    process.terminate()
    assert process.wait(30) == 128 + signal.SIGINT


@pytest.mark.parametrize(
    ("command", "arguments", "message"),
    [
        (produce.backfill, ["--from", "last week"], "not a date or time"),
        (produce.backfill, ["--from", "2024-02-01", "--to", "2024-01-01"], "later than --from"),
        (produce.refetch, [], "Name a package"),
    ],
)
def test_bad_arguments_are_refused_before_any_service_starts(command, arguments, message):
    with pytest.raises(UsageError, match=message):
        command.main(arguments, standalone_mode=False)
