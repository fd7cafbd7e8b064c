"""The Faust app: the rules in a table, and an agent that classifies every event."""

import asyncio
import contextlib
import ssl
import tempfile
import time
from typing import Any

import faust
import structlog

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.rejects import RejectRun
from licensestream.runtime.run import Run
from licensestream.schema.errors import Unavailable
from licensestream.schema.rules import Rules, decode_rule
from licensestream.schema.topics import VERDICT_TOPICS, Topic
from licensestream.streams.faust_fixes import SETTINGS, App, Batch, ExternalTable
from licensestream.streams.judge import Judge
from licensestream.streams.relay import Relay
from licensestream.streams.settings import GROUP, StreamSettings

log = structlog.get_logger()


def _credentials(kafka: Kafka) -> Any:
    context = ssl.create_default_context(cafile=kafka.kafka_ca_file) if kafka.kafka_tls else None
    if context and kafka.kafka_cert_file:
        context.load_cert_chain(kafka.kafka_cert_file, kafka.kafka_key_file)
    if kafka.kafka_username is None:
        return context and faust.SSLCredentials(context)
    return faust.SASLCredentials(
        username=kafka.kafka_username,
        password=kafka.kafka_password.get_secret_value() if kafka.kafka_password else None,
        mechanism=kafka.kafka_sasl_mechanism,
        ssl_context=context,  # Faust ignores the App's own `ssl_context` beside SASL.
    )


def _keyed_rule(value: bytes) -> tuple[bytes, Any]:
    rule = decode_rule(value)
    return rule.key, rule


class _Worker:
    def __init__(self, kafka: Kafka, settings: StreamSettings, run: Run, datadir: str) -> None:
        self._kafka, self._run, self._settings = kafka, run, settings
        self._relay = Relay(kafka, run, RejectRun(settings))
        self._judge: Judge | None = None
        self._waiting_since: float | None = None
        self.error: Exception | None = None
        self.app = App(
            kafka.name(GROUP),
            broker=[f"kafka://{server.strip().rpartition('://')[2]}" for server in (kafka.kafka or "").split(",")],
            broker_credentials=_credentials(kafka),
            broker_client_id="licensestream",
            broker_session_timeout=kafka.session_timeout_seconds,
            broker_request_timeout=max(40, 2 * kafka.session_timeout_seconds),
            broker_rebalance_timeout=30,
            broker_heartbeat_interval=1,
            broker_max_poll_records=2000,
            consumer_max_fetch_size=256 * 1024,  # Compressed bytes. A larger record still arrives, alone.
            datadir=datadir,
            **SETTINGS,
        )
        self.app.on_fetch = self._on_fetch
        self._table = ExternalTable(self.app, "rules", kafka.name(Topic.RULES), _keyed_rule)
        self.app.tables.add(self._table)
        self.app.batch_agent([kafka.name(source) for source in VERDICT_TOPICS], self._handle)

    def _on_fetch(self) -> None:
        self._run.beat() if self._waiting_since else self._run.checked()

    def _current_judge(self) -> Judge | None:
        if self._judge is None or self._judge.rules.offset != self._table.offset:
            rules = Rules().after(self._table.entries())
            if rules.spdx:
                self._judge = Judge(rules)
                log.info("Classifying", spdx=rules.spdx.version, overrides=len(rules.overrides))
        return self._judge

    def _wait_for_list(self) -> None:
        if self._waiting_since is None:
            self._waiting_since = time.monotonic()
            log.info("Waiting for an SPDX list")
        if time.monotonic() - self._waiting_since > self._settings.spdx_wait_seconds:
            raise Unavailable("There is no SPDX list to classify by. Run `licensestream produce spdx --once`.")
        time.sleep(0.1)

    def _handle(self, batch: Batch) -> None:
        if self.error:
            return None
        try:
            if (judge := self._current_judge()) is None:
                return self._wait_for_list()
            self._waiting_since = None
            records = [(record.offset, record.value) for record in batch.records]
            self._relay.send(judge, self._kafka.topic_of(batch.topic), batch.partition, records)
            self._relay.flush()
        except Exception as error:
            self.error = error
        else:
            batch.finished = True
            self._run.watermark = f"{batch.topic}/{batch.partition}/{records[-1][0]}"


async def _work(kafka: Kafka, settings: StreamSettings, run: Run, datadir: str) -> None:
    worker = _Worker(kafka, settings, run, datadir)
    app = worker.app
    starting = asyncio.ensure_future(app.start())
    try:
        while not (run.stopping.is_set() or worker.error or app.should_stop or app.crashed):
            if starting.done():
                starting.result()
            await asyncio.sleep(0.05)
    except Exception as error:
        app.crash_reason = error
    cause = worker.error or app.crash_reason
    starting.cancel()
    with contextlib.suppress(Exception):
        await asyncio.wait_for(app.commit_finished(), 3)
    with contextlib.suppress(Exception):  # Faust's own shutdown has no time limit.
        await asyncio.wait_for(app.stop(), 8)
    if worker.error:
        raise worker.error
    if cause or not run.stopping.is_set():
        raise Unavailable(f"The stream lost its connection to Kafka: {cause!r}.") from cause


def run_stream(kafka: Kafka, settings: StreamSettings, run: Run) -> None:
    """Classifies until asked to stop."""
    with tempfile.TemporaryDirectory() as datadir:
        loop = asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
        loop.run_until_complete(_work(kafka, settings, run, datadir))
