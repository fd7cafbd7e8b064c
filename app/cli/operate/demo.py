"""`demo`: the whole pipeline on a built-in sample catalog."""

import shlex
import shutil
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING

import click

from licensestream.cli.operate.up import run_up
from licensestream.cli.options import settings
from licensestream.producers.license_db.settings import LicenseDbSettings
from licensestream.producers.nuget.settings import CatalogSettings
from licensestream.producers.releases.settings import ReleaseSettings
from licensestream.queries.answers.settings import DirectSettings
from licensestream.queries.sample import mark_as_sample, sample_command
from licensestream.runtime.config import Config, variable
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.trust import TrustSettings
from licensestream.schema.errors import Refused
from licensestream.services.backend import Backend, BackendSettings, connect
from licensestream.services.programs import MirrorSettings
from licensestream.web.settings import WebSettings

if TYPE_CHECKING:
    from licensestream.demo.releases import Releases


def _isolated(config: Config, sample: dict[str, str], home: Path) -> Config:
    """The sample must never reach the operator's own broker or database, nor their sources the demo."""
    # The first install may still need the proxy.
    direct = config.variables.get("no_proxy") or config.variables.get("NO_PROXY")
    no_proxy = direct if direct == "*" else ",".join(filter(None, (direct, "127.0.0.1")))
    own = config.without(BackendSettings, Kafka, CatalogSettings, ReleaseSettings, LicenseDbSettings, DirectSettings)
    packages = {"NUGET_PACKAGES": str(home / "packages"), "NUGET_FALLBACK_PACKAGES": ""}
    return (
        own.with_variables(sample | packages | {"no_proxy": no_proxy})
        .with_settings(server="", home=home, since="all", poll_seconds=1, track_seconds=5)
        .with_settings(ca_file=config.get(TrustSettings).ca_file)
        .with_defaults(log_level="warning")
    )


def _prepare(backend: Backend, releases: "Releases") -> None:
    """Looks the sample's releases up and records its projects. Then one of their packages is relicensed."""
    from licensestream.demo.sample import PROJECTS, publish_releases
    from licensestream.portfolio.access import open_portfolio
    from licensestream.queries.answers.opening import open_answers
    from licensestream.schema.projects import Contents, Use
    from licensestream.services.pipeline import stream_and_sink

    with stream_and_sink(backend), open_answers(backend.config) as answers, open_portfolio(backend.config) as portfolio:
        answers.verdicts([one.purl for one in publish_releases(releases)])
        for name, (owner, purls) in PROJECTS.items():
            portfolio.record(name, Contents(owner=owner, packages=tuple(Use(purl=purl) for purl in purls)))
    publish_releases(releases, later=True)


def _program() -> str:
    """How this program was started, which after `make demo` is not by a name on the PATH."""
    script, found = Path(sys.argv[0]).absolute(), shutil.which("licensestream")
    if script.name != "licensestream":
        return shlex.join((sys.executable, "-m", "licensestream"))
    return "licensestream" if found and script.resolve() == Path(found).resolve() else shlex.quote(str(script))


def _run_on_sample(config: Config, own: Path, words: tuple[str, ...]) -> None:
    from licensestream.demo.sample import publish_releases, publish_sample
    from licensestream.demo.server import CatalogServer

    if not (prefix := sample_command(config.with_settings(home=own))):
        raise Refused("The demo has not run in this home yet. Run it first, with --once and no command.")
    root = click.get_current_context().find_root().command
    click.echo(f"This is the demo's sample. Begin any other command on it with: {prefix}", err=True)
    with CatalogServer() as catalog:
        publish_sample(catalog)
        for later in (False, True):
            publish_releases(catalog.releases, later=later)
        isolated = _isolated(config, catalog.environ(), own)
        if code := root.main(words, "licensestream demo", standalone_mode=False, obj=isolated):
            sys.exit(code)


@settings(WebSettings, TrustSettings, MirrorSettings)
@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--once", is_flag=True, help="Exit after showing the results.")
@click.option("--home", type=click.Path(file_okay=False), help="The demo keeps its data in this one's `demo` folder.")
@click.argument("command", nargs=-1, type=click.UNPROCESSED)
def demo(config: Config, once: bool, home: str | None, command: tuple[str, ...]) -> None:
    """Run every stage on a built-in sample catalog, in a home of its own and with no network.

    With a COMMAND, such as `demo stats`, run that on the sample instead.
    """
    from licensestream.cli.operate.tour import show_next_steps, show_results
    from licensestream.demo.sample import keep_publishing, publish_sample
    from licensestream.demo.server import CatalogServer

    config = config.with_settings(home=home or None)
    own = (config.get(BackendSettings).home.expanduser() / "demo").absolute()
    if command:
        _run_on_sample(config, own, command)
        return
    program, chosen = _program(), config.variables.get(variable("home"))
    prefix = f"{program} demo" + (f" --home {shlex.quote(str(own.parent))}" if chosen else "")
    stopping = threading.Event()
    with CatalogServer() as catalog:
        publish_sample(catalog)
        with connect(_isolated(config, catalog.environ(), own)) as backend:
            mark_as_sample(own, prefix)
            _prepare(backend, catalog.releases)

            def on_ready() -> None:
                show_results(backend)
                show_next_steps(program, prefix, running=not once)
                if not once:
                    threading.Thread(target=keep_publishing, args=(catalog, stopping), daemon=True).start()

            try:
                run_up(backend, once=once, on_ready=on_ready)
            finally:
                stopping.set()
            if once:
                on_ready()
