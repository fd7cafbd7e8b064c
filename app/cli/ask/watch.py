"""`watch`: tells a webhook when a newer version of a package in use is relicensed."""

import hashlib
import re
from pathlib import Path

import click

from licensestream.cli.options import BACKEND, settings
from licensestream.gate.manifests.find import read_paths
from licensestream.gate.policies import DEFAULT_FILE, load_policy
from licensestream.runtime.config import Config
from licensestream.schema.errors import Refused
from licensestream.services.backend import connect
from licensestream.watch.alerts import Holdings
from licensestream.watch.watching import Watcher
from licensestream.watch.webhook import WatchSettings, Webhook

_PATH = click.Path(path_type=Path)


@settings(WatchSettings, *BACKEND)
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

    It reads the changes topic, which `up` fills.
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

    def holdings() -> Holdings:
        return Holdings(read_paths(paths), load_policy(policy)[0])

    holdings()  # A wrong path should not start the services.
    with connect(config) as backend:
        Watcher(backend.kafka, group, holdings, webhook).run(once=once)
