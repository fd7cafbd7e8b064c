"""`watch`: tells a webhook when a newer version of a package in use is relicensed."""

import hashlib
import re
from contextlib import nullcontext
from pathlib import Path

import click
import psycopg
import structlog

from licensestream.cli.options import BACKEND, settings
from licensestream.gate.manifests.find import read_paths
from licensestream.gate.policies import DEFAULT_FILE, load_policy
from licensestream.queries.answers.demand import Demand
from licensestream.queries.answers.local import LocalAnswers
from licensestream.queries.answers.opening import open_routed
from licensestream.queries.answers.settings import ClientSettings
from licensestream.registries.releases.settings import RegistrySettings
from licensestream.runtime.config import Config
from licensestream.runtime.postgres import tracked
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.identity.purls import Wanted
from licensestream.services.backend import Backend, connect
from licensestream.watch.alerts import Holdings
from licensestream.watch.watching import Watcher
from licensestream.watch.webhook import WatchSettings, Webhook

_PATH = click.Path(path_type=Path)

log = structlog.get_logger()


def _track(backend: Backend, wanted: list[Wanted]) -> None:
    """A registry that is away must not end the alerts for the rest. The next reading of the manifests asks again."""
    try:
        with backend.database() as db:
            known = tracked.among(db, {one.key for one in wanted})
            purls = [one.purl for one in wanted if one.version or one.key not in known]
            LocalAnswers(backend.kafka, lambda: nullcontext(db), Demand(backend)).verdicts(purls)
    except (Unavailable, psycopg.OperationalError) as error:
        log.warning("Some packages are not tracked yet", cause=str(error).partition("\n")[0])


@settings(WatchSettings, RegistrySettings, *BACKEND)
@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=_PATH)
@click.option(
    "--policy",
    type=_PATH,
    metavar="FILE",
    help=f"Passes over its private and ignored names.  [default: {DEFAULT_FILE}]",
)
@click.option("--name", help="Names the consumer group, which remembers what was posted.  [default: a hash]")
@click.option("--once", is_flag=True, help="Post what is due, and exit.")
def watch(config: Config, paths: tuple[Path, ...], policy: Path | None, name: str | None, once: bool) -> None:
    """Post to a webhook when a version newer than one in these manifests is relicensed.

    It reads the topics of changes, which `up` fills, and has the packages of npm, PyPI and Maven tracked.
    """
    if not (url := config.get(WatchSettings).webhook):
        raise Refused("There is no webhook to post to. Give --webhook, or set LICENSESTREAM_WEBHOOK.")
    if name and not re.fullmatch(r"[\w.-]{1,100}", name, re.ASCII):
        raise Refused("--name takes up to 100 letters, digits, dots and hyphens. Correct it.")
    if Path("-") in paths:
        raise Refused("watch reads its manifests again as they change, so it needs files. Give a path, not -.")
    webhook = Webhook(url.get_secret_value(), patient=not once)
    identity = "\n".join([url.get_secret_value(), *sorted(str(path.resolve()) for path in paths)])
    group = f"watch-{name or hashlib.sha256(identity.encode(errors='replace')).hexdigest()[:16]}"

    def read() -> tuple[Holdings, list[Wanted]]:
        manifests = read_paths(paths)
        held = Holdings(manifests, load_policy(policy)[0])
        if not (wanted := held.to_track()):
            return held, []
        with open_routed(config.with_settings(direct=True).without(ClientSettings), manifests) as routed:
            shared = routed.shared(wanted)
        held.drop({one.key for one in wanted} - {one.key for one in shared})  # A namesake is no news.
        return held, shared

    read()  # A wrong path should not start the services.
    with connect(config) as backend:

        def holdings() -> Holdings:
            held, shared = read()
            if shared:
                _track(backend, shared)
            return held

        Watcher(backend.kafka, group, holdings, webhook).run(once=once)
