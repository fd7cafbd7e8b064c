"""The commands that a build runs load only what they use."""

import json
import subprocess
import sys

import pytest

from tests.support import loopback
from tests.support.config import config
from tests.support.gate import verdict, write
from tests.support.seed import EULA, MIT

LISTING_MODULES = """
import atexit, sys

atexit.register(lambda: print(*(name for name, module in sys.modules.items() if module), file=sys.stderr))
from licensestream.cli.main import main

main()
"""
NEVER = "confluent_kafka aiokafka faust psycopg fastapi uvicorn jinja2 rattler pygments httpx._main"
FOR_FETCHING = "aiohttp structlog tenacity asyncio"
FOR_TEXTS = "licenseclassifier rapidfuzz licensestream.licensing.texts.reader"
FOR_OTHER_FILES = "yaml licensestream.gate.manifests.sboms.cyclonedx licensestream.gate.manifests.pypi.locks"
DISTRIBUTION = "env/lib/python3.12/site-packages/grid-1.0.dist-info"
INSTALLED = {
    "node_modules": (
        {"node_modules/grid/package.json": {"name": "grid", "version": "1.0.0", "license": "MIT"}},
        "node_modules/grid/LICENSE",
    ),
    "env": (
        {"env/pyvenv.cfg": "home = /usr", f"{DISTRIBUTION}/METADATA": "Name: grid\nVersion: 1.0\nLicense: MIT\n"},
        f"{DISTRIBUTION}/LICENSE",
    ),
}


@pytest.fixture
def run(nuget, tmp_path):
    variables = {name: value for name, value in config().variables.items() if not name.lower().endswith("_proxy")}
    variables |= nuget.environ() | {"LICENSESTREAM_HOME": str(tmp_path / "home")}

    def run(*arguments, without):
        command = [sys.executable, "-c", LISTING_MODULES, *arguments]
        ended = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        loaded = set(ended.stderr.splitlines()[-1].split())
        assert "licensestream.cli.flags" in loaded
        assert loaded & set(without.split()) == set()
        return json.loads(ended.stdout)

    return run


def test_a_lookup_on_a_server_loads_no_classifier_and_no_client_but_its_own(run):
    body = json.dumps({"verdicts": [verdict("MIT").model_dump(mode="json")]}).encode()
    unused = f"{NEVER} {FOR_FETCHING} rich licensestream.licensing.classifier licensestream.gate.manifests"
    unused += " httpx licensestream.cli.options licensestream.registries.http.settings"
    with loopback.serving(lambda *_: (200, body, {})) as url:
        assert run("lookup", "Acme.Grid@2.0.0", "--json", "--server", url, without=unused)["license"] == "MIT"


@pytest.mark.parametrize("folder", INSTALLED)
def test_a_warm_check_loads_nothing_that_fetches_or_judges_a_text_until_one_changes(run, tmp_path, folder):
    files, licence = INSTALLED[folder]
    check, cold = ("check", folder, "--direct", "--json", "--no-nearest"), f"{NEVER} {FOR_OTHER_FILES}"
    write(tmp_path, files | {licence: MIT})
    first = run(*check, without=cold)
    assert (first["passed"], len(first["packages"])) == (True, 1)
    assert run(*check, without=f"{cold} {FOR_FETCHING} {FOR_TEXTS} httpx rich") == first
    write(tmp_path, {licence: EULA})
    assert run(*check, without=cold)["packages"][0]["classification"] == "proprietary"
