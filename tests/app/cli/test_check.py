"""The gate and the operator's commands as processes, on one running stream and sink."""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from licensestream.cli.ask.check import check
from licensestream.cli.operate.override import override
from licensestream.queries.answers.wire import Verdicts
from licensestream.registries.nuget.sources import NUGET_ORG
from licensestream.runtime.postgres.runs import running_stages
from licensestream.schema.errors import Refused, Unavailable
from tests.support.cli import Cli
from tests.support.config import config
from tests.support.gate import lock_file, nuget_config, nupkg, nuspec, verdict, write
from tests.support.loopback import serving
from tests.support.nuget import FakeNuGet
from tests.support.seed import EULA, MIT
from tests.support.site import serving as serving_site
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def nuget():
    with FakeNuGet() as fake:
        for version, expression in {"1.0.0": "MIT", "1.1.0": "MIT", "2.0.0": "BUSL-1.1", "2.1.0": "BUSL-1.1"}.items():
            fake.push("Acme.Grid", version, expression=expression)
        for name in ("Acme.Core", "Ours.Billing", "Acme.Tool"):
            fake.push(name, "1.0.0", expression="MIT")
        yield fake


@pytest.fixture(scope="module")
def cli(module_backend, nuget, tmp_path_factory):
    with Cli(module_backend, tmp_path_factory.mktemp("home")) as runner, module_backend.database() as db:
        runner.env |= nuget.environ()
        runner("produce", "spdx", "--once")
        for stage in ("stream", "sink"):
            runner.start(stage)
        eventually(lambda: running_stages(db) >= {"stream", "sink"})
        yield runner


@pytest.fixture
def run(cli, tmp_path):
    """Runs a command in a folder with these files."""

    def command(*args, files=(), **options):
        write(tmp_path, dict(files))
        return cli(*args, **{"cwd": tmp_path, "check": False} | options)

    return command


def test_a_failure_names_the_package_the_licence_and_a_way_out_and_can_be_accepted(run, nuget):
    lock = lock_file("Acme.Grid@2.1.0", "Acme.Core@1.0.0", "Acme.Absent@1.0.0")
    failed = run("check", ".", files={"packages.lock.json": lock})
    assert failed.returncode == 1, failed.stderr
    [row] = [" ".join(line.split()) for line in failed.stdout.splitlines() if "Acme.Grid" in line]
    assert row.startswith("denied Acme.Grid 2.1.0 BUSL-1.1 The policy does not allow BUSL-1.1")
    assert row.endswith("1.1.0 (MIT)")
    assert failed.stdout.endswith("Failed: 3 packages in 1 file (2 denied, 1 allowed).\n")

    asked = len(nuget.requests)
    assert run("check", ".").stdout == failed.stdout
    narrow = run("check", ".", env={"FORCE_COLOR": "1", "COLUMNS": "80"}).stdout
    assert "         Nearest passing version: 1.1.0 (MIT)" in narrow.splitlines()
    run("init-policy", "--accept", ".", check=True)
    assert "Passed: 3 packages in 1 file (2 excepted, 1 allowed)." in run("check", ".", check=True).stdout
    assert len(nuget.requests) == asked
    assert "--force" in run("init-policy").stderr


def test_a_private_name_is_not_sent_out_nor_given_its_namesakes_licence(run, nuget):
    files = {"lock.json": lock_file("Ours.Billing@1.0.0"), "policy.toml": 'private = ["ours.*"]'}

    def answer(*options):
        [package] = json.loads(run("check", "lock.json", "--json", *options, files=files).stdout)["packages"]
        return package["license"], package["allowed"]

    assert answer("--policy", "policy.toml") == (None, False)
    assert answer("--offline") == (None, False)
    assert not nuget.requested("*ours.billing*")
    assert answer() == ("MIT", True)
    assert answer("--policy", "policy.toml") == (None, False)


def test_the_index_never_answers_for_a_companys_package_nor_against_a_restored_one(run, nuget, module_backend):
    for name in ("Corp.Mapped", "Acme.Swapped", "Acme.Same", "Acme.Bare"):
        nuget.push(name, "1.0.0", expression="MIT")
    files = {
        "app/packages.lock.json": lock_file(
            "Corp.Mapped@1.0.0", "Acme.Swapped@1.0.0", "Acme.Same@1.0.0", "Acme.Bare@1.0.0"
        ),
        "nuget.config": nuget_config({"public": NUGET_ORG, "corp": "feed"}, {"public": "*", "corp": "Corp.*"}),
        "feed/Corp.Mapped.1.0.0.nupkg": nupkg("Corp.Mapped", "SSPL-1.0"),
        "restored/acme.swapped/1.0.0/a.nuspec": nuspec("Acme.Swapped", "BUSL-1.1"),
        "restored/acme.bare/1.0.0/a.nuspec": nuspec("Acme.Bare", "<title />"),
        "restored/acme.same/1.0.0/a.nuspec": nuspec("Acme.Same", "MIT"),
    }

    def licences(*options):
        result = run("check", "app", "--json", *options, files=files, env={"NUGET_PACKAGES": "restored"})
        return {one["name"]: one["license"] for one in json.loads(result.stdout)["packages"]}

    assert (
        licences()
        == licences("--direct")
        == {"Corp.Mapped": "SSPL-1.0", "Acme.Swapped": "BUSL-1.1", "Acme.Same": "MIT", "Acme.Bare": None}
    )
    with module_backend.database() as db:
        assert not db.execute("SELECT FROM versions WHERE name = 'Corp.Mapped'").rowcount
    assert not nuget.requested("*corp.mapped*")
    run("override", "add", "Corp.Mapped", "--license", "ISC", "--reason", "Ours.", "--no-wait", check=True)
    eventually(lambda: licences()["Corp.Mapped"] == "ISC")
    run("override", "remove", json.loads(run("override", "list", "--json").stdout)["id"], "--no-wait", check=True)


def test_an_override_of_a_text_reaches_a_companys_package_also_through_a_server(run, module_backend):
    package = nupkg("Corp.Terms", '<license type="file">TERMS</license>', {"TERMS": MIT + "\n\n"})
    files = {"packages.lock.json": lock_file("Corp.Terms@1.0.0"), "nuget.config": nuget_config({"corp": "."})}

    def found(*options):
        result = run("check", ".", "--json", *options, files=files | {"Corp.Terms.1.0.0.nupkg": package})
        return json.loads(result.stdout)["packages"][0]

    before = found()
    assert before["license"] == "MIT"
    decision = ["--license", "SSPL-1.0", "--reason", "Read.", "--no-wait"]
    run("override", "add", "--sha256", before["evidence"]["sha256"], *decision, check=True)
    eventually(lambda: found()["license"] == "SSPL-1.0")
    with serving_site(module_backend) as site:
        assert found("--server", site.base_url)["license"] == "SSPL-1.0"
    run("override", "remove", json.loads(run("override", "list", "--json").stdout)["id"], "--no-wait", check=True)


def test_direct_gives_the_pipelines_verdicts(run, nuget):
    kinds = [
        {"expression": "mit or X"},
        {"file": EULA},
        {"files": {"LICENSE": MIT}},
        {"url": "https://opensource.org/licenses/MIT"},
        {},
    ]
    purls = [f"Acme.Kinds@{nuget.push('Acme.Kinds', f'{n}.0.0', **kind).version}" for n, kind in enumerate(kinds)]
    indexed, direct = (
        run("lookup", *purls, "Acme.Kinds", "Acme.Kinds@9", "--json", *more, check=True) for more in ([], ["--direct"])
    )
    assert direct.stdout == indexed.stdout and direct.stdout.count("open_source") == 2


def test_bad_input_and_no_answer_exit_2_even_where_unknown_is_allowed(run):
    files = {"lock.json": lock_file("Acme.Unasked@1.0.0"), "licensestream.toml": 'unknown = "allow"'}
    for arguments, cause in {
        ("-",): "it is empty",
        ("lock.json", "--policy", "absent.toml"): "Cannot read absent.toml",
        ("lock.json", "--server", "http://127.0.0.1:1"): "did not answer",
    }.items():
        result = run("check", *arguments, files=files, input="")
        assert (result.returncode, result.stdout, cause in result.stderr) == (2, "", True), result.stderr


def test_a_late_answer_is_no_answer_unless_offline(monkeypatch, tmp_path):
    late = verdict("?", extra_flags=["not_indexed"], unknown_reason="not_found")
    monkeypatch.chdir(tmp_path)
    Path("lock.json").write_text(lock_file("Acme.Grid@2.0.0"))
    Path("licensestream.toml").write_text('unknown = "allow"')
    body = Verdicts(verdicts=[late]).model_dump() | {"spdx_lists": []}  # It serves as the rules too.
    with serving(lambda *_: (200, json.dumps(body).encode(), {})) as url:
        with pytest.raises(Unavailable, match="no answer"):
            check(["lock.json", "--server", url], standalone_mode=False)
        assert check(["lock.json", "--server", url, "--offline"], standalone_mode=False) is None


def test_an_sbom_is_answered_from_the_licence_database(run, cli, module_backend, tmp_path):
    (tmp_path / "db/v1/npm/1").mkdir(parents=True)
    (tmp_path / "db/v1/npm/1/0.csv").write_text("left-pad,1.0.0,MIT\nright-pad,1.0.0,SSPL-1.0\n")
    cli("produce", "license-db", "--source", tmp_path / "db", "--once")
    with module_backend.database() as db:
        eventually(lambda: db.execute("SELECT FROM license_db_versions").rowcount)
    purls = ["pkg:npm/left-pad@1.0.0", "pkg:npm/right-pad@1.0.0", "pkg:cargo/serde@1.0.0"]
    bom = {"bomFormat": "CycloneDX", "components": [{"purl": purl} for purl in purls]}
    result = run("check", "-", "--format", "json", input=json.dumps(bom))
    assert result.returncode == 1
    assert {entry["purl"]: (entry["license"], entry["allowed"]) for entry in json.loads(result.stdout)["packages"]} == {
        purls[0]: ("MIT", True),
        purls[1]: ("SSPL-1.0", False),
        purls[2]: (None, False),
    }


def test_an_override_reaches_lookups_and_subscribers_and_can_be_removed(cli, module_backend, tmp_path):
    def licence():
        return json.loads(cli("lookup", "Acme.Tool@1.0.0", "--json").stdout)["license"]

    assert licence() == "MIT"
    export, offsets = tmp_path / "export.jsonl", tmp_path / "offsets.json"
    export.write_text(cli("export", "--offsets", offsets).stdout)
    cli("override", "add", "acme.tool", "--versions", "[1,2)", "--license", "busl-1.1", "--reason", "Legal said so.")
    assert licence() == "BUSL-1.1"

    addresses = json.loads(cli("addresses", "--json").stdout)
    example = [sys.executable, ROOT / "examples/subscriber.py", addresses["kafka"], "--once"]
    example += ["--topic", addresses["topics"]["verdicts"], "--export", export, "--offsets", offsets]
    news = json.loads(subprocess.run(example, capture_output=True, check=True, timeout=60).stdout)
    assert (news["purl"], news["license"]) == ("pkg:nuget/Acme.Tool@1.0.0", "BUSL-1.1")
    for topic in ("verdicts", "changes"):
        records = [json.loads(line) for line in cli("tail", topic, "--from-start", "--once").stdout.splitlines()]
        schema = json.loads((ROOT / f"docs/schemas/{topic}.schema.json").read_text())
        jsonschema.validate(records, {"$defs": schema["$defs"], "items": schema, "minItems": 1})
    assert [record["kind"] for record in records if record["name"] == "Acme.Tool"] == ["reclassification"]

    listed = json.loads(cli("override", "list", "--json").stdout)
    assert (listed["versions"], listed["reason"]) == ("[1,2)", "Legal said so.")
    cli("override", "remove", listed["id"])
    assert licence() == "MIT"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("add Acme.Tool --license Apache-2", "Did you mean Apache-2.0?"),
        ("add Acme.Tool --versions [2,1] --license MIT", "holds no version"),
        ("add Acme.* --license MIT", "not a pattern"),
        ("add --license MIT", "exactly one target"),
        ("add --sha256 abc --license MIT", "--sha256"),
        ("add --url https://aka.ms/deprecateLicenseUrl --license MIT", "names no licence"),
        ("remove 0123", "No override matches"),
    ],
)
def test_a_faulty_override_is_refused(module_backend, arguments, cause):
    reason = ["--reason", "Because."] * arguments.startswith("add")
    with pytest.raises(Refused) as refusal:
        override([*arguments.split(), *reason], obj=config(module_backend.environ()), standalone_mode=False)
    assert cause in str(refusal.value)
