"""The demo, as a newcomer runs it: on embedded services of its own."""

import json
import re
import shlex
import signal
import time

import pytest

from licensestream.demo.sample import SECONDS_BETWEEN_RELEASES
from tests.support.waiting import eventually

pytestmark = pytest.mark.servers

# Settings of a real installation, which the demo must leave alone. Nothing listens on port 1.
THEIRS = {"LICENSESTREAM_KAFKA": "127.0.0.1:1", "LICENSESTREAM_DATABASE_URL": "postgresql://127.0.0.1:1/theirs"}


def test_once_ends_with_the_split_verdicts_a_relicensing_and_a_failed_check(bare_cli):
    shown = bare_cli("demo", "--once", env=THEIRS).stdout

    assert int(re.search(r"(\d+) versions of", shown)[1]) > 200
    for line in (
        r"open_source +\d+ +[\d.]+%",
        r"Prism.Core 8.1.97 +open_source +MIT",
        r"QuestPDF 2023.4.0 +proprietary",
        r"2025-01-14 +FluentAssertions +7.1.0 +Apache-2.0 +8.0.0 .* tighter",
        r"lodash \(npm\) 4.17.21 +open_source +MIT",
        r"ua-parser-js \(npm\) +1.0.39 +MIT +2.0.0 +AGPL-3.0-or-later +tighter",
        r"alibi-detect \(pypi\) +0.11.4 +Apache-2.0 +0.11.5 +BUSL-1.1 +tighter",
        r"akka-http_2.13 \(maven\) +10.2.10 +Apache-2.0 +10.4.0 +BUSL-1.1 +tighter",
        r"denied +SixLabors.ImageSharp +3.0.0 .* 2.1.11",
        r"Failed: ",
        r"example/forecasts +failed +Data team",
        r"(?s)latest alert.*ua-parser-js.* 2.0.0 is relicensed.*example/storefront",
    ):
        assert re.search(line, shown), line
    assert shown.rstrip().endswith("licensestream up")
    assert [path.name for path in bare_cli.home.iterdir()] == ["demo"]


def test_without_once_it_keeps_publishing_until_it_is_stopped(bare_cli, tmp_path):
    output = tmp_path / "output"
    with output.open("w") as file:
        demo = bare_cli.start("demo", "--port", "0", stdout=file, env=THEIRS)
    eventually(lambda: demo.poll() is not None or "licensestream up" in output.read_text(), timeout=180)
    assert "Relicensings" in output.read_text()

    def invented():
        lines = bare_cli("changes", "--json", "--limit", "1", "--home", bare_cli.home / "demo").stdout.splitlines()
        return [change for change in map(json.loads, lines) if change["name"].startswith("Example.Widget")]

    def pasted(words):
        [line] = re.findall(rf"^  .* demo .*{words}.*", output.read_text(), re.MULTILINE)
        done = bare_cli(*shlex.split(line)[3:], env=THEIRS | {"LICENSESTREAM_HOME": None})
        return done.stdout + done.stderr

    due = time.monotonic() + 3 * SECONDS_BETWEEN_RELEASES
    assert re.search(r"(?s)\d{3} versions of.*of the demo's sample", pasted("stats"))
    assert "1 of the 1 version of Utf8Json" in pasted("override")
    assert "example/storefront" in pasted("projects")
    time.sleep(max(0, due - time.monotonic()))
    [change] = eventually(invented)
    assert (change["before"]["license"], change["after"]["classification"]) == ("MIT", "proprietary")
    demo.send_signal(signal.SIGINT)
    assert demo.wait(60) == 0
