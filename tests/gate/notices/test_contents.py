"""What the notices hold for a package, and when they admit that they are incomplete."""

import pytest

from licensestream.licensing.notices.standard import standard_text
from licensestream.registries.origins import of_npm
from licensestream.schema.errors import Refused
from tests.gate.direct.helpers import npm_lock
from tests.support.gate import nuspec
from tests.support.seed import EULA, MIT

OWN = f"Copyright (c) 2019 Ada Oak\n\n{MIT}"
NOTICE = "Grid\r\nCopyright 2020 The Grid Team\r\n"
BUNDLED = "Copyright 1995 Zip Tools\n"
NAMES = {"nuget": "Acme.Grid", "npm": "grid", "pypi": "grid", "maven": "com.acme/grid"}


def kinds(package):
    return [location.removeprefix("SPDX's standard text of ").partition(",")[0] for location in package["texts"]]


@pytest.mark.parametrize("ecosystem", NAMES)
def test_a_package_that_only_declares_mit_has_its_files_fetched_and_kept(notices, ship, server, ecosystem):
    files = {"LICENSE": OWN, "NOTICE": NOTICE.encode("utf-16"), "vendor/zip/LICENSE.txt": BUNDLED, "a.js": "x"}
    ship(NAMES[ecosystem], ecosystem, expression="MIT", files=files)
    found = notices.only()
    assert found["texts"] == {"LICENSE": OWN, "NOTICE": NOTICE.replace("\r", ""), "vendor/zip/LICENSE.txt": BUNDLED}
    assert found["own_copyrights"][0] == "Copyright (c) 2019 Ada Oak"
    assert found["copyrights"][-2:] == ["Copyright 2020 The Grid Team", "Copyright 1995 Zip Tools"]
    assert (found["license"], found["causes"]) == ("MIT", [])
    server.requests.clear()
    assert (notices.only(), server.requests) == (found, [])


SITE = ".venv/lib/python3.12/site-packages"
INSTALLED = {
    "npm": npm_lock(name="grid")
    | {
        "node_modules/grid/package.json": {"name": "grid", "version": "1.0.0", "license": "MIT"},
        "node_modules/grid/LICENSE": OWN,
        "node_modules/grid/grid/zip/COPYING": BUNDLED,
        "node_modules/grid/node_modules/other/LICENSE": "Another package's.",
    },
    "pypi": {
        "requirements.txt": "grid==1.0.0  # via -r requirements.in",
        f"{SITE}/grid-1.0.0.dist-info/METADATA": "Name: grid\nVersion: 1.0.0\nLicense-Expression: MIT\n",
        f"{SITE}/grid-1.0.0.dist-info/LICENSE": OWN,
        f"{SITE}/grid-1.0.0.dist-info/RECORD": "grid/zip/COPYING,,\n../../../LICENSE,,\n",
        f"{SITE}/grid/zip/COPYING": BUNDLED,
    },
    "nuget": {
        "packages.config": '<packages><package id="Grid" version="1.0.0" /></packages>',
        "../packages/grid/1.0.0/grid.nuspec": nuspec("Grid", "MIT"),
        "../packages/grid/1.0.0/LICENSE": OWN,
        "../packages/grid/1.0.0/grid/zip/COPYING": BUNDLED,
    },
}


@pytest.mark.parametrize("ecosystem", INSTALLED)
def test_an_installed_package_is_read_with_no_network(notices, repository, server, tmp_path, ecosystem):
    repository(INSTALLED[ecosystem])
    found = notices.only(".", "--offline", NUGET_PACKAGES=str(tmp_path / "packages"))
    assert (found["texts"], server.requests) == ({"LICENSE": OWN, "grid/zip/COPYING": BUNDLED}, [])


def test_a_loop_of_links_costs_no_text(notices, repository, tmp_path):
    repository(INSTALLED["npm"])
    (tmp_path / "repository/node_modules/grid/loop").symlink_to("loop")
    found = notices.only()
    assert (found["texts"]["LICENSE"], found["causes"]) == (OWN, [])


@pytest.mark.parametrize("ecosystem", ["npm", "pypi", "maven"])
def test_a_copyleft_file_beside_metadata_that_says_mit_asks_for_source(notices, ship, ecosystem):
    ship(NAMES[ecosystem], ecosystem, expression="MIT", files={"LICENSE": standard_text("MPL-2.0")})
    found = notices.only()
    assert (found["license"], found["offer_source"]) == ("MIT AND MPL-2.0", True)


def test_a_file_that_restricts_use_is_not_called_mit(notices, repository):
    terms = "Copyright 2020 Acme\n\nThis software may not be used for commercial purposes."
    repository(INSTALLED["npm"] | {"node_modules/grid/LICENSE": terms})
    found = notices.only()
    assert (found["classification"], kinds(found)) == ("proprietary", ["LICENSE", "grid/zip/COPYING"])
    assert "asks more than its metadata, which the policy may deny: grid." in notices.run(".").stderr


def test_a_limit_in_a_readme_is_given(notices, ship):
    ship(expression="MIT", files={"README.md": "# Grid\n\n## Licence\n\nMIT, but not for military use.\n"})
    assert notices.only()["texts"]["README.md, on the licence"] == "MIT, but not for military use."


def test_a_bundled_part_is_not_put_under_the_packages_copyright(notices, ship):
    files = {"LICENSE": standard_text("ISC", ["Copyright 2020 Acme"]), "vendor/zip/LICENSE": OWN}
    ship(expression="ISC AND MIT", files=files)
    assert kinds(notices.only()) == list(files)


def test_a_packed_link_is_no_licence_text(notices, ship):
    ship(expression="BSD", files={"LICENSE": "../../LICENSE"})
    found = notices.only()
    assert (found["texts"], found["causes"][0][:24]) == ({}, "It ships no licence text")


@pytest.mark.parametrize(
    "said", ["github:acme/grid#main", "github.com/acme/grid", "git+ssh://git@github.com:22/acme/grid", "acme/grid"]
)
def test_a_repository_is_given_as_a_web_address(said):
    assert of_npm({"repository": said}).repository == "https://github.com/acme/grid"


def test_a_hook_that_trims_spaces_does_not_put_the_file_out_of_date(notices, repository, tmp_path):
    repository(INSTALLED["npm"] | {"node_modules/grid/LICENSE": OWN.replace("\n", "  \n")})
    (file := tmp_path / "notices.txt").write_text(notices.run(".").stdout.replace("  \n", "\n"))
    assert notices.run(".", "--check", file).exit_code == 0


def test_an_empty_template_is_refused(notices, repository):
    repository(INSTALLED["npm"] | {"empty.txt": "\n"})
    with pytest.raises(Refused, match="it is empty"):
        notices.run(".", "--template", "empty.txt")


def test_a_link_out_of_a_package_is_not_followed(notices, repository, tmp_path):
    repository(INSTALLED["npm"] | {"../secret": "hunter22"})
    (tmp_path / "repository/node_modules/grid/NOTICE").symlink_to(tmp_path / "secret")
    found = notices.only()
    assert "hunter22" not in str(found)
    assert found["causes"] == ["NOTICE was not read: it is no file of the package."]


def test_the_standard_text_has_the_copyright_of_the_metadata_and_never_an_author(notices, ship):
    ship("Acme.Grid", "nuget", expression="MIT", copyright="© Acme Ltd", projectUrl="https://acme.example/")
    ship("Acme.Log", "nuget", expression="MIT", authors="Ada Oak")
    grid, log = notices()["packages"]
    assert [(one["kind"], one["text"]) for one in grid["texts"]] == [("standard", standard_text("MIT", ["© Acme Ltd"]))]
    assert (grid["homepage"], grid["copyrights"]) == ("https://acme.example/", ["© Acme Ltd"])
    assert (log["copyrights"], log["authors"], log["texts"][0]["text"]) == ([], ["Ada Oak"], standard_text("MIT"))
    assert "SPDX's standard text of MIT, not the package's own" in notices.run(".").stdout


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"expression": "Apache-2.0", "files": {"LICENSE": "Licensed under Apache 2.0."}}, ["LICENSE", "Apache-2.0"]),
        ({"expression": "MIT AND ISC", "files": {"LICENSE": OWN}}, ["LICENSE", "ISC"]),
        ({"expression": "GPL-2.0-only WITH Classpath-exception-2.0"}, ["GPL-2.0-only", "Classpath-exception-2.0"]),
        ({"expression": "MIT", "files": {"README.md": f"# Grid\n## License\n{OWN}"}}, ["README.md"]),
        ({"expression": "MIT", "files": {"README.md": "# Grid\n## License\nMIT", "LICENSE.js": "x"}}, ["MIT"]),
        ({"expression": "BSD", "files": {"a.js": f"#!/bin/node\n/*\n{OWN}*/\nrun()", "b.js": "// Runs."}}, ["a.js"]),
        ({"expression": "MIT", "files": {"LICENSE": OWN, "a.js": "// Copyright 2020 Ada\n"}}, ["LICENSE"]),
        ({"expression": "SEE LICENSE IN terms.md", "files": {"terms.md": EULA}}, ["terms.md"]),
        ({"ecosystem": "pypi", "text": OWN}, ["The metadata's License field"]),
        ({"ecosystem": "pypi", "expression": "MIT", "packaging": "sdist", "files": {"LICENSE": OWN}}, ["LICENSE"]),
    ],
)
def test_every_licence_gets_a_text(notices, ship, fields, expected):
    ship(**fields)
    found = notices.only()
    assert (kinds(found), found["causes"]) == (expected, [])


@pytest.mark.parametrize(
    ("expression", "policy", "chosen", "offer"),
    [
        ("GPL-3.0-only OR MIT", "", "MIT", False),
        ("MIT OR Apache-2.0", 'deny.licenses = ["MIT"]', "Apache-2.0", False),
        ("(MIT OR MPL-2.0) AND ISC", 'deny.licenses = ["MIT"]', "MPL-2.0 AND ISC", True),
        ("BUSL-1.1 OR AGPL-3.0-only", "", "AGPL-3.0-only", True),
        ("MIT OR ISC", 'deny.licenses = ["MIT", "ISC"]', "MIT OR ISC", False),
        ("OFL-1.1", "", "OFL-1.1", False),
    ],
)
def test_of_a_choice_the_policys_is_given(notices, ship, repository, expression, policy, chosen, offer):
    ship(expression=expression)
    repository({"licensestream.toml": policy or "# None"})
    found = notices.only()
    assert (found["license"], found["offer_source"]) == (chosen, offer)
    assert kinds(found) == chosen.replace(" OR ", " AND ").split(" AND ")
    assert found["offered"] == (None if chosen == expression else expression)


def test_a_source_offer_names_the_repository(notices, ship):
    manifest = '{"license": "LGPL", "repository": {"url": "git+https://acme.example/grid.git"}}'
    ship(expression="LGPL", files={"package.json": manifest, "COPYING": "Copyright 2020 Acme\nAsk us."})
    offers = notices.run(".").stdout.partition("SOURCE CODE")[2].partition("PACKAGES")[0]
    assert "- grid 1.0.0 (" in offers
    assert "): https://acme.example/grid.git" in offers


def test_terms_behind_a_link_are_fetched_and_a_page_becomes_text(notices, ship, site):
    site.override("/terms", f"<html><body><p>{EULA}</p><script>x()</script></body></html>".encode())
    ship("Acme.Grid", "nuget", url=f"{site.base}/terms")
    assert "was not read" in notices.only()["causes"][0]
    found = notices.only(LICENSESTREAM_FOLLOW_URLS="true", LICENSESTREAM_LINK_ALLOWED_NETWORKS="127.0.0.0/8")
    assert ({key: text.split() for key, text in found["texts"].items()}, found["causes"]) == (
        {f"{site.base}/terms": EULA.split()},
        [],
    )


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "Declares no licence"),
        ({"expression": "BSD"}, "names no licence that SPDX has one for"),
        ({"expression": "UNLICENSED"}, "SPDX has none for UNLICENSED"),
        ({"expression": "MIT", "files": {"NOTICE.pdf": b"%PDF-1.4 cut"}}, "NOTICE.pdf"),
    ],
)
def test_what_is_lacking_is_listed_until_the_user_supplies_it(notices, ship, repository, fields, cause):
    ship("@acme/grid", **fields)
    assert cause in notices.only()["causes"][0]
    assert [notices.run(".", *more).exit_code for more in ([], ["--strict"])] == [0, 1]
    repository({"texts/npm/@acme/grid@1.0.0/LICENSE": OWN, "texts/npm/@acme/grid/LICENSE": "Of other versions."})
    found = notices.only(".", "--texts", "texts", "--strict")
    assert (found["texts"], found["causes"]) == ({"LICENSE, supplied": OWN}, [])


def test_a_failed_fetch_is_listed_and_not_kept(notices, ship, server):
    ship(expression="MIT", files={"LICENSE": OWN})
    server.override("/npm/*.tgz", 404)
    found = notices.only()
    assert (kinds(found), "grid-1.0.0.tgz was not read" in found["causes"][0]) == (["MIT"], True)
    server.restore("/npm/*.tgz")
    assert kinds(notices.only()) == ["LICENSE"]


def test_nothing_that_may_ship_is_left_out_in_silence(notices, repository, server):
    server.releases.publish("npm", "grid", "1.0.0", expression="MIT")
    components = [
        {"name": "grid", "purl": "pkg:npm/grid@1.0.0"},
        {"name": "absent", "purl": "pkg:npm/absent@1.0.0"},
        {"name": "secret", "purl": "pkg:npm/secret@1.0.0"},
        {"name": "own", "purl": "pkg:npm/own@1.0.0"},
        {"name": "tool", "purl": "pkg:npm/tool@1.0.0", "scope": "excluded"},
        {"name": "serde", "purl": "pkg:cargo/serde@1.0.0"},
    ]
    repository({"bom.json": {"bomFormat": "CycloneDX", "specVersion": "1.6", "components": components}})
    repository({"go.mod": "module a", "web/package.json": {"dependencies": {"left": "^1.0.0"}}})
    repository({"licensestream.toml": 'private = ["secret"]\nignore = ["own", "grid"]'})
    found = notices()
    assert [one["name"] for one in found["packages"]] == ["absent", "grid", "secret", "serde"]
    gaps = ["absent 1.0.0", "go.mod", "left ^1.0.0", "secret 1.0.0", "serde 1.0.0", "web/package.json"]
    assert [one["name"] for one in found["incomplete"]] == gaps
    assert not [path for path in server.paths() if "secret" in path or "tool" in path]
    assert "1 package left out as your own: own." in notices.run(".").stderr


def test_an_install_does_not_change_the_notices(notices, repository, server):
    files = {"LICENSE": f"{OWN}\nCommercial use is prohibited.", "grid/zip/COPYING": BUNDLED}
    server.releases.publish("npm", "grid", "1.0.0", expression="MIT", files=files)
    repository(npm_lock(name="grid"))
    fetched = [notices.only(".", "--read-archives", when) for when in ("needed", "always")]
    repository(INSTALLED["npm"] | {"node_modules/grid/LICENSE": files["LICENSE"]})
    assert [notices.only(".", "--read-archives", when) for when in ("needed", "always")] == fetched
    assert [one["classification"] for one in fetched] == ["proprietary", "proprietary"]
    assert notices.check(".").exit_code == 1
