"""Released names. The code is in producers/license_db/settings.py."""

from licensestream.producers.license_db.settings import FORMATS, PURL_TYPES

__all__ = ["FORMATS", "PURL_TYPES"]
