"""An SBOM of ours does not give a private package the licence of its public namesake."""

from pathlib import Path

import pytest

from tests.gate.direct.helpers import asked, npm_lock, only
from tests.support.gate import lock_file, nuget_config


@pytest.mark.parametrize("form", ["cyclonedx", "spdx"])
def test_only_its_own_registry_answers_for_it(direct, repository, public, corp, form):
    for server, licence in ((public, "MIT"), (corp, "BUSL-1.1")):
        server.releases.publish("npm", "grid", "1.0.0", expression=licence)
    settings = f"@corp:registry={corp.base}/npm/\n{corp.base[5:]}/npm/:_authToken=hunter22"
    repository(npm_lock(name="grid", registry=f"{corp.base}/npm/") | {".npmrc": settings})
    direct.run(".", "--format", form, "--output", "sbom")
    assert only(direct("sbom"))["license"] == "BUSL-1.1"
    Path(".npmrc").unlink()
    assert (only(direct("sbom"))["outcome"], asked(public)) == ("denied", [])


@pytest.mark.parametrize("form", ["cyclonedx", "spdx"])
def test_one_that_had_no_answer_stays_unknown(gate, repository, nuget, form):
    config = nuget_config({"corp": "feed"})
    repository({"app/packages.lock.json": lock_file("Acme.Grid@1.0.0"), "app/nuget.config": config, "app/feed/x": ""})
    gate.run("app", "--format", form, "--output", "sbom")
    assert (only(gate("sbom"))["outcome"], nuget.requested("*acme.grid*")) == ("denied", [])
