"""docker-compose.yml without Docker: its commands, variables and health checks run as processes."""

import re
import shlex
import socket
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import httpx
import psycopg
import pytest
import yaml

from licensestream.cli.operate.serve import serve
from licensestream.cli.operate.up import GROUPS
from licensestream.schema.errors import Refused
from licensestream.web.settings import WebSettings
from tests.support.cli import Cli
from tests.support.config import config
from tests.support.nuget import FakeNuGet
from tests.support.servers import fresh_backend
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[3]


def services(**variables):
    """With `${NAME:-default}` and `${NAME:+alternative}` filled in."""

    def fill(match):
        name, kind, word = match.groups()
        return variables.get(name, word) if kind == "-" else word * (name in variables)

    text = re.sub(r"\$\{(\w+):([-+])([^}]*)\}", fill, (ROOT / "docker-compose.yml").read_text())
    return yaml.safe_load(text)["services"]


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Container:
    """A service whose addresses are moved to loopback and to the test's servers. Nothing else is changed."""

    def __init__(self, service, backend, web_port, probe_port):
        passwordless = psycopg.conninfo.conninfo_to_dict(backend.database_url)
        passwordless.pop("password", None)
        moves = {
            "kafka:19092": backend.kafka.kafka,
            "postgresql://licensestream@postgres:5432/licensestream": psycopg.conninfo.make_conninfo(**passwordless),
            "0.0.0.0": "127.0.0.1",
            "8470": str(web_port),
            "8471": str(probe_port),
        }

        def moved(text):
            return re.sub("|".join(map(re.escape, moves)), lambda match: moves[match[0]], text)

        self.command = shlex.split(moved(service["command"]))
        self.env = {name: moved(value) for name, value in service["environment"].items() if value is not None}
        self._check = [moved(word) for word in service.get("healthcheck", {}).get("test", [])]

    def healthy(self):
        assert self._check[:2] == ["CMD", "python"]
        return subprocess.run([sys.executable, *self._check[2:]], capture_output=True).returncode == 0


def test_the_stack_runs_to_the_verdict_that_the_smoke_test_asks_for(servers, tmp_path):
    [smoke] = re.findall(r"exec -T serve licensestream (.*) \| grep '(.*)'", (ROOT / "Makefile").read_text())
    password = psycopg.conninfo.conninfo_to_dict(servers.database_url).get("password", "unused")
    ours = {name: service for name, service in services(POSTGRES_PASSWORD=password).items() if "build" in service}
    web_port, *probe_ports = free_ports(len(ours) + 1)
    (tmp_path / "mirror/v1/npm/1").mkdir(parents=True)
    (tmp_path / "mirror/v1/npm/1/0.csv").write_text("left-pad,1.3.0,MIT\n")

    with fresh_backend(servers, migrated=False) as backend, FakeNuGet() as nuget, Cli(None, tmp_path / "home") as cli:
        with nuget.commit(at="2023-03-08T07:09:00Z"):  # Before the catalog's last day, as on nuget.org.
            nuget.push("Newtonsoft.Json", "13.0.3", expression="MIT")
        nuget.push("Acme.Grid", "2.0.0", expression="BUSL-1.1")
        cli.env |= nuget.environ() | {
            "LICENSESTREAM_TOPIC_PREFIX": backend.kafka.topic_prefix,
            "LICENSESTREAM_LICENSE_DB_SOURCE": tmp_path / "mirror",
        }
        stages = {
            name: Container(service, backend, web_port, port)
            for (name, service), port in zip(ours.items(), probe_ports, strict=True)
        }
        migrate = stages.pop("migrate")
        cli(*migrate.command, env=migrate.env)
        processes = [cli.start(*stage.command, env=stage.env) for stage in stages.values()]

        def stored():
            with backend.database() as db:
                return db.execute("SELECT name, classification FROM versions").fetchall()

        assert eventually(stored, 120) == [("Acme.Grid", "proprietary")]
        for stage in stages.values():
            eventually(stage.healthy)
        assert re.search(smoke[1], cli(*smoke[0].split(), env=stages["serve"].env).stdout)

        def imported():
            address = f"http://127.0.0.1:{web_port}/api/v1/verdicts?purl=pkg:npm/left-pad@1.3.0"
            return httpx.get(address, trust_env=False).json()["license"]

        assert eventually(imported) == "MIT"
        for process in processes:
            process.terminate()
        assert [process.wait(30) for process in processes] == [0] * len(stages)
        assert not stages["sink"].healthy()
    assert not cli.home.exists()


def test_every_stage_waits_for_migrate_which_waits_for_the_servers():
    ours = {name: service["depends_on"] for name, service in services().items() if "build" in service}
    assert ours.pop("migrate") == {name: {"condition": "service_healthy"} for name in ("kafka", "postgres")}
    assert list(ours.values()) == [{"migrate": {"condition": "service_completed_successfully"}}] * 8


def test_every_variable_is_a_setting():
    known = {f"LICENSESTREAM_{name.upper()}" for group in GROUPS for name in group.model_fields}
    assert set(services()["sink"]["environment"]) - known == {"PGPASSWORD"}


def test_ports_are_on_loopback_and_beyond_it_the_pages_need_a_token():
    published = [port for service in services().values() for port in service.get("ports", [])]
    assert [port.partition(":")[0] for port in published] == ["127.0.0.1"] * 3

    def web_settings(token=None, **variables):
        flags = serve.make_context("serve", shlex.split(services(**variables)["serve"]["command"])[1:]).params
        return config(**flags | {"token": token}).get(WebSettings)

    assert web_settings().host == "0.0.0.0"
    with pytest.raises(Refused, match="needs --token"):
        web_settings(WEB_BIND="0.0.0.0")
    assert web_settings("a long secret", WEB_BIND="0.0.0.0").token


def test_the_image_is_given_all_that_the_package_is_built_from():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {"pyproject.toml", project["project"]["readme"], *project["tool"]["setuptools"]["package-dir"].values()}
    assert {f"!{name}" for name in needed} <= set((ROOT / ".dockerignore").read_text().splitlines())
