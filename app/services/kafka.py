"""Apache Kafka as a single KRaft node."""

import base64
import os
import shutil
import signal
import uuid
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path

from licensestream.services.programs import JAVA, KAFKA, location
from licensestream.services.server import HOST, Command, Server

_PROPERTIES = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "log.dirs": "data",  # Relative, since this file's syntax has no room for a comma in a path.
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    # Kafka counts on replicas instead of fsync. With none, a power cut would lose events that a cursor has passed.
    "log.flush.interval.messages": 1,
    "log.cleaner.dedupe.buffer.size": 32 * 1024 * 1024,
    "log.segment.bytes": 128 * 1024 * 1024,  # A start after a crash checks each partition's last segment.
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    # A broker that was killed is let back in only when its last session has expired.
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,
    "metadata.max.idle.interval.ms": 0,  # Or an idle broker writes to disk twice a second.
}

_INTERNAL_TOPICS = ("__consumer_offsets", "__transaction_state")
_INTERNAL_CONFIG = {"cleanup.policy": "compact", "segment.bytes": str(2**24)}  # A start reads what is not compacted.

_RECORDED = "classes.jsa"
_JAVA_OPTIONS = (
    "-Xms128m",
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",  # The optimising compiler makes the pipeline no faster.
    "-XX:-UsePerfData",
    "-XX:+VerifySharedSpaces",
    "-XX:+ExitOnOutOfMemoryError",
    "-Djava.awt.headless=true",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSSX",
)


class KafkaServer(Server):
    title = "Kafka"
    programs = (JAVA, KAFKA)
    _port_count = 2
    _ready_line = b"Kafka Server started"
    _stop_signal = signal.SIGTERM
    _environment = {"LC_ALL": "C.UTF-8", "MALLOC_ARENA_MAX": "2"}  # noqa: RUF012

    @property
    def address(self) -> str:
        return f"{HOST}:{self.ports[0]}"

    def _properties(self) -> dict[str, object]:
        controller = f"{HOST}:{self.ports[1]}"
        return {
            **_PROPERTIES,
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "advertised.listeners": f"PLAINTEXT://{self.address}",
        }

    def _write_properties(self) -> Path:
        path = self.folder / "server.properties"
        path.write_text("".join(f"{name}={value}\n" for name, value in self._properties().items()))
        return path

    def _java(self, *, record: bool = False) -> Command:
        jars = os.pathsep.join(sorted(map(str, location(KAFKA).glob("*.jar"))))
        # Native codecs are unpacked before they are loaded, and /tmp may forbid that.
        unpacked = self.folder / "tmp"
        shutil.rmtree(unpacked, ignore_errors=True)
        unpacked.mkdir()
        if _archive().exists():
            archive = [f"-XX:SharedArchiveFile={_archive()}"]
        else:
            archive = [f"-XX:ArchiveClassesAtExit={_RECORDED}", "-Xlog:cds*=off"] if record else []
        java = location(JAVA) / "lib/jvm/bin/java"
        return [java, *_JAVA_OPTIONS, *archive, f"-Djava.io.tmpdir={unpacked}", "-cp", jars]

    def _prepare_setup(self) -> Command:
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        arguments: Command = ["format", f"--cluster-id={cluster}", "--config", self._write_properties()]
        return [*self._java(), "kafka.tools.StorageTool", *arguments]

    def _prepare_run(self) -> Command:
        return [*self._java(record=True), "kafka.Kafka", self._write_properties()]

    def await_ready(self) -> None:
        super().await_ready()
        if due := [name for name in _INTERNAL_TOPICS if not (self._data / f"{name}-0").exists()]:
            self._create(due)

    def _create(self, names: list[str]) -> None:
        """Kafka would create these on first use, but a client that finds them missing waits seconds to ask again."""
        from confluent_kafka.admin import AdminClient
        from confluent_kafka.cimpl import NewTopic

        admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
        wait(admin.create_topics([NewTopic(name, 1, 1, config=_INTERNAL_CONFIG) for name in names]).values())

    def await_stop(self) -> None:
        super().await_stop()
        if (self.folder / _RECORDED).exists():
            with suppress(OSError):  # A cache that is read-only costs only time.
                # By way of a second name, since a move between disks is no rename.
                arriving = _archive().with_suffix(f".{os.getpid()}")
                shutil.move(self.folder / _RECORDED, arriving)
                arriving.replace(_archive())


def _archive() -> Path:
    """The classes that the first broker loaded, ready to map: later ones start in about half the time."""
    return location(KAFKA) / "classes.jsa"
