"""Notices and SBOMs from a server, which fetches the public packages' files and keeps them."""

import json
from dataclasses import replace

import pytest

from licensestream.cli.ask.notices import notices
from licensestream.gate.answers import not_found
from licensestream.gate.checking import check_upload
from licensestream.licensing.classifier import REVISION
from licensestream.schema.identity.purls import parse_purl
from tests.support.config import config
from tests.support.gate import Gate, lock_file, write
from tests.support.releases import FakeRegistries
from tests.support.seed import MIT
from tests.support.site import serving

LOCK = lock_file("Acme.Grid@1.0.0")


@pytest.fixture
def registry():
    with FakeRegistries() as server:
        server.push("Acme.Grid", "1.0.0", expression="MIT", files={"LICENSE": MIT, "NOTICE": "Copyright 2020 Ada Oak"})
        yield server


@pytest.fixture
def site(module_backend, sample, registry, tmp_path):
    variables = registry.environ() | {"LICENSESTREAM_HOME": str(tmp_path / "server")}
    with serving(replace(module_backend, config=config(variables)), web_fetches_per_minute=2) as client:
        yield client


def test_a_client_with_no_registry_gets_its_notices_from_the_server(site, registry, nuget, db, tmp_path):
    db.execute("""INSERT INTO rules (key, rules_offset, record) VALUES ('spdx', 7, '{"version": "9.9"}')""")
    write(tmp_path, {"app/packages.lock.json": LOCK})
    arguments = (tmp_path / "app", "--no-direct", "--server", site.base_url, "--json", "--strict")
    result = Gate(nuget, tmp_path / "client").run(*arguments, command=notices)
    found = json.loads(result.stdout)
    assert (result.exit_code, nuget.requests) == (0, [])
    assert [one["location"] for one in found["packages"][0]["texts"]] == ["LICENSE", "NOTICE"]
    assert list(found["made_with"].values())[1:3] == [f"{REVISION}.7", "9.9"]
    registry.requests.clear()
    uploaded = site.post("/api/v1/notices", files={"manifest": ("packages.lock.json", LOCK)})
    assert (uploaded.json(), uploaded.headers["licensestream-complete"], registry.requests) == (found, "true", [])


@pytest.mark.parametrize(
    ("output", "name", "words"),
    [
        ("notices-html", "notices.html", "Copyright 2020 Ada Oak"),
        ("spdx", "licences.spdx.json", '"licenseConcluded": "MIT"'),
        ("cyclonedx", "licences.cdx.json", '"id": "MIT"'),
    ],
)
def test_the_check_page_offers_notices_and_both_sboms(site, output, name, words):
    assert f'value="{output}"' in site.get("/check").text
    response = site.post("/check", files={"manifest": ("packages.lock.json", LOCK)}, data={"output": output})
    assert (name in response.headers["content-disposition"], words in response.text) == (True, True)


def test_the_api_checks_several_files_and_keeps_private_names_in(site, registry):
    files = [("manifest", ("packages.lock.json", text)) for text in (LOCK, lock_file("Acme.Grid@2.0.0"))]
    response = site.post("/api/v1/check?format=spdx", files=files)
    assert all(f"pkg:nuget/Acme.Grid@{number}.0.0" in response.text for number in (1, 2))
    assert response.headers["licensestream-passed"] == "false"
    registry.requests.clear()
    response = site.post("/api/v1/notices", files=[files[0], ("policy", ("p.toml", 'private = ["Acme.*"]'))])
    assert (response.headers["licensestream-complete"], registry.requests) == ("false", [])


def test_a_package_that_an_sbom_marks_as_private_gets_nothing_of_its_namesake(site, registry):
    mark = {"name": "licensestream:private-source", "value": "https://feed.example/"}
    component = {"type": "library", "name": "Acme.Grid", "purl": "pkg:nuget/Acme.Grid@1.0.0", "properties": [mark]}
    bom = json.dumps({"bomFormat": "CycloneDX", "specVersion": "1.6", "components": [component]})
    files = {"manifest": ("bom.json", bom)}
    (package,) = site.post("/api/v1/check", files=files).json()["packages"]
    assert (package["license"], package["flags"], package["outcome"]) == (None, ["private"], "denied")
    assert "The name is private" in site.post("/check", files=files).text
    assert "Ada Oak" not in site.post("/api/v1/notices", files=files).text
    assert registry.requests == []

    class Index:
        def verdicts(self, purls, private=()):
            assert private == ("acme.grid",)
            return [not_found(parse_purl(purl), "It is private.") for purl in purls]

        def histories(self, names):
            return [[] for _ in names]

    assert not check_upload(Index(), "bom.json", bom.encode()).passed


def test_fetches_past_the_allowance_are_put_off(site):
    response = site.post("/api/v1/papers", json={"purls": [f"Acme.Grid@1.0.{n}" for n in range(3)]})
    first, absent, waiting = response.json()["papers"]
    assert (len(first["texts"]), absent["can_pass"], waiting["can_pass"]) == (2, False, True)
    assert response.headers["retry-after"]
    assert site.post("/api/v1/papers", json={"purls": ["Acme.Grid"]}).status_code == 422
