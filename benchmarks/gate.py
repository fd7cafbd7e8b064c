"""`check --direct` as a whole process: on lock files, and on many projects. docs/performance.md gives the method."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import catalog, npm
from benchmarks.server import Served, serving

PACKAGES = 300
NPM_PACKAGES = 1500
PROJECTS = 2000
CENTRAL_VERSIONS = 500
REFERENCES = 20

_EVENTS = 24_000
_DELAY_MS = 20
_ROUNDS = 9
_OF_THE_MACHINE = ("DOTNET_CLI_HOME", "NUGET_PACKAGES", "npm_config_userconfig", "npm_config_globalconfig")


_Verdicts = set[tuple[str, str, str]]
"""Each a name, a version and a classification."""


class _Run(NamedTuple):
    seconds: float
    megabytes: float
    requests: int


def _packages() -> list[catalog.Event]:
    """One version of each package that the catalog still holds."""
    newest = {(item.name, item.version): item for item in map(catalog.event, range(_EVENTS))}
    return list({item.name: item for item in newest.values() if not item.deleted}.values())


def _verdicts(packages: list[catalog.Event]) -> _Verdicts:
    return {(item.name, item.version, item.classification) for item in packages}


def environ_for(served: Served, folder: Path) -> dict[str, str]:
    own = {name: value for name, value in os.environ.items() if not name.startswith("LICENSESTREAM_")}
    return own | served.environ | dict.fromkeys(_OF_THE_MACHINE, str(folder.parent / "nothing"))


def _check(served: Served, folder: Path, cache: Path, expected: _Verdicts, *options: str) -> _Run:
    environ = environ_for(served, folder)
    command = [sys.executable, "-m", "licensestream", "check", ".", "--direct", "--cache", str(cache), "--json"]
    served.ask("requests")
    began = time.perf_counter()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [*command, *options], cwd=folder, env=environ, stdout=output, stderr=subprocess.DEVNULL
        )
        _, _, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        output.seek(0)
        found = {(one["name"], one["version"], one["classification"]) for one in json.load(output)["packages"]}
    if found != expected:
        raise SystemExit(f"The check of {folder.name} gave wrong verdicts.")
    return _Run(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6, served.ask("requests"))


def _lock_file(served: Served, root: Path, packages: list[catalog.Event]) -> Iterator[tuple[str, float]]:
    (folder := root / "lock").mkdir()
    entries = {item.name: {"type": "Direct", "resolved": item.version} for item in packages}
    (folder / "packages.lock.json").write_text(json.dumps({"version": 1, "dependencies": {"net10.0": entries}}))
    yield from _cold_and_warm(served, folder, "direct", _verdicts(packages))


def _npm_lock_file(served: Served, root: Path) -> Iterator[tuple[str, float]]:
    classes = ("open_source", "proprietary")
    expected = {(npm.name_of(number), npm.LOCKED, classes[npm.is_closed(number)]) for number in range(NPM_PACKAGES)}
    for name in ("npm", "npm_installed"):
        npm.write_project(root / name, NPM_PACKAGES, installed=name != "npm")
        yield from _cold_and_warm(served, root / name, name, expected)


def _cold_and_warm(served: Served, folder: Path, figure: str, expected: _Verdicts) -> Iterator[tuple[str, float]]:
    caches = [folder.parent / f"{figure}-cache{number}" for number in range(_ROUNDS)]
    cold, warm = ([_check(served, folder, cache, expected) for cache in caches] for _ in range(2))
    for name, runs in (("cold", cold), ("warm", warm)):
        yield f"{figure}_{name}", statistics.median(run.seconds for run in runs)
        yield f"{figure}_{name}_requests", max(run.requests for run in runs)
    yield f"{figure}_megabytes", max(run.megabytes for run in cold + warm)


def _project(items: list[str], properties: str = "") -> str:
    body = f"<PropertyGroup>{properties}</PropertyGroup>\n<ItemGroup>\n" + "\n".join(items)
    return f'<Project Sdk="Microsoft.NET.Sdk">\n{body}\n</ItemGroup>\n</Project>'


def _repository(folder: Path, packages: list[catalog.Event], *, central: bool) -> Path:
    for number in range(PROJECTS):
        chosen = (packages[(number * 7 + step * 23) % len(packages)] for step in range(REFERENCES))
        versions = ((item.name, "" if central else f' Version="{item.version}"') for item in chosen)
        items = [f'<PackageReference Include="{name}"{version} />' for name, version in versions]
        (folder / f"src/P{number}").mkdir(parents=True)
        (folder / f"src/P{number}/P{number}.csproj").write_text(
            _project(items, "<TargetFramework>net10.0</TargetFramework>")
        )
    if central:
        items = [f'<PackageVersion Include="{item.name}" Version="{item.version}" />' for item in packages]
        switch = "<ManagePackageVersionsCentrally>true</ManagePackageVersionsCentrally>"
        (folder / "Directory.Packages.props").write_text(_project(items, switch))
    return folder


def _many_projects(served: Served, root: Path, packages: list[catalog.Event]) -> Iterator[tuple[str, float]]:
    folders = [_repository(root / name, packages, central=name == "central") for name in ("inline", "central")]
    rounds = [
        [_check(served, folder, root / "cache", _verdicts(packages), "--no-nearest").seconds for folder in folders]
        for _ in range(_ROUNDS + 1)
    ]
    for folder, times in zip(folders, zip(*rounds[1:], strict=True), strict=True):  # The first fills the cache.
        yield f"projects_{folder.name}", statistics.median(times)


def measure() -> Iterator[tuple[str, float]]:
    packages = _packages()
    with tempfile.TemporaryDirectory() as root, serving(_EVENTS, _DELAY_MS) as served:
        served.ask("v3/registration/none/index.json")  # The first request builds the server's table of names.
        yield from _lock_file(served, Path(root), packages[:PACKAGES])
        yield from _npm_lock_file(served, Path(root))
        yield from _many_projects(served, Path(root), packages[:CENTRAL_VERSIONS])
