import base64
import json
from pathlib import Path

import pytest

from licensestream.gate.checking import check_inventory, check_manifests
from licensestream.gate.formats.render import dropped, render
from licensestream.gate.inventory import take_stock
from licensestream.gate.manifests.find import Surveyor
from licensestream.gate.manifests.read import read_manifest
from licensestream.gate.report import Credit
from licensestream.licensing.findings import from_expression
from licensestream.licensing.policy.decisions import Policy, spdx
from licensestream.licensing.policy.parsing import parse_policy
from licensestream.schema.identity.purls import parse_purl
from licensestream.schema.verdicts import Verdict
from tests.gate.formats.sboms.samples import SAMPLES, SHA256, essence, faults
from tests.support.gate import project, reference, write

BOTH = pytest.mark.parametrize("form", ["cyclonedx", "spdx"])
HOSTILE = '</text>"<b>{{ 7*7 }} \x00\x1b[2J\u2028\nlicensestream:scope=development\nPackageName: x'
DIGEST = base64.b64encode(bytes(64)).decode()
ODD = {
    "new": "BSD-ask-to-endorse",
    "old": "GPL-2.0+ OR GPL-2.0-with-classpath-exception",
    "later": "Apache-2.0+",
    "rider": "(MIT OR Apache-2.0 WITH LLVM-exception) AND LicenseRef-acme WITH Classpath-exception-2.0",
    "closed": "UNLICENSED",
    "either": "MIT OR UNLICENSED",
    "elsewhere": "DocumentRef-a:LicenseRef-b",
    "grid": "LicenseRef-acme",
    "chart": "LicenseRef-acme",
    "unknown": "?",
}


class Declaring:
    def verdicts(self, purls, private=()):
        found = []
        for wanted in map(parse_purl, purls):
            finding = from_expression(spdx(), ODD.get(wanted.name, "MIT"))
            if wanted.name == "nameless":
                finding = finding.model_copy(update={"license": None, "classification": "proprietary", "signal": "url"})
            found.append(Verdict.of(wanted, finding.model_copy(update={"reasoning": HOSTILE})))
        return found


def checked(name, content, **credits):
    text = content if isinstance(content, str) else json.dumps(content)
    report = check_manifests(Declaring(), [read_manifest(name, text.encode())], Policy(), nearest=False)
    return report.model_copy(update={"credits": {f"pkg:npm/{name}@1.0.0": one for name, one in credits.items()}})


def written(report, form):
    """The valid document, and its entries by name."""
    text = render(report, form)
    assert faults(text) == []
    assert report.made_with.sentence in text
    document = json.loads(text)
    return document, {one["name"]: one for one in document.get("components") or document["packages"]}


def odd(spec=None):
    components = [
        {"type": "library", "name": name, "version": "1.0.0", "purl": f"pkg:npm/{name}@1.0.0"}
        for name in (*ODD, "nameless")
    ]
    bom = {"bomFormat": "CycloneDX", "specVersion": spec, "version": 1, "components": components}
    lock = {"lockfileVersion": 1, "dependencies": {one["name"]: {"version": "1.0.0"} for one in components}}
    credits = {
        "grid": Credit("MIT", [HOSTILE], "https://acme.example/a b", "git+https://me:secret@acme.example/é", HOSTILE),
        "chart": Credit(terms="Other terms.", homepage="javascript:alert(1)"),
        "nameless": Credit(terms="Pay us."),
    }
    return checked("x", bom if spec else lock, **credits)


def test_spdx_keeps_the_meaning_of_every_licence_and_every_text():
    document, packages = written(odd(), "spdx")
    texts = {one["licenseId"]: one["extractedText"] for one in document["hasExtractedLicensingInfos"]}
    concluded = {name: one["licenseConcluded"] for name, one in packages.items()}
    assert [texts[concluded[name]] for name in ("grid", "chart", "nameless")] == [HOSTILE, "Other terms.", "Pay us."]
    assert all(ODD[name] in texts[concluded[name]] for name in ("new", "later", "closed", "elsewhere"))
    assert concluded["old"] == "GPL-2.0+ OR LicenseRef-GPL-2.0-with-classpath-exception"
    choice, _, rider = concluded["rider"].partition(" AND ")
    assert choice == "(MIT OR Apache-2.0 WITH LLVM-exception)" and "was not read" in texts[rider.split()[0]]
    assert (concluded["unknown"], packages["nameless"]["licenseDeclared"]) == ("NOASSERTION", "NOASSERTION")
    assert (packages["grid"]["licenseDeclared"], packages["grid"]["copyrightText"]) == ("MIT", HOSTILE)
    assert packages["grid"]["homepage"] == "https://acme.example/a%20b" and "homepage" not in packages["chart"]
    assert "secret" not in str(document)


@pytest.mark.parametrize("spec", [None, "1.2", "1.3", "1.4", "1.5", "1.6", "1.7"])
def test_cyclonedx_is_valid_in_every_version_whatever_the_licence(spec):
    document, components = written(odd(spec), "cyclonedx")
    first = {name: one.get("licenses", [None])[0] for name, one in components.items()}
    assert (first["new"]["expression"], first["closed"]["license"]["name"]) == (ODD["new"], "UNLICENSED")
    assert (first["either"]["expression"], first["unknown"]) == ("MIT OR LicenseRef-UNLICENSED", None)
    assert first["nameless"]["license"]["text"]["content"] == "Pay us."
    grid = components["grid"]
    assert grid.get("evidence", grid)["licenses"][-1]["license"]["text"]["content"] == grid["copyright"] == HOSTILE
    assert first["grid"].get("acknowledgement") == ("concluded" if document["specVersion"] >= "1.6" else None)


REPOSITORY = {
    "web/package-lock.json": {
        "lockfileVersion": 3,
        "packages": {
            "": {"dependencies": {"log": "1", "fork": "1"}, "devDependencies": {"closed": "1"}},
            "node_modules/log": {"version": "1.0.0", "integrity": f"sha512-{DIGEST}", "dependencies": {"core": "1"}},
            "node_modules/core": {"version": "1.0.0", "resolved": "https://registry.example/core/-/core-1.0.0.tgz"},
            "node_modules/fork": {"version": "1.0.0", "resolved": "git+https://git.example/fork.git#abc"},
            "node_modules/closed": {"version": "1.0.0", "dev": True, "dependencies": {"rule": "1", "core": "1"}},
            "node_modules/rule": {"version": "1.0.0", "dev": True},
        },
    },
    "tools/requirements-dev.txt": "lint>=1\n",
    "App/App.csproj": project(reference("Acme.Log@1.0.0") + reference("Acme.Loose@1.*"), more='<Import Project="x"/>'),
    "gradle.lockfile": "org.acme:kit:1.0=runtimeClasspath\n",
    "vendor.cdx.json": {"bomFormat": "CycloneDX", "components": [{"type": "library", "name": "blob"}]},
    "native/Cargo.lock": "",
}
LAX = 'unknown = "allow"\nignore = ["closed"]\n'


def excepting(*names):
    return "".join(f'[[exceptions]]\npackage = "{name}"\nreason = "Read."\nexpires = 2999-01-01\n' for name in names)


def check(path, policy="", runtime_only=False):
    inventory = take_stock(Surveyor().survey([path]), runtime_only=runtime_only)
    return check_inventory(Declaring(), inventory, parse_policy(policy) if policy else Policy(), nearest=False)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    write(tmp_path / "shop", REPOSITORY)
    monkeypatch.chdir(tmp_path / "shop")
    return Path()


@BOTH
@pytest.mark.parametrize("runtime_only", [False, True])
def test_an_sbom_fares_as_its_repository_does_under_any_policy(folder, tmp_path, form, runtime_only):
    policies = {
        "": False,
        LAX: True,
        'unknown = "allow"': runtime_only,
        LAX + 'unread = "deny"': False,
        LAX + 'unrestored = "deny"': False,
        LAX + 'unread = "deny"\nunrestored = "deny"\n' + excepting("native/*", "App/*", "tools/*"): True,
        'ignore = ["*"]': False,
        excepting("pkg:npm/fork", "pkg:npm/closed", "pkg:pypi/lint", "Acme.Loose", "blob", "*"): True,
    }
    first, again, other = (tmp_path / name for name in ("first", "again", "other"))
    first.write_text(render(check(folder, LAX + 'unrestored = "deny"'), form))
    again.write_text(render(check(first), form))
    other.write_text(render(check(again), "spdx" if form == "cyclonedx" else "cyclonedx"))
    assert [faults(one.read_text()) for one in (first, again, other)] == [[], [], []]
    for policy, passes in policies.items():
        expected, *found = (
            essence(check(one, policy, runtime_only).model_dump(mode="json")) for one in (folder, first, again, other)
        )
        assert (expected[0], found) == (passes, [expected] * 3), policy


@BOTH
def test_an_sbom_keeps_the_graph_and_the_registry_of_a_package(folder, form):
    again = checked("x", render(check(folder), form))
    core, rule = (next(one for one in again.packages if one.name == name) for name in ("core", "rule"))
    assert (core.path[1:], rule.path[1:]) == (("log 1.0.0", "core 1.0.0"), ("closed 1.0.0", "rule 1.0.0"))
    assert core.found[0].use.node.remote == "https://registry.example"


def test_scopes_and_names_are_in_each_formats_own_words(folder):
    _, components = written(check(folder), "cyclonedx")
    assert [components[name]["scope"] for name in ("log", "rule")] == ["required", "excluded"]
    assert (components["kit"]["group"], components["log"]["hashes"][0]["content"]) == ("org.acme", "00" * 64)
    document, packages = written(check(folder), "spdx")
    tools = {one["spdxElementId"] for one in document["relationships"] if one["relationshipType"].startswith("DEV_")}
    assert (document["name"], tools) == ("shop", {packages[name]["SPDXID"] for name in ("closed", "lint")})


def test_what_a_package_needs_only_in_development_does_not_come_to_ship(tmp_path):
    write(tmp_path, {"requirements.txt": "a==1\n", "requirements-dev.txt": "a==1\nb==1\n  # via a\n"})
    again = checked("x", render(check(tmp_path), "cyclonedx"))
    assert [one.scope for one in again.packages] == ["runtime", "development"]


OTHER = "cd" * 32
FILES = f'{{name = "a-1.whl", hash = "sha256:{OTHER}"}}, {{name = "a-1.tar.gz", hash = "sha256:{SHA256}"}}'
PACKAGE = '[[package]]\nname = "a"\nversion = "1"\n'
HASHED = {
    "poetry.lock": f"{PACKAGE}files = [{FILES}]\n[metadata]",
    "pdm.lock": f"{PACKAGE}files = [{FILES}]\n[metadata]",
    "uv.lock": f'version = 1\n{PACKAGE}source = {{registry = ""}}\nwheels = [{FILES}]',
    "pylock.toml": f'lock-version = "1.0"\n{PACKAGE.replace("package", "packages")}sdist.hashes.sha256 = "{SHA256}"',
    "Pipfile.lock": {"default": {"a": {"version": "==1", "hashes": [f"sha256:{SHA256}"]}}},
    "requirements.txt": f"a==1 \\\n  --hash=sha256:{SHA256}\n",
}


@pytest.mark.parametrize("name", HASHED)
def test_a_release_has_the_hash_of_its_source_archive_or_of_its_only_file(name):
    (component,) = json.loads(render(checked(name, HASHED[name]), "cyclonedx"))["components"]
    assert component["hashes"] == [{"alg": "SHA-256", "content": SHA256}]
    assert (f"SHA-256 {OTHER} a-1.whl" in str(component)) == (OTHER in str(HASHED[name]))


def test_no_hash_is_taken_for_more_than_it_is():
    several = checked("requirements.txt", f"a==1 --hash=sha256:{SHA256} --hash=sha256:{OTHER} --hash=sha256:00")
    package = written(several, "spdx")[1]["a"]
    assert "checksums" not in package and SHA256 in str(package) and OTHER in str(package)
    lock = {"version": 1, "dependencies": {"net": {"A": {"resolved": "1.0.0", "contentHash": DIGEST}}}}
    package = written(checked("x", render(checked("x", lock), "cyclonedx")), "spdx")[1]["A"]
    assert package["checksums"][0]["checksumValue"] == "00" * 64 and "without its signature" in package["comment"]


@BOTH
@pytest.mark.parametrize("name", SAMPLES)
def test_a_converted_sbom_says_what_it_drops(name, form):
    report = checked(name, SAMPLES[name])
    document, entries = written(report, form)
    (line,) = dropped(report, form)
    assert "suppli" in line.lower() and "copyright" not in line.lower() and line in str(document)
    assert SHA256 in str(entries["grid"]) and "Copyright Acme" in str(entries["grid"])
    assert dropped(report, "csv") == []


def test_a_users_spdx_comes_back_with_all_else_kept():
    own = json.loads(render(odd(), "spdx")) | {"spdxVersion": "SPDX-2.2", "comment": "Ours."}
    for package in own["packages"]:
        package |= {"supplier": "Organization: Acme", "licenseConcluded": "ISC", "annotations": []}
    report = checked("x", own, chart=Credit(terms="New terms."))
    document, packages = written(report, "spdx")
    texts = {one["licenseId"]: one["extractedText"] for one in document["hasExtractedLicensingInfos"]}
    assert (document["comment"], document["relationships"], dropped(report, "spdx")) == (
        "Ours.",
        own["relationships"],
        [],
    )
    assert (packages["unknown"]["licenseConcluded"], packages["grid"]["supplier"]) == ("ISC", "Organization: Acme")
    assert [texts[packages["chart"][key]] for key in ("licenseDeclared", "licenseConcluded")] == [
        "Other terms.",
        "New terms.",
    ]
    assert document["documentNamespace"] != own["documentNamespace"]


def test_a_signature_is_not_left_on_a_document_that_changed():
    report = checked("x", {"bomFormat": "CycloneDX", "specVersion": "1.6", "signature": {"value": "x"}})
    assert (
        "signature" not in json.loads(render(report, "cyclonedx"))
        and "Sign it again" in dropped(report, "cyclonedx")[0]
    )


def test_cyclonedx_1_2_keeps_its_unread_manifests_without_properties(tmp_path):
    write(tmp_path, {"bom.json": {"bomFormat": "CycloneDX", "specVersion": "1.2", "version": 1}, "go.mod": ""})
    assert [one.path for one in checked("x", render(check(tmp_path), "cyclonedx")).unread] == [str(tmp_path / "go.mod")]


def test_a_licence_that_the_schema_refuses_is_kept_as_a_name():
    said = [{"license": {"url": "https://acme.example/terms"}}, {"license": {"id": "Acme"}}, {"license": {"id": "mit"}}]
    component = {"type": "library", "name": "blob", "licenses": said}
    report = checked("x", {"bomFormat": "CycloneDX", "specVersion": "1.6", "components": [component]})
    kept = [one["license"] for one in written(report, "cyclonedx")[1]["blob"]["licenses"]]
    assert [one.get("name") or one["id"] for one in kept] == ["https://acme.example/terms", "Acme", "MIT"]
