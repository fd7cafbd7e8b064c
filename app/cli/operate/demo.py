"""`demo`: the whole pipeline on a built-in sample catalog."""

import os
import threading

import click

from licensestream.cli.operate.up import run_up
from licensestream.cli.options import settings, variable
from licensestream.producers.license_db.settings import LicenseDbSettings
from licensestream.producers.nuget.settings import CatalogSettings
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.services.backend import BackendSettings, connect
from licensestream.web.settings import WebSettings


def _isolate(sample: dict[str, str]) -> None:
    """The sample must never reach the operator's own broker or database, nor their sources the demo."""
    groups = (BackendSettings, Kafka, CatalogSettings, LicenseDbSettings)
    theirs = {variable(name) for group in groups for name in group.model_fields}
    for name in [name for name in os.environ if name.upper() in theirs]:
        del os.environ[name]
    os.environ.update(
        sample | {"LICENSESTREAM_SINCE": "all", "LICENSESTREAM_POLL_SECONDS": "1", "no_proxy": _no_proxy()}
    )
    os.environ.setdefault("LICENSESTREAM_LOG_LEVEL", "warning")


def _no_proxy() -> str:
    """The first install may still need the proxy."""
    current = os.getenv("no_proxy") or os.getenv("NO_PROXY")
    return current if current == "*" else ",".join(filter(None, (current, "127.0.0.1")))


@settings(WebSettings)
@click.command()
@click.option("--once", is_flag=True, help="Exit after showing the results.")
@click.option("--home", type=click.Path(file_okay=False), help="The demo keeps its data in this one's `demo` folder.")
def demo(once: bool, home: str | None) -> None:
    """Run every stage on a built-in sample catalog, in a home of its own and with no network."""
    from licensestream.cli.operate.tour import show_next_steps, show_results
    from licensestream.demo.sample import keep_publishing, publish_sample
    from licensestream.demo.server import CatalogServer

    own = ((BackendSettings(home=home) if home else BackendSettings()).home.expanduser() / "demo").absolute()
    stopping = threading.Event()
    with CatalogServer() as catalog:
        publish_sample(catalog)
        _isolate(catalog.environ() | {"LICENSESTREAM_HOME": str(own)})
        with connect() as backend:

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
