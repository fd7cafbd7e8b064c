"""--direct as a process, on a build agent that has nothing else."""

import json
import os
import subprocess
import sys

from tests.support.gate import lock_file, write
from tests.support.seed import EULA

BARE_AGENT = """
import os, signal, subprocess, sys

for name in ("fork", "getuid", "killpg", "setsid", "sync", "O_NOFOLLOW"):
    delattr(os, name)
for name in ("SIGPIPE", "SIGKILL", "SIGHUP", "SIGALRM"):
    delattr(signal, name)
absent = "fcntl pwd grp resource termios confluent_kafka aiokafka faust psycopg rattler"
sys.modules.update(dict.fromkeys(absent.split()))


def forbid(event, _):
    if event in ("subprocess.Popen", "os.posix_spawn", "os.system"):
        raise SystemExit(event)


sys.addaudithook(forbid)
from licensestream.cli.main import main

main()
"""


def test_it_needs_no_server_no_other_process_and_nothing_that_windows_lacks(nuget, tmp_path):
    nuget.push("Acme.Grid", "2.0.0", file=EULA.replace("non-commercial", "non-commercial \u6f22"))
    write(tmp_path, {"packages.lock.json": lock_file("Acme.Grid@2.0.0")})
    narrow = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0", "PYTHONIOENCODING": "cp1252"}
    variables = os.environ | nuget.environ() | narrow | {"LICENSESTREAM_HOME": str(tmp_path / "home")}

    def run(*arguments, **options):
        command = [sys.executable, "-c", BARE_AGENT, *arguments, "--direct"]
        return subprocess.run(command, cwd=tmp_path, env=variables, stderr=subprocess.PIPE, **options)

    for arguments, status in ((["check", "."], 1), (["lookup", "Acme.Grid"], 0)):
        ended = run(*arguments, stdout=subprocess.PIPE)
        assert (ended.returncode, ended.stderr, b"proprietary" in ended.stdout) == (status, b"", True)
    assert run("check", "absent").stderr.startswith(b"Error: Cannot read absent")
    with (tmp_path / "bom.json").open("wb") as output:
        assert run("check", "--format", "cyclonedx", ".", stdout=output).returncode == 1
    assert "unread" not in json.dumps(json.loads((tmp_path / "bom.json").read_text()))
    assert [one.name for one in (tmp_path / "home").iterdir()] == ["cache"]
