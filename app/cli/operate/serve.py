"""`serve`: the pages and the API as one process."""

import gc

import click

from licensestream.cli.options import BACKEND, settings
from licensestream.producers.spdx.settings import SpdxSettings
from licensestream.registries.nuget.settings import NuGetSettings
from licensestream.runtime.config import Config
from licensestream.runtime.settings import StageSettings
from licensestream.services.backend import connect
from licensestream.web.settings import WebSettings


@settings(WebSettings, NuGetSettings, SpdxSettings, StageSettings, *BACKEND)
@click.command()
def serve(config: Config) -> None:
    """Serve the web pages and the HTTP API."""
    from licensestream.upkeep.stage import running
    from licensestream.web import server

    gc.freeze()  # Or each full collection, which a large answer brings on, would walk all that was imported.
    web = config.get(WebSettings)
    with server.listen(web) as listener, connect(config) as backend, running("serve", backend) as run:
        click.echo(f"Pages and API: {server.url_of(listener)}", err=True)
        server.serve(backend, web, listener, run)
