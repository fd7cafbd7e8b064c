"""The stage that keeps npm, PyPI and Maven current: a tracker for each, and a follower for each chosen feed."""

import asyncio
from collections.abc import Callable
from contextlib import closing

from licensestream.producers.releases.context import PATIENCE_SECONDS, Context
from licensestream.producers.releases.follower import Follower
from licensestream.producers.releases.settings import ReleaseSettings
from licensestream.producers.releases.tracker import Tracker
from licensestream.registries.local.addresses import Addresses, address_of
from licensestream.registries.opening import open_feed
from licensestream.registries.sources import Source
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.transactions import Publisher
from licensestream.runtime.postgres import Database
from licensestream.runtime.run import Run
from licensestream.runtime.tasks import all_of, run_until_stopped
from licensestream.schema.identity.ecosystems import INDEXED, NPM, Ecosystem, ecosystem_of


async def _follow(context: Context, ecosystem: Ecosystem, *, once: bool) -> None:
    settings, name, run = context.settings, f"{ecosystem.name}/live", context.run
    own_address = {NPM: settings.npm_feed}.get(ecosystem)
    address = address_of(Source("", own_address)) if own_address else context.addresses.default(ecosystem)
    async with (
        context.open(ecosystem) as harvester,
        open_feed(ecosystem, address, settings, patience=PATIENCE_SECONDS, on_wait=run.beat) as feed,
    ):
        with await asyncio.to_thread(Publisher, context.kafka, name, run) as publisher:
            await Follower(context, harvester, feed, publisher).run(name, once=once)


def produce_releases(
    kafka: Kafka,
    settings: ReleaseSettings,
    addresses: Addresses,
    connect: Callable[[], Database],
    run: Run,
    *,
    once: bool = False,
) -> None:
    """With `once`, returns when each tracked package has been asked about and each feed read to its end."""
    with closing(Context(kafka, settings, addresses, connect, run)) as context:
        trackers = [Tracker(context, one).run(once=once) for one in INDEXED if not one.has_catalog]
        followers = [_follow(context, ecosystem_of(name), once=once) for name in settings.follow]
        run_until_stopped(run, all_of(*trackers, *followers))
