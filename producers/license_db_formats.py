"""Released names. The code is in producers/license_db/formats.py."""

from licensestream.producers.license_db.formats import FORMATS, Format

__all__ = ["FORMATS", "Format"]
