"""A released name. The code is in schema/retries.py."""

from licensestream.schema.retries import Retry

__all__ = ["Retry"]
