"""`produce license-db`."""

import click

from licensestream.cli.options import BACKEND, settings
from licensestream.producers.license_db.settings import LicenseDbSettings
from licensestream.registries.http.settings import HttpSettings
from licensestream.runtime.config import Config
from licensestream.runtime.settings import StageSettings
from licensestream.schema.errors import Refused
from licensestream.services.backend import connect


@settings(LicenseDbSettings, HttpSettings, StageSettings, *BACKEND)
@click.command("license-db")
@click.option("--source", metavar="DIR|URL", help="A folder, or gs://BUCKET. Short for --license-db-source.")
@click.option("--once", is_flag=True, help="Exit when the topic holds every file.")
def license_db(config: Config, source: str | None, once: bool) -> None:
    """Imports an external licence database, for npm, PyPI, Maven and other ecosystems."""
    from licensestream.producers.license_db import open_source
    from licensestream.producers.license_db.importer import produce_license_db
    from licensestream.upkeep.stage import running

    importing = config.get(LicenseDbSettings)
    source = source or importing.license_db_source
    if not source:
        raise Refused("No licence database is configured. Give --source, or set LICENSESTREAM_LICENSE_DB_SOURCE.")
    connector = open_source(source, config)
    with connect(config) as backend, running("produce-license-db", backend) as run:
        produce_license_db(backend.kafka, importing, connector, run, once=once)
