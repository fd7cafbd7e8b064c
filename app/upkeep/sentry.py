"""Looks at what no stage's own work would report in time: the broker, the disk and the stage's loop."""

import time
from contextlib import suppress

import structlog
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from licensestream.runtime.findings import Finding
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.run import Run
from licensestream.runtime.settings import StageSettings
from licensestream.schema.errors import Unavailable
from licensestream.schema.topics import Topic
from licensestream.services import disk
from licensestream.services.backend import Backend
from licensestream.services.settings import QualitySettings

KAFKA_SECONDS = 5

log = structlog.get_logger()


class KafkaProbe:
    def __init__(self, kafka: Kafka) -> None:
        self._kafka, self.title = kafka, f"Kafka at {kafka.kafka}"
        self._admin: AdminClient | None = None

    def ask(self, seconds: float) -> None:
        """Raises `Unavailable`."""
        try:
            if self._admin is None:
                self._admin = AdminClient(self._kafka.properties({"log_level": 0, "allow.auto.create.topics": False}))
            self._admin.list_topics(self._kafka.name(Topic.RULES), timeout=seconds)
        except KafkaException:
            self._admin = None  # It would go on timing out after the broker is back.
            raise Unavailable("the broker is stopped, frozen or cut off, and gives no answer") from None


def disk_findings(backend: Backend) -> list[Finding]:
    """Of the embedded servers. Another machine's disk cannot be seen."""
    if not (room := disk.tightest(backend.folders())):
        return []
    (free, folder), limit = room, backend.config.get(QualitySettings).disk_warning_mb
    left = f"{free / 1e6:,.0f} MB are free at {folder}"
    full = Finding("disk_writable", "blocking", f"{left}.")
    low = Finding("disk_space", "warning", f"{left}; the limit is {limit:,g} MB.")
    if free < disk.FULL_BYTES:
        return [full._replace(detail=str(disk.DiskFull(folder)), cause="disk full"), low._replace(cause="disk full")]
    if free < limit * 1e6:
        low = low._replace(detail=f"The disk is nearly full: {low.detail}", cause="disk nearly full")
    return [full, low]


class Sentry:
    """Call it every `seconds`. It logs each fault as it begins and as it ends."""

    def __init__(self, backend: Backend, run: Run) -> None:
        self._backend, self._run, self._probe = backend, run, KafkaProbe(backend.kafka)
        self._patience = backend.config.get(StageSettings).unreachable_seconds
        self._kafka = run.contact("kafka", self._probe.title)
        self._causes: dict[str, str] = {}
        self.seconds = min(KAFKA_SECONDS, self._patience / 2)

    def __call__(self) -> None:
        run, stalled = self._run, time.monotonic() - self._run.beat_at > self._patience
        detail = f"The work of {run.stage} has stalled for over {self._patience:g} s."
        run.note("stages_working", Finding("stages_working", "warning", detail, "stalled") if stalled else None)
        on_disk = sorted(disk_findings(self._backend), key=lambda one: one.cause is None)[:1]
        faults = {one.name: one for one in (*on_disk, *run.findings(self._patience)) if one.cause}
        for name in self._causes.keys() - faults.keys():
            if not (name.startswith("disk") and on_disk and on_disk[0].cause):
                log.info("A fault has ended", gate=name, stage=run.stage)
        for name, one in faults.items():
            if self._causes.get(name) != one.cause and not name.endswith("_polling"):  # `Run.slowed` logs those.
                log.warning(one.detail, gate=name, stage=run.stage)
        self._causes = {name: one.cause or "" for name, one in faults.items()}
        with suppress(Unavailable), self._kafka.asking():
            self._probe.ask(min(KAFKA_SECONDS, self._patience))
