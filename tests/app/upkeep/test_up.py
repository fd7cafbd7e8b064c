import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from licensestream.schema.topics import Topic
from tests.support.nuget import FakeNuGet
from tests.support.topics import classes, put, query, records
from tests.support.waiting import eventually


@pytest.fixture
def nuget(cli):
    with FakeNuGet(page_size=4) as server:
        cli.env |= server.environ() | {"LICENSESTREAM_POLL_SECONDS": "0.3"}
        yield server


def stage(up, name):
    return next((child for child in psutil.Process(up.pid).children() if child.cmdline()[-1:] == [name]), None)


def test_once_matches_the_catalog_and_a_second_run_does_nothing(backend, cli, nuget):
    for number in range(12):
        nuget.push(f"Acme.{number % 5}", f"{number}.0", expression="MIT")
    nuget.unlist("Acme.0", "0.0")
    nuget.delete("Acme.1", "1.0.0.0")
    nuget.fail_rate = 0.05
    cli("up", "--once", "--since", "all")
    exported = [json.loads(line) for line in cli("export").stdout.splitlines()]
    assert {(v["name"].lower(), v["version"]): (v["listed"], v["deleted"]) for v in exported} == nuget.expected()

    rows, fetched, nuget.fail_rate = (
        query(backend, "SELECT xmin::text, * FROM versions"),
        len(nuget.requested("leaf")),
        0,
    )
    cli("up", "--once", "--since", "all")
    assert query(backend, "SELECT xmin::text, * FROM versions") == rows and len(nuget.requested("leaf")) == fetched
    assert {status for (status,) in query(backend, "SELECT status FROM runs")} == {"finished"}


def test_up_keeps_its_stages_going_and_applies_a_new_list_by_itself(backend, cli, nuget):
    nuget.set_spdx("3.20", {"BlueOak-1.0.0": False})
    nuget.push("Oak", "1.0.0", expression="BlueOak-1.0.0")
    quick = {"LICENSESTREAM_DEAD_RUN_SECONDS": 8, "LICENSESTREAM_SESSION_TIMEOUT_SECONDS": 4}
    up = cli.start("up", "--port", "0", "--spdx-refresh-hours", 1 / 3600, env=quick)
    eventually(lambda: classes(backend) == {"Oak@1.0.0": "proprietary"})

    frozen = stage(up, "sink")
    frozen.suspend()
    stage(up, "stream").kill()
    nuget.set_spdx("3.28.0", {"BlueOak-1.0.0": True})
    nuget.push("Elm", "1.0.0", expression="MIT")
    eventually(lambda: classes(backend) == {"Oak@1.0.0": "open_source", "Elm@1.0.0": "open_source"}, timeout=120)
    [change] = eventually(lambda: records(backend, Topic.CHANGES))
    assert (change["kind"], change["direction"]) == ("reclassification", "looser")
    eventually(lambda: not frozen.is_running())

    stages = psutil.Process(up.pid).children()
    os.killpg(up.pid, signal.SIGINT)
    assert up.wait(60) == 0 and not any(process.is_running() for process in stages)


def test_up_gives_up_on_a_stage_that_can_never_work(backend, cli, nuget):
    put(backend, Topic.VERDICTS, [(b"junk", b"junk")] * 3, 0)
    failed = cli("up", "--once", "--max-rejects-in-a-row", "1", check=False)
    assert failed.returncode == 2 and "rejects in a row" in failed.stderr and "Gave up on `sink`" in failed.stderr


def test_a_stage_that_makes_no_progress_ends_itself(cli):
    stuck = (
        "import time; from licensestream.runtime.config import Config\n"
        "from licensestream.services.backend import connect; from licensestream.upkeep.stage import running\n"
        "with connect(Config.of_process()) as backend, running('stream', backend): time.sleep(100)"
    )
    environ = os.environ | cli.env | {"LICENSESTREAM_STALL_SECONDS": "0.5"}
    ended = subprocess.run([sys.executable, "-c", stuck], env=environ, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 1 and "stopped making progress" in ended.stderr
