"""Times the import of a licence database in format v1, from its files to rows in Postgres.

    python -m benchmarks.license_db [--rows 1000000]

The rows have Maven's shape, 16 versions to a name, in one file. The clock runs from the producer's start, with the
stream and the sink already waiting, until Postgres has counted the last row.
"""

import argparse
import json
import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from licensestream.services.backend import Backend
from tests.support.cli import Cli
from tests.support.servers import fresh_backend, shared_servers
from tests.support.waiting import eventually

_VERSIONS_PER_NAME = 16
_LICENCES = {"Apache-2.0": 60, "MIT": 20, "unknown": 10, "BSD-3-Clause": 4, "EPL-2.0": 3, "LGPL-2.1-only": 3}
_COUNT = "SELECT coalesce(sum(count), 0)::bigint FROM license_db_tallies"
_STORED = "SELECT count(*), pg_total_relation_size('license_db_versions') FROM license_db_versions"


def _lines(rows: int) -> Iterator[str]:
    dice = random.Random(0)
    for first in range(0, rows, _VERSIONS_PER_NAME):
        name = f"org.{dice.getrandbits(32):08x}.tools/library-module-{first}"
        [licence] = dice.choices(list(_LICENCES), list(_LICENCES.values()))
        for number in range(min(_VERSIONS_PER_NAME, rows - first)):
            yield f"{name},{number // 4}.{number % 4}.{dice.randrange(20)},{licence}\n"


def measure(backend: Backend, folder: Path, rows: int) -> dict[str, Any]:
    file = folder / "mirror/v1/maven/1700000000/00000000.csv"
    file.parent.mkdir(parents=True)
    with file.open("w") as stream:
        stream.writelines(_lines(rows))
    with Cli(backend, folder / "home") as cli, backend.database() as db:
        cli("produce", "spdx", "--once")
        stages = {stage: cli.start(stage) for stage in ("stream", "sink")}
        eventually(lambda: db.execute("SELECT FROM rules").rowcount)
        time.sleep(3)
        began = time.monotonic()
        stages["producer"] = cli.start("produce", "license-db", "--source", folder / "mirror", "--once")
        peaks = {half: dict.fromkeys(stages, 0) for half in ("first_half", "second_half")}
        while (done := db.execute(_COUNT).fetchall()[0][0]) < rows:
            if any(process.poll() for process in stages.values()) or time.monotonic() - began > 60 + rows / 1000:
                raise SystemExit(f"The import stopped after {done:,} rows.")
            peak = peaks["first_half" if done < rows / 2 else "second_half"]
            for stage, process in stages.items():
                with suppress(psutil.NoSuchProcess):
                    peak[stage] = max(peak[stage], psutil.Process(process.pid).memory_info().rss // 2**20)
            time.sleep(0.1)
        seconds = time.monotonic() - began
        [(stored, size)] = db.execute(_STORED)
    if stored != rows:
        raise SystemExit(f"Postgres holds {stored:,} rows, not {rows:,}.")
    return {
        "rows": rows,
        "seconds": round(seconds, 1),
        "rows_per_second": round(rows / seconds),
        "bytes_per_row": round(size / rows),
        "peak_megabytes": peaks,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with (
        tempfile.TemporaryDirectory() as folder,
        shared_servers(Path(folder, "servers")) as servers,
        fresh_backend(servers) as backend,
    ):
        print(json.dumps(measure(backend, Path(folder), rows), indent=2))


if __name__ == "__main__":
    main()
