"""Whole commands, in turns with the tools that people use for the same job. docs/performance.md gives the method."""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import npm
from benchmarks.gate import NPM_PACKAGES, environ_for
from benchmarks.server import Served, serving

_PEERS = Path(__file__).parents[1] / "build" / "peers"
_ROUNDS = 7
_DELAY_MS = 20
_OURS = (sys.executable, "-m", "licensestream")


def _from_npm(package: str, program: str) -> str:
    subprocess.run(["npm", "install", "--silent", "--no-package-lock", "--prefix", _PEERS, package], check=True)
    return str(_PEERS / "node_modules" / ".bin" / program)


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


def measure() -> Iterator[tuple[str, float]]:
    with tempfile.TemporaryDirectory() as root, serving(20_000, _DELAY_MS) as served:
        yield from _notices(served, Path(root))
