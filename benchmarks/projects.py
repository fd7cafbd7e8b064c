"""Times the recorded projects: 2,000 of 1,000 packages each, through the topic, the sink and a `serve` process.

    python -m benchmarks.projects [--projects 2000]

They draw on 60,000 versions of 20,000 packages, of which a few are in nearly every project. Each has its own policy.
"""

import argparse
import random
import sys
import tempfile
import time
from datetime import date, timedelta
from itertools import accumulate, count
from pathlib import Path
from typing import Any

import httpx

from benchmarks.web import serving, timed
from licensestream.runtime.kafka.sending import Outgoing, Sender
from licensestream.schema.projects import Contents, Project, Use
from licensestream.schema.timestamps import now
from licensestream.schema.topics import Topic
from licensestream.services.backend import Backend
from tests.support.cli import Cli
from tests.support.servers import fresh_backend, shared_servers
from tests.support.topics import leaf, put, put_override, put_spdx, query
from tests.support.waiting import eventually

PACKAGES, VERSIONS, EACH = 20_000, 3, 1000

_WEIGHTS = list(accumulate(1 / (rank + 20) for rank in range(PACKAGES)))
_WRITING = {"Authorization": "Bearer write"}


def _licence(package: int) -> str:
    return "BUSL-1.1" if package % 2000 == 1999 else "LGPL-2.1-only" if package % 100 == 99 else "MIT"


def _contents(number: int, dice: random.Random) -> Contents:
    chosen = {0}
    while len(chosen) < EACH:
        chosen.update(dice.choices(range(PACKAGES), cum_weights=_WEIGHTS, k=EACH - len(chosen)))
    uses = tuple(Use(purl=f"pkg:nuget/Package{one}@1.{dice.randrange(VERSIONS)}.0") for one in chosen)
    end = date.today() + timedelta(days=100)  # noqa: DTZ011
    policy = f'[[exceptions]]\npackage = "Package1999"\nreason = "Licence {number}."\nexpires = {end}'
    return Contents(owner=f"Team {number % 50}", policy=(policy,), packages=uses)


def _fill(backend: Backend, projects: int, dice: random.Random) -> None:
    put_spdx(backend)
    leaves = (leaf(f"Package{n}", f"1.{minor}.0", _licence(n)) for n in range(PACKAGES) for minor in range(VERSIONS))
    put(backend, Topic.LEAVES, leaves)
    eventually(lambda: query(backend, "SELECT count(*) FROM versions") == [(PACKAGES * VERSIONS,)], timeout=600)
    sender = Sender(backend.kafka, "projects")
    for number in range(projects):
        project = Project(**dict(_contents(number, dice)), name=f"project{number}", recorded_at=now())
        sender.send([Outgoing(Topic.PROJECTS, project.key, project.encode())])
    eventually(lambda: query(backend, "SELECT count(*) FROM standings") == [(projects,)], timeout=1800)
    query(backend, "VACUUM ANALYZE")


def _measure(client: httpx.Client, backend: Backend, projects: int, dice: random.Random) -> list[bool]:
    def uses(least: int, **question: Any) -> None:
        assert len(client.get("/api/v1/who-uses", params=question).raise_for_status().json()["uses"]) >= least

    def page(path: str) -> None:
        assert "project1" in client.get(path).raise_for_status().text

    bodies = [_contents(number, dice).model_dump(mode="json") for number in range(21)]
    numbers = count()

    def record() -> None:
        response = client.put(f"/api/v1/projects/project{next(numbers)}", json=bodies.pop(), headers=_WRITING)
        assert response.raise_for_status().json()["current"] and response.json()["packages"] == EACH

    print(f"{'Milliseconds':<44}{'median':>9}{'95th':>9}{'target':>9}")
    met = [
        timed("who-uses, any package", 200, 200, lambda: uses(0, purl=f"Package{dice.randrange(PACKAGES)}")),
        timed("who-uses, one that every project has", 200, 40, lambda: uses(projects, purl="Package0")),
        timed("who-uses, a range of it", 200, 40, lambda: uses(projects // 2, purl="Package0", versions="<1.2")),
        timed("who-uses, a rare licence", 200, 40, lambda: uses(1, license="BUSL-1.1")),
        timed("who-uses, a page of a common flag", 200, 40, lambda: uses(1000, flag="copyleft")),
        timed("who-uses, a page of MIT", 200, 40, lambda: uses(1000, license="MIT")),
        timed("The projects page", 500, 20, lambda: page("/projects")),
        timed("A package's page, with its users", 300, 20, lambda: page("/packages/Package0")),
        timed("A record that replaces another", 2000, 20, record),
    ]
    began = time.perf_counter()
    put_override(backend, "BUSL-1.1", package="Package0")
    told = (
        "SELECT count(*) FROM standings WHERE passed UNION ALL SELECT count(*) FROM alerts WHERE topic_offset IS NULL"
    )
    eventually(lambda: query(backend, told) == [(0,), (0,)], timeout=300)
    seconds = time.perf_counter() - began
    print(f"From an override that fails every project to the last alert: {seconds:.1f} s, of 15")
    return [*met, seconds < 15]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--projects", type=int, default=2000)
    projects, dice = max(parser.parse_args().projects, 100), random.Random(0)
    with (
        tempfile.TemporaryDirectory() as folder,
        shared_servers(Path(folder) / "servers") as servers,
        fresh_backend(servers) as backend,
        Cli(backend, Path(folder) / "home") as cli,
    ):
        cli.env |= {"LICENSESTREAM_WRITE_TOKEN": "write", "LICENSESTREAM_LOG_LEVEL": "warning"}
        for stage in ("stream", "sink", "maintain"):
            cli.start(stage)
        began = time.perf_counter()
        _fill(backend, projects, dice)
        print(f"Stored and judged {projects:,} projects in {time.perf_counter() - began:.0f} s", flush=True)
        with serving(cli) as client:
            return 0 if all(_measure(client, backend, projects, dice)) else 1


if __name__ == "__main__":
    sys.exit(main())
