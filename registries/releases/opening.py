"""The former place of `registries.opening`."""

from licensestream.registries.opening import open_feed, open_registry

__all__ = ["open_feed", "open_registry"]
