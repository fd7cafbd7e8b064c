"""An ecosystem's rules for versions, by purl type. A released name: new code uses `Ecosystem`."""

from collections.abc import Iterable
from typing import Any

from licensestream.schema.identity.ecosystems import ecosystem_of


def spelling(purl_type: str, version: str) -> str:
    return ecosystem_of(purl_type).spelling(version)


def order(purl_type: str, version: str) -> Any:
    return ecosystem_of(purl_type).order(version)


def highest(purl_type: str, versions: Iterable[str]) -> str | None:
    return ecosystem_of(purl_type).highest(versions)
