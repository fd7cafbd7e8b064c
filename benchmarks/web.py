"""Times the API, the pages and `lookup` on a database of millions of versions.

    python -m benchmarks.web [--versions 2000000]

The rows are written by SQL, with nuget.org's shape: most packages have a few versions and some have thousands, and
vendors' own terms give a long tail of licence names. One client asks a `serve` process, one request at a time.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from licensestream.runtime.postgres import Database
from licensestream.schema.identity.nuget import version_order
from licensestream.services.backend import Backend
from tests.support.cli import Cli
from tests.support.seed import EULA, Seed
from tests.support.servers import fresh_backend, shared_servers

LARGEST = 5000
"""The versions of package 0."""

_VERSIONS = """
INSERT INTO versions
SELECT created, created, created, created, 0, 0, p %% 4, 1, 2, true, false, false, lower(name), version_order, name,
       version, classification, license, signal,
       'The licence of this version was decided by its ' || signal || ', which names ' || coalesce(license, 'nothing'),
       '{}', reason, CASE WHEN signal <> 'expression' AND reason IS DISTINCT FROM 'nothing_declared' THEN
           jsonb_build_object('origin', 'url', 'location', 'https://example.com/' || vendor || '/licence') END
FROM sizes JOIN numbers ON n < size,
LATERAL (SELECT 'Vendor' || p / 3 || '.Component' || p AS name,
                CASE WHEN p %% 5 = 0 THEN p %% 50 ELSE p / 3 END AS vendor,
                (1300000000 + p::bigint * 7919 %% 400000000 + n::bigint * 80000000 / size) * 10000000 AS created,
                abs(hashint4(p * 2 + (p %% 6 = 0 AND n >= size / 2)::int)) %% 100 AS dice) made,
LATERAL (SELECT CASE WHEN dice < 55 THEN 'open_source' WHEN dice < 67 THEN 'proprietary' ELSE 'unknown' END
                    AS classification,
                CASE WHEN dice < 36 THEN 'MIT' WHEN dice < 50 THEN 'Apache-2.0' WHEN dice < 55 THEN 'BSD-3-Clause'
                     WHEN dice < 67 THEN 'LicenseRef-vendor' || vendor END AS license,
                CASE WHEN dice < 45 THEN 'expression' WHEN dice < 67 THEN 'url' ELSE 'none' END AS signal,
                CASE WHEN dice >= 82 THEN 'nothing_declared' WHEN dice >= 67 THEN 'unrecognised_url' END AS reason
) terms
WHERE p >= %s AND p < %s
"""

_DERIVED = """
INSERT INTO packages
SELECT DISTINCT ON (package) package, version_order, source_partition, listed, deleted, name, version, classification,
       license, signal, unknown_reason, CASE WHEN unknown_reason = 'unrecognised_url' THEN evidence ->> 'location' END
FROM versions ORDER BY package DESC, version_order DESC;

INSERT INTO relicensings
SELECT package, version_order, before_order, md5(package || version), 1, 'tighter', false, false,
       ticks_to_time(created), now(), '{}'
FROM (SELECT *, lag(version_order) OVER w AS before_order, lag(license) OVER w AS before
      FROM versions WINDOW w AS (PARTITION BY package ORDER BY version_order)) pairs
WHERE before IS NOT NULL AND before IS DISTINCT FROM license;
"""


def _name(package: int) -> str:
    return f"Vendor{package // 3}.Component{package}"


def _version(number: int) -> str:
    return f"{number // 10}.{number % 10}.0"


def _sizes(versions: int, dice: random.Random) -> list[int]:
    sizes, left = [LARGEST], versions - LARGEST
    while left > 0:
        sizes.append(min(int(3 * dice.paretovariate(1.1)) - 2, LARGEST, left))
        left -= sizes[-1]
    return sizes


def _fill(db: Database, sizes: list[int]) -> None:
    versions = [_version(number) for number in range(LARGEST)]
    db.execute(
        "CREATE TEMP TABLE numbers AS SELECT n::int - 1 AS n, version, version_order "
        "FROM unnest(%s::text[], %s::bytea[]) WITH ORDINALITY given (version, version_order, n)",
        [versions, list(map(version_order, versions))],
    )
    db.execute(
        "CREATE TEMP TABLE sizes AS SELECT p::int - 1 AS p, size "
        "FROM unnest(%s::int[]) WITH ORDINALITY given (size, p)",
        [sizes],
    )
    db.execute("CREATE INDEX ON numbers (n); ANALYZE numbers, sizes; SET jit = off")
    for first in range(0, len(sizes), 20_000):
        db.execute(_VERSIONS, [first, first + 20_000])
    db.execute(_DERIVED)
    db.execute("VACUUM ANALYZE")


@contextmanager
def serving(cli: Cli) -> Iterator[httpx.Client]:
    process = cli.start("serve", "--port", 0, stderr=subprocess.PIPE)
    url = next(line.split()[-1] for line in process.stderr if line.startswith("Pages and API"))
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        yield client
    process.terminate()
    process.communicate()


def timed(label: str, target_ms: int, repeats: int, once: Callable[[], object]) -> bool:
    once()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        once()
        times.append(1000 * (time.perf_counter() - started))
    p95 = statistics.quantiles(times, n=20, method="inclusive")[-1]
    verdict = "met" if p95 < target_ms else "MISSED"
    print(f"{label:<44}{statistics.median(times):>9.1f}{p95:>9.1f}{target_ms:>9}  {verdict}", flush=True)
    return p95 < target_ms


def _measure(client: httpx.Client, cli: Cli, sizes: list[int], dice: random.Random) -> list[bool]:
    def some(count: int) -> list[tuple[str, str]]:
        return [(_name(p), _version(dice.randrange(sizes[p]))) for p in dice.sample(range(len(sizes)), count)]

    def purls(count: int) -> list[str]:
        return [f"pkg:nuget/{name}@{version}" for name, version in some(count)]

    def ask(method: str, path: str, **request: Any) -> None:
        response = client.request(method, path, **request).raise_for_status()
        assert b"not_found" not in response.content and b"cannot be shown" not in response.content, path

    def check() -> None:
        listed = {name: {"type": "Direct", "resolved": version} for name, version in some(300)}
        lock = json.dumps({"version": 1, "dependencies": {"net8.0": listed}})
        policy = '[allow]\nclasses = ["open_source", "proprietary"]\n'
        ask("POST", "/check", files={"manifest": ("packages.lock.json", lock), "policy": ("p.toml", policy)})

    texts = iter(range(100))
    pages: dict[str, Callable[[], str]] = {
        "Overview": lambda: "/",
        "Search": lambda: f"/search?q=vendor{dice.randrange(100)}",
        "Search, inside every name": lambda: "/search?q=ponent",
        "Search, for a rare word": lambda: f"/search?q=ent{dice.randrange(len(sizes) // 2, len(sizes))}",
        "Search, for an absent word": lambda: "/search?q=zebra",
        "Search, for one letter": lambda: "/search?q=e",
        "A package": lambda: f"/packages/{some(1)[0][0]}",
        f"A package of {LARGEST:,} versions": lambda: f"/packages/{_name(0)}",
        "A package, with a text not read before": lambda: f"/packages/Texts?version=1.{next(texts)}.0",
        "Relicensings": lambda: "/changes",
        "Relicensings, by a filter that none meets": lambda: "/changes?direction=looser",
        "Atom feed": lambda: "/changes.atom",
        "Unknowns": lambda: "/unknowns",
        "Health": lambda: "/health",
    }
    print(f"{'Milliseconds':<44}{'median':>9}{'95th':>9}{'target':>9}")
    return [
        timed("One verdict", 10, 1000, lambda: ask("GET", "/api/v1/verdicts", params={"purl": purls(1)})),
        timed("A batch of 1,000", 200, 40, lambda: ask("POST", "/api/v1/verdicts", json={"purls": purls(1000)})),
        *(timed(label, 300, 20, lambda path=path: ask("GET", path())) for label, path in pages.items()),
        timed("Check, of 300 packages", 300, 20, check),
        timed("lookup, as a process", 500, 20, lambda: cli("lookup", *purls(1))),
    ]


def _scans(backend: Backend) -> int:
    time.sleep(1)  # A connection reports its counts as it ends.
    with backend.database() as db:
        return db.execute("SELECT seq_scan FROM pg_stat_user_tables WHERE relname = 'versions'").fetchall()[0][0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--versions", type=int, default=2_000_000)
    dice = random.Random(0)
    sizes = _sizes(max(parser.parse_args().versions, 50_000), dice)
    with (
        tempfile.TemporaryDirectory() as folder,
        shared_servers(Path(folder) / "servers") as servers,
        fresh_backend(servers) as backend,
        Cli(backend, Path(folder) / "home") as cli,
    ):
        print(f"Writing {sum(sizes):,} versions of {len(sizes):,} packages", flush=True)
        with backend.database() as db:
            _fill(db, sizes)
        with Seed(backend) as seed:
            for number in range(30):
                seed.add("Texts", f"1.{number}.0", file=f"{EULA}\nEdition {number}.")
        scans = _scans(backend)
        with serving(cli) as client:
            with backend.database() as db:  # As in an index that holds the whole catalog, nothing is left to fetch.
                db.execute("INSERT INTO listings SELECT package, 'all', now() + interval '1 day' FROM packages")
            met = _measure(client, cli, sizes, dice)
        scans = _scans(backend) - scans
    print(f"Scans of the versions table: {scans}")
    return 0 if all(met) and not scans else 1


if __name__ == "__main__":
    sys.exit(main())
