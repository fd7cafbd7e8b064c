"""Imports an external licence database."""

import difflib
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import structlog

from licensestream.producers.license_db.files import FILE_NAME, Connector, File, Folder
from licensestream.producers.license_db.formats import FORMATS
from licensestream.producers.license_db.reading import FileReader, Part
from licensestream.producers.license_db.settings import PURL_TYPES, V3_NEEDS_KEY, LicenseDbSettings
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.sending import Outgoing
from licensestream.runtime.kafka.transactions import Publisher
from licensestream.runtime.rejects import RejectRun
from licensestream.runtime.run import Run
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.imports import Checkpoint
from licensestream.schema.topics import Topic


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
