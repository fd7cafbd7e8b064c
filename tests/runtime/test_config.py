import os

import pytest
from click.testing import CliRunner

from licensestream.cli.main import cli
from licensestream.producers.nuget.settings import CatalogSettings
from licensestream.runtime.config import Config
from licensestream.runtime.logs import redact
from licensestream.schema.errors import Refused
from tests.support.config import config


def poll_seconds(config):
    return config.get(CatalogSettings).poll_seconds


def test_a_flag_outranks_its_variable_and_that_a_default():
    given = Config({"licensestream_poll_seconds": "7"})
    assert poll_seconds(given.with_settings(poll_seconds=9)) == 9
    assert (
        poll_seconds(given.with_settings(poll_seconds=None)) == poll_seconds(given.with_defaults(poll_seconds=9)) == 7
    )
    assert poll_seconds(given.without(CatalogSettings)) == CatalogSettings().poll_seconds


def test_an_empty_variable_counts_as_unset():
    empty = Config({"LICENSESTREAM_POLL_SECONDS": ""})
    assert poll_seconds(empty) == CatalogSettings().poll_seconds
    assert poll_seconds(empty.with_defaults(poll_seconds=9)) == 9


def test_a_group_reads_nothing_by_itself(monkeypatch):
    monkeypatch.setenv("LICENSESTREAM_POLL_SECONDS", "7")
    assert CatalogSettings().poll_seconds == poll_seconds(Config({})) != poll_seconds(Config.of_process())


def test_a_wrong_flag_is_refused_by_name_and_leaves_the_environment_alone():
    before = dict(os.environ)
    with pytest.raises(Refused, match="LICENSESTREAM_POLL_SECONDS is wrong"):
        CliRunner().invoke(cli, ["produce", "nuget", "--poll-seconds", "soon"], catch_exceptions=False)
    assert os.environ == before


def test_logs_lose_their_secrets():
    secrets = config(kafka_password="hunter22").secrets
    assert redact("hunter22 host=a password=b https://c:d@e/f", secrets) == "*** host=a password=*** https://***@e/f"
