"""Imports an external licence database."""

from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from licensestream.producers.license_db.files import Connector, Folder
from licensestream.producers.license_db.settings import LicenseDbSettings
from licensestream.schema.errors import Refused


def open_source(source: str) -> Connector:
    settings = LicenseDbSettings()
    scheme = source.partition("://")[0].lower() if "://" in source else None
    match scheme:
        case None:
            return Folder(Path(source), settings.license_db_settle_seconds)
        case "file":
            return Folder(Path(url2pathname(urlsplit(source).path)), settings.license_db_settle_seconds)
        case "gs" | "http" | "https":
            from licensestream.producers.license_db.bucket import Bucket

            return Bucket(source, settings.license_db_endpoint)
    raise Refused(f"A licence database cannot be read over {scheme}://. Give a folder, gs://BUCKET or its https URL.")
