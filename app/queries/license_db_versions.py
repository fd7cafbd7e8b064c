"""When two versions are the same, and which comes first, in each ecosystem."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from licensestream.schema.identity.nuget import normalise_version, version_order

_SCHEMES = {
    "apk": "AlpineLinuxVersion",
    "cargo": "SemverVersion",
    "cbl-mariner": "RpmVersion",
    "composer": "ComposerVersion",
    "conan": "ConanVersion",
    "deb": "DebianVersion",
    "gem": "RubygemsVersion",
    "golang": "GolangVersion",
    "maven": "MavenVersion",
    "npm": "SemverVersion",
    "pub": "SemverVersion",
    "pypi": "PypiVersion",
    "rpm": "RpmVersion",
    "swift": "SemverVersion",
    "wolfi": "AlpineLinuxVersion",
}
_MAX_LENGTH = 256
_V = re.compile(r"^v(?=[0-9])")


def spelling(purl_type: str, version: str) -> str:
    """Equal for two ways to write one version."""
    version = _V.sub("", version)
    if purl_type == "nuget":
        with suppress(ValueError):
            return normalise_version(version).lower()
    if purl_type == "pypi":
        from packaging.utils import canonicalize_version

        return canonicalize_version(version)
    return version


def order(purl_type: str, version: str) -> Any:
    """A value that sorts as the ecosystem sorts versions, or None if it cannot read this one."""
    version = _V.sub("", version)
    with suppress(Exception):  # Each library has errors of its own for a version that it cannot read.
        if purl_type == "nuget":
            return version_order(version)
        if not re.search("[0-9]", version) or len(version) > _MAX_LENGTH:
            return None
        if purl_type == "conda":
            from rattler import Version

            return Version(version)
        if purl_type in _SCHEMES:
            from univers import versions  # Slow to import, and most lookups need no order.

            return getattr(versions, _SCHEMES[purl_type])(version)
    return None


def highest(purl_type: str, versions: Iterable[str]) -> str | None:
    orders = {version: key for version in sorted(versions) if (key := order(purl_type, version)) is not None}
    return max(orders, key=orders.__getitem__, default=None)
