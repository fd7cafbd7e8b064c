"""Whole commands, in turns with the tools that people use for the same job. docs/performance.md gives the method."""

import json
import re
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.metadata import distributions
from pathlib import Path

from benchmarks import npm
from benchmarks.gate import NPM_PACKAGES, environ_for
from benchmarks.server import Served, serving
from licensestream.schema.identity.ecosystems import PYPI

_PEERS = Path(__file__).parents[1] / "build" / "peers"
_PYTHON_PEERS = _PEERS / "python"
_ROUNDS = 7
_DELAY_MS = 20
_OURS = (sys.executable, "-m", "licensestream")


def _from_npm(package: str, program: str) -> str:
    subprocess.run(["npm", "install", "--silent", "--no-package-lock", "--prefix", _PEERS, package], check=True)
    return str(_PEERS / "node_modules" / ".bin" / program)


def _from_pypi(requirement: str, module: str) -> list[str]:
    """It runs on our interpreter, and so finds our environment's packages, and its own."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--upgrade"]
    subprocess.run([*pip, "--target", _PYTHON_PEERS, requirement], check=True)
    return ["env", f"PYTHONPATH={_PYTHON_PEERS}", sys.executable, "-m", module]


def _in_turns(
    served: Served, folder: Path, commands: Callable[[int], dict[str, list[str]]], verify: Callable[[str], bool]
) -> Iterator[tuple[str, float]]:
    """Each command writes `out.txt`, and `verify` says whether that holds the whole job."""
    times: dict[str, list[float]] = {}
    for number in range(_ROUNDS):
        for name, command in commands(number).items():
            (output := folder / "out.txt").unlink(missing_ok=True)
            began = time.perf_counter()
            subprocess.run(command, cwd=folder, env=environ_for(served, folder), capture_output=True, check=False)
            times.setdefault(name, []).append(time.perf_counter() - began)
            if not (output.exists() and verify(output.read_text())):
                raise SystemExit(f"{name} left packages out.")
    return ((name, statistics.median(seconds)) for name, seconds in times.items())


def _names_every_package(text: str) -> bool:
    return {int(number) for number in re.findall(r"package-(\d+)", text)} == set(range(NPM_PACKAGES))


def _notices(served: Served, root: Path) -> Iterator[tuple[str, float]]:
    peer = _from_npm("generate-license-file@4.2.5", "generate-license-file")
    npm.write_project(folder := root / "notices", NPM_PACKAGES, installed=True)

    def commands(number: int) -> dict[str, list[str]]:
        ours = [*_OURS, "notices", ".", "--direct", "--cache", str(root / f"cache{number}"), "--output", "out.txt"]
        theirs = [peer, "--input", "package.json", "--output", "out.txt", "--overwrite", "--ci", "--no-spinner"]
        return {"notices_cold": ours, "notices_warm": ours, "notices_peer": theirs}

    return _in_turns(served, folder, commands, _names_every_package)


def _checks(name: str, subject: str, cache: Path, theirs: list[str]) -> dict[str, list[str]]:
    """The first of ours finds its cache empty, and fills it for the second."""
    ours = [*_OURS, "check", subject, "--direct", "--cache", str(cache), "--json", "--output", "out.txt"]
    return {f"{name}_cold": ours, f"{name}_warm": ours, f"{name}_peer": theirs}


def _names_in(text: str) -> set[str]:
    """Of our report, license-checker's or pip-licenses'."""
    if isinstance(report := json.loads(text), list):
        return {PYPI.fold(one["Name"]) for one in report}
    if "packages" in report:
        return {one["name"] for one in report["packages"] if one["unknown_reason"] != "not_found"}
    return {key.rpartition("@")[0] for key in report}


def _node_modules(served: Served, root: Path) -> Iterator[tuple[str, float]]:
    peer = _from_npm("license-checker-rseidelsohn@4.4.2", "license-checker-rseidelsohn")
    npm.write_project(folder := root / "modules", NPM_PACKAGES, installed=True)
    names, theirs = set(map(npm.name_of, range(NPM_PACKAGES))), [peer, "--json", "--out", "out.txt"]

    def commands(number: int) -> dict[str, list[str]]:
        return _checks("modules", "node_modules", root / f"modules{number}", theirs)

    return _in_turns(served, folder, commands, lambda text: names <= _names_in(text))


def _installed(folder: Path | str) -> set[str]:
    """Those that came from an index, which leaves out our own checkout."""
    return {PYPI.fold(one.name) for one in distributions(path=[str(folder)]) if not one.read_text("direct_url.json")}


def _environment(served: Served, root: Path) -> Iterator[tuple[str, float]]:
    """The virtual environment that the benchmark runs in."""
    peer = _from_pypi("pip-licenses==5.5.5", "piplicenses")
    (folder := root / "environment").mkdir()
    names = _installed(sysconfig.get_path("purelib"))
    theirs = [*peer, "--with-system", "--format", "json", "--output-file", "out.txt"]
    theirs += ["--ignore-packages", "licensestream", *(_installed(_PYTHON_PEERS) - names)]

    def commands(number: int) -> dict[str, list[str]]:
        return _checks("venv", sys.prefix, root / f"venv{number}", theirs)

    yield "venv_packages", len(names)
    yield from _in_turns(served, folder, commands, lambda text: names <= _names_in(text))


def measure() -> Iterator[tuple[str, float]]:
    with tempfile.TemporaryDirectory() as root, serving(20_000, _DELAY_MS) as served:
        for part in (_notices, _node_modules, _environment):
            yield from part(served, Path(root))
