"""What a licence text says, apart from the package and the place where it was found."""

import re
from typing import NamedTuple


class Reading(NamedTuple):
    summary: str
    """Continues a sentence that starts with the document's name."""
    license: str | None = None
    """None if the text does not decide."""
    flags: frozenset[str] = frozenset()
    quote: str | None = None
    vendors: tuple[str, ...] = ()
    """Whom the text names as its owner, likeliest first, where `license` is OWN_TERMS."""

    def reference(self, package: str) -> str:
        """A name for the vendor's own terms that outlasts a rewording: the vendor's, or else the package's prefix."""
        prefix = re.findall("[a-z0-9]+", package.lower())[:1]
        vendors = [name for name in prefix if name in self.vendors] or self.vendors or prefix
        return f"LicenseRef-{vendors[0]}" if vendors else OWN_TERMS


OWN_TERMS = "LicenseRef-proprietary"
"""Restrictive terms that have no name of their own."""
COMMERCIAL = "LicenseRef-commercial"
"""Paid terms that are offered beside an open-source licence."""
