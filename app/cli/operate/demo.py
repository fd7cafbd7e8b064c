"""`demo`: the whole pipeline on a built-in sample catalog."""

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
from licensestream.runtime.config import Config
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.services.backend import Backend, BackendSettings, connect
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


@settings(WebSettings)
@click.command()
@click.option("--once", is_flag=True, help="Exit after showing the results.")
@click.option("--home", type=click.Path(file_okay=False), help="The demo keeps its data in this one's `demo` folder.")
def demo(config: Config, once: bool, home: str | None) -> None:
    """Run every stage on a built-in sample catalog, in a home of its own and with no network."""
    from licensestream.cli.operate.tour import show_next_steps, show_results
    from licensestream.demo.sample import keep_publishing, publish_sample
    from licensestream.demo.server import CatalogServer

    own = (config.with_settings(home=home or None).get(BackendSettings).home.expanduser() / "demo").absolute()
    stopping = threading.Event()
    with CatalogServer() as catalog:
        publish_sample(catalog)
        with connect(_isolated(config, catalog.environ(), own)) as backend:
            _prepare(backend, catalog.releases)

            def on_ready() -> None:
                show_results(backend)
                show_next_steps(own, running=not once)
                if not once:
                    threading.Thread(target=keep_publishing, args=(catalog, stopping), daemon=True).start()

            try:
                run_up(backend, once=once, on_ready=on_ready)
            finally:
                stopping.set()
            if once:
                on_ready()
