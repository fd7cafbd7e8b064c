"""The rules of docs/architecture.md that import-linter cannot hold."""

import re
import subprocess
import sys
import tomllib
from collections import Counter, defaultdict
from pathlib import Path

from tests.support.config import config
from tests.support.seed import EULA

ROOT = Path(__file__).parents[1]
SETUP = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
MODULES = {
    path.relative_to(ROOT): ".".join((package, *path.relative_to(ROOT / folder).with_suffix("").parts))
    for package, folder in SETUP["package-dir"].items()
    for path in (ROOT / folder).rglob("*.py")
}
WITHOUT_SERVERS = """
import asyncio, importlib, sys

sys.modules.update(dict.fromkeys(["confluent_kafka", "aiokafka", "faust", "psycopg", "psycopg_pool"]))
for module in sys.argv[2:]:
    importlib.import_module(module)

from licensestream.licensing.classifier import Classifier
from licensestream.registries.nuget.registry import open_nuget
from licensestream.registries.nuget.settings import NuGetSettings

async def release():
    async with open_nuget(NuGetSettings(nuget_index=sys.argv[1], follow_urls=False), patience=5) as registry:
        return await registry.release("acme.grid", "2.0")

print(Classifier.bundled().classify(*asyncio.run(release())[:3]).classification)
"""


def test_registries_and_the_gate_need_no_client_of_kafka_or_postgres(nuget):
    nuget.push("Acme.Grid", "2.0.0", file=EULA)
    modules = [
        name.removesuffix(".__init__") for path, name in MODULES.items() if path.parts[0] in ("registries", "gate")
    ]
    command = [sys.executable, "-c", WITHOUT_SERVERS, nuget.environ()["LICENSESTREAM_NUGET_INDEX"], *modules]
    ended = subprocess.run(command, env=config().variables, capture_output=True, text=True)
    assert "licensestream.gate.report" in modules
    assert (ended.stderr, ended.stdout) == ("", "proprietary\n")


def test_every_folder_is_installed():
    assert {name.rpartition(".")[0] for name in MODULES.values()} == set(SETUP["packages"])


def test_no_folder_has_more_than_15_modules():
    tests = [path.relative_to(ROOT) for path in (ROOT / "tests").rglob("*.py")]
    sizes = Counter(path.parent for path in [*MODULES, *tests] if not path.stem.startswith("__"))
    assert {folder: size for folder, size in sizes.items() if size > 15} == {}


def test_tests_mirror_the_folders():
    found = {path.parent.relative_to(ROOT / "tests") for path in (ROOT / "tests").glob("*/**/test_*.py")}
    assert {folder.as_posix() for folder in found if not (ROOT / folder).is_dir()} == {"faults", "pipeline", "releases"}
    assert {folder.parts[0] for folder in found} >= set(SETUP["package-dir"].values())


def test_each_table_has_one_module_that_writes_it():
    writers = defaultdict(set)
    for path in MODULES:
        for table in re.findall(
            r"\b(?:INSERT INTO|UPDATE|DELETE FROM|COPY|TRUNCATE) ([a-z_{}]+)", (ROOT / path).read_text()
        ):
            writers[table].add(path.as_posix())
    assert writers["runs"] == {"runtime/postgres/runs.py"}
    assert {table: paths for table, paths in writers.items() if len(paths) > 1} == {}
