"""Two pipelines on one catalog and two feeds: one that suffers faults, and one that never does."""

import random
import signal
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

import psycopg

from licensestream.demo.sample import licence_file
from licensestream.runtime.run import Run
from licensestream.schema.errors import Unavailable
from licensestream.schema.topics import CHANGE_TOPICS
from licensestream.services.pipeline import catch_up, drain
from tests.support.cli import Cli
from tests.support.releases import FakeRegistries
from tests.support.topics import query, records

COMMANDS = {
    "producer": "produce nuget",
    "feeds": "produce releases --follow npm --follow pypi",
    "stream": "stream",
    "sink": "sink",
    "maintain": "maintain",
}
SETTINGS = {
    "LICENSESTREAM_SINCE": "all",
    "LICENSESTREAM_POLL_SECONDS": "0.2",
    "LICENSESTREAM_SESSION_TIMEOUT_SECONDS": "4",
    "LICENSESTREAM_LATER_RETRY_SECONDS": "0.5",
    "LICENSESTREAM_BATCH_SIZE": "200",
    "LICENSESTREAM_LOG_LEVEL": "warning",
}
DECLARATIONS = [
    *({"expression": expression} for expression in ("MIT", "MIT", "ISC", "BUSL-1.1", "MIT AND")),
    {"url": "https://example.com/terms"},
    licence_file("mit"),
    licence_file("example"),
    {},
]
STATEMENTS = [
    *({"expression": expression} for expression in ("MIT", "MIT", "BUSL-1.1")),
    {"files": {"LICENSE": licence_file("mit")["file"]}},
    {"files": {"LICENSE": licence_file("example")["file"]}},
]
# All but what depends on the way that an event came: its offset, its generation, and whether it was live.
TABLES = {
    "versions": "SELECT * FROM package_versions",
    "releases": "SELECT to_jsonb(r) - 'observed_at' FROM release_versions r",
    "packages": "SELECT to_jsonb(p) - 'unchanged_terms_digest' - 'source_partition' FROM packages p",
    "relicensings": "SELECT id, before_order, direction, published_at FROM relicensings WHERE NOT withdrawn",
    "tallies": "SELECT scope, classification, signal, license, sum(count) FROM tallies GROUP BY 1, 2, 3, 4 "
    "HAVING sum(count) <> 0",
    "rejects": "SELECT origin, reason FROM rejects",
}


def _rows(backend):
    return {(table, repr(row)) for table, sql in TABLES.items() for row in query(backend, sql)}


class Arena:
    """Like an orchestrator, it starts a stage again that has ended, but only while it waits in `check`."""

    def __init__(self, victim, reference, home, *, load, seed):
        self.victim, self.reference, self.load = victim, reference, load
        self.dice, self._catalog_dice = random.Random(seed), random.Random(seed)
        self.stages = {}
        self._uploaded, self._released, self._count = [], [], 0
        self._stack = ExitStack()
        self.nuget = self._stack.enter_context(FakeRegistries(page_size=300, seed=seed))
        self.cli, self._calm = (self._stack.enter_context(Cli(backend, home)) for backend in (victim, reference))
        for cli in (self.cli, self._calm):
            cli.env |= self.nuget.environ() | SETTINGS
        self._publish(50)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._stack.close()

    def begin(self, *stages):
        for cli in (self.cli, self._calm):
            cli("produce", "spdx", "--once")
        self._calm.start("stream")
        self._calm.start("sink")
        for name in stages:
            self.start(name)

    def start(self, name):
        self.stages[name] = self.cli.start(*COMMANDS[name].split())
        return self.stages[name]

    def _restart_ended(self):
        for name, process in self.stages.items():
            if process.poll() is not None:
                self.start(name)

    def kill(self, name, number=signal.SIGKILL):
        self.stages[name].send_signal(number)
        self.stages[name].wait(60)

    def _publish(self, count):
        dice, doomed = self._catalog_dice, None
        with self.nuget.commit():
            touched = set()
            for _ in range(count):
                self._count += 1
                package = dice.randrange(self._count // 8 + 5)
                if self._uploaded and dice.random() < 0.2 and (old := dice.choice(self._uploaded)) not in touched:
                    touched.add(old)
                    self.nuget.unlist(*old)
                    continue
                declared = DECLARATIONS[(package + (dice.random() < 0.15)) % len(DECLARATIONS)]
                upload = f"Acme.P{package}", f"{dice.randrange(9)}.0.{self._count}"
                touched.add(upload)
                self.nuget.push(*upload, **declared)
                # A deleted version's file is gone, so only one without a file ends the same whenever it is read.
                if "file" not in declared and dice.random() < 0.1:
                    doomed = upload
                else:
                    self._uploaded.append(upload)
        if doomed:
            self.nuget.delete(*doomed)
        for _ in range(count // 5):
            self._release()

    def _release(self):
        dice, releases = self._catalog_dice, self.nuget.releases
        package = dice.randrange(len(self._released) // 4 + 3)
        declared = STATEMENTS[(package + (dice.random() < 0.15)) % len(STATEMENTS)]
        release = dice.choice(("npm", "pypi")), f"acme-p{package}", f"{dice.randrange(9)}.0.{len(self._released)}"
        releases.publish(*release, **declared)
        self._released.append(release)
        if (old := dice.choice(self._released))[0] == "pypi" and dice.random() < 0.3:
            dice.choice((releases.yank, releases.yank, releases.unyank))(*old[1:])

    @contextmanager
    def under_load(self, seconds=2.0):
        """Publishes `load` events meanwhile. The body begins at a random moment."""

        def publish():
            for _ in range(self.load // 10):
                self._publish(10)
                time.sleep(seconds / (self.load // 10))

        thread = threading.Thread(target=publish)
        thread.start()
        try:
            time.sleep(self.dice.uniform(0.1, 0.9) * seconds)
            yield
        finally:
            thread.join()

    def _differences(self, wanted):
        stopped = Run("test")
        timer = threading.Timer(2, stopped.stopping.set)
        timer.start()
        drain(self.victim, stopped)
        timer.cancel()
        if stopped.stopping.is_set():
            return {"the topics are not drained"}
        changes = sorted(
            (c for topic in CHANGE_TOPICS for c in records(self.victim, topic)), key=lambda c: c["revision"]
        )
        announced = {change["id"]: change for change in changes if change["kind"] != "reclassification"}
        standing = {change["id"]: change for (change,) in query(self.victim, "SELECT record FROM relicensings")}
        unannounced = {
            f"announced: {name}" for name in announced | standing if announced.get(name) != standing.get(name)
        }
        return (_rows(self.victim) ^ wanted) | unannounced

    def check(self, timeout=180):
        """Every row comes to equal the reference's, and subscribers have been told of each relicensing as it stands."""
        self._restart_ended()
        self._calm("produce", "nuget", "--once")
        if "feeds" in self.stages:
            self._calm(*COMMANDS["feeds"].split(), "--once")
        catch_up(self.reference)
        published = len(self.nuget.expected()) + len(self._released) * ("feeds" in self.stages)
        assert query(self.reference, "SELECT count(*) FROM versions") == [(published,)]
        wanted, deadline, differences = _rows(self.reference), time.monotonic() + timeout, {"no server answered"}
        while time.monotonic() < deadline:
            with suppress(Unavailable, psycopg.OperationalError):
                if not (differences := self._differences(wanted)):
                    return
            self._restart_ended()
            time.sleep(0.5)
        raise AssertionError(f"{len(differences)} differences, such as {sorted(map(str, differences))[:6]}")
