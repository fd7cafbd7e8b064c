"""The Faust app: the rules in a table, and an agent that classifies every event."""

import asyncio
import contextlib
import tempfile
import time
from typing import Any

import structlog

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.rejects import RejectRun
from licensestream.runtime.run import Run
from licensestream.schema.errors import Unavailable
from licensestream.schema.rules import Rules, decode_rule
from licensestream.schema.topics import VERDICT_TOPICS, Topic
from licensestream.streams.faust_fixes import SETTINGS, App, Batch, ExternalTable
from licensestream.streams.judge import Judge
from licensestream.streams.properties import translate
from licensestream.streams.relay import Relay
from licensestream.streams.settings import GROUP, StreamSettings

log = structlog.get_logger()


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
        translated = translate(kafka)
        if translated.untranslated:
            log.warning(
                "Faust's consumer has nothing like these Kafka properties. The stream's other clients take them",
                properties=", ".join(translated.untranslated),
            )
        self.app = App(
            kafka.name(GROUP),
            broker_rebalance_timeout=30,
            broker_max_poll_records=2000,
            datadir=datadir,
            **translated.app,
            **SETTINGS,
        )
        self.app.consumer_attributes = translated.consumer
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
