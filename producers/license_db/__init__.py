"""Imports an external licence database."""

from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from licensestream.producers.license_db.files import Connector, Folder
from licensestream.producers.license_db.settings import LicenseDbSettings
from licensestream.registries.http.settings import HttpSettings
from licensestream.runtime.config import Config
from licensestream.schema.errors import Refused


def open_source(source: str, config: Config | None = None) -> Connector:
    """Without a `config`, the settings are those of the process's environment."""
    config = config or Config.of_process()
    settings = config.get(LicenseDbSettings)
    scheme = source.partition("://")[0].lower() if "://" in source else None
    match scheme:
        case None:
            return Folder(Path(source), settings.license_db_settle_seconds)
        case "file":
            return Folder(Path(url2pathname(urlsplit(source).path)), settings.license_db_settle_seconds)
        case "gs" | "http" | "https":
            from licensestream.producers.license_db.bucket import Bucket

            return Bucket(source, settings.license_db_endpoint, config.get(HttpSettings))
    raise Refused(f"A licence database cannot be read over {scheme}://. Give a folder, gs://BUCKET or its https URL.")
