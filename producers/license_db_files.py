"""Released names. The code is in producers/license_db/files.py."""

from licensestream.producers.license_db.files import Connector, File

__all__ = ["Connector", "File"]
