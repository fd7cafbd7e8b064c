"""`watch`: tells webhooks of relicensings, and of recorded projects that start to fail."""

import hashlib
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import click

from licensestream.cli.options import BACKEND, settings
from licensestream.gate.manifests.find import read_paths
from licensestream.gate.policies import DEFAULT_FILE, load_policy
from licensestream.queries.answers.opening import open_routed
from licensestream.queries.answers.policies import policy_access
from licensestream.queries.answers.settings import ClientSettings
from licensestream.registries.releases.settings import RegistrySettings
from licensestream.runtime.config import Config
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.identity.purls import Wanted
from licensestream.services.backend import BackendSettings, connect
from licensestream.watch import messages
from licensestream.watch.alerts import Holdings
from licensestream.watch.bodies import body_of
from licensestream.watch.places import FilePlaces
from licensestream.watch.projects import ProjectsWatcher, couriers
from licensestream.watch.remote import RemoteWatcher, Server
from licensestream.watch.routes import read_routes
from licensestream.watch.settings import WatchSettings
from licensestream.watch.webhook import Webhook

_PATH = click.Path(path_type=Path)


def _state(config: Config) -> FilePlaces:
    return FilePlaces(config.get(WatchSettings).watch_state or config.get(BackendSettings).home / "watch.json")


def _test(default: Webhook | None, routes: Mapping[str, Webhook]) -> None:
    failed = 0
    for owner, webhook in [*([("", default)] if default else []), *routes.items()]:
        message = messages.trial(owner)
        try:
            webhook.send(message.id, body_of(message, webhook.format))
            click.echo(f"{webhook.url.host} accepted a test message ({webhook.format}), for {webhook.source}.")
        except (Refused, Unavailable) as error:
            failed += 1
            click.echo(f"The test failed for {webhook.source}. {error}", err=True)
    if failed:
        raise Refused(f"{failed} of {len(routes) + bool(default)} webhooks did not accept the test message.")


def _projects(
    config: Config, default: Webhook | None, routes: Mapping[str, Webhook], name: str | None, once: bool
) -> None:
    if (client := config.get(ClientSettings)).server:
        server = Server(client, config.get(WatchSettings))
        ProjectsWatcher(server, couriers(_state(config), default, routes, name), 2).run(once=once)
        return
    from licensestream.watch.local import TopicPlaces, local_feed

    with connect(config) as backend, local_feed(backend, once=once) as feed:
        ProjectsWatcher(feed, couriers(TopicPlaces(backend.kafka), default, routes, name)).run(once=once)


def _manifests(
    config: Config, paths: tuple[Path, ...], policy: Path | None, webhook: Webhook, group: str, once: bool
) -> None:
    def holdings(track: Callable[[list[Wanted]], None]) -> Holdings:
        manifests = read_paths(paths)
        held = Holdings(manifests, load_policy(policy, policy_access(config))[0])
        if wanted := held.to_track():
            with open_routed(config.with_settings(direct=True).without(ClientSettings), manifests) as routed:
                shared = routed.shared(wanted)
            held.drop({one.key for one in wanted} - {one.key for one in shared})  # A namesake is no news.
            if shared:
                track(shared)
        return held

    if (client := config.get(ClientSettings)).server:
        server = Server(client, config.get(WatchSettings))
        RemoteWatcher(server, _state(config), group, partial(holdings, server.track), webhook).run(once=once)
        return
    from licensestream.watch.local import track
    from licensestream.watch.watching import Watcher

    holdings(lambda _wanted: None)  # A wrong path should not start the services.
    with connect(config) as backend:
        Watcher(backend.kafka, group, partial(holdings, partial(track, backend)), webhook).run(once=once)


@settings(WatchSettings, ClientSettings, RegistrySettings, *BACKEND)
@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=_PATH)
@click.option("--projects", is_flag=True, help="Watch every recorded project, in place of manifests.")
@click.option(
    "--policy",
    type=_PATH,
    metavar="FILE",
    help=f"Passes over its private and ignored names.  [default: {DEFAULT_FILE}]",
)
@click.option("--name", help="What was posted is remembered under this name.  [default: a hash of URL and paths]")
@click.option("--once", is_flag=True, help="Post what is due, and exit.")
@click.option("--test", is_flag=True, help="Post a test message to each webhook, and exit.")
def watch(
    config: Config,
    paths: tuple[Path, ...],
    projects: bool,
    policy: Path | None,
    name: str | None,
    once: bool,
    test: bool,
) -> None:
    """Post to a webhook when a version newer than one in these manifests is relicensed.

    With --projects it does so for every recorded project, and also posts when one starts to fail or an exception is
    about to end. It reads the index that `up` fills, or with --server asks over HTTP.
    """
    given = config.get(WatchSettings)
    url = given.webhook.get_secret_value() if given.webhook else ""
    default = Webhook(url, patient=not once, settings=given) if url else None
    routes = read_routes(given, config.variables, patient=not once)
    if not (default or routes):
        raise Refused("There is no webhook to post to. Give --webhook, or set LICENSESTREAM_WEBHOOK.")
    if name and not re.fullmatch(r"[\w.-]{1,100}", name, re.ASCII):
        raise Refused("--name takes up to 100 letters, digits, dots and hyphens. Correct it.")
    if test:
        return _test(default, routes)
    if projects == bool(paths):
        raise Refused("Give either the paths of manifests, or --projects for every recorded project.")
    if projects and policy:
        raise Refused("A recorded project has its own policy. Drop --policy.")
    if projects:
        return _projects(config, default, routes, name, once)
    if routes or not default:
        raise Refused("Only recorded projects have owners. Give --projects, or --webhook without --webhook-routes.")
    if Path("-") in paths:
        raise Refused("watch reads its manifests again as they change, so it needs files. Give a path, not -.")
    identity = "\n".join([url, *sorted(str(path.resolve()) for path in paths)])
    group = f"watch-{name or hashlib.sha256(identity.encode(errors='replace')).hexdigest()[:16]}"
    return _manifests(config, paths, policy, default, group, once)
