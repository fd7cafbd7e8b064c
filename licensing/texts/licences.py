"""What reading a text needs to know about each licence."""

import json
import re
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from licensestream.licensing.spdx.flags import flags_of
from licensestream.licensing.spdx.index import Freedom, SpdxIndex

COMMONS_CLAUSE = "LicenseRef-scancode-commons-clause"
PUBLIC_DOMAIN = "LicenseRef-scancode-public-domain"

# The matcher's own names for texts that SPDX does not list. A patent grant only adds rights.
_UNLISTED = {
    "Aladdin-9": "Aladdin",
    "Anti996": "LicenseRef-scancode-996-icu-1.0",
    "CommonsClause": COMMONS_CLAUSE,
    "GPL-2.0-or-3.0": "GPL-2.0-only",
    "GooglePatentClause": "",
    "GooglePatentsFile": "",
    "Prosperity-3.0.0": "LicenseRef-scancode-prosperity-3.0",
}
# SPDX gives these wordings ids of their own, but their terms are those of the text that OSI approved.
_APPROVED_AS = {
    "BSD-2-Clause-Views": "BSD-2-Clause",  # Adds that the authors' views are their own.
    "MIT-CMU": "HPND",  # One filling of HPND's template.
    "PSF-2.0": "Python-2.0",  # The first of Python-2.0's four agreements.
    "Python-2.0.1": "Python-2.0",
}
_LIMITS_USE = {"JSON"}  # "For good, not evil", which ScanCode calls permissive.


@cache
def _permissive() -> frozenset[str]:
    """By the categories of ScanCode's LicenseDB. The library is slow to import, so only its table is read."""
    path = distribution("license-expression").locate_file("license_expression/data/scancode-licensedb-index.json")
    rows = (
        row for row in json.loads(Path(str(path)).read_bytes()) if row["category"] in ("Permissive", "Public Domain")
    )
    return frozenset(filter(None, (row["spdx_license_key"] for row in rows))) - _LIMITS_USE


def usual_id(name: str) -> str:
    """The id under which a text or a name is reported, or "" if it changes nothing."""
    return _UNLISTED.get(name, _APPROVED_AS.get(name, name))


def family(name: str) -> str:
    """A text rarely tells `-only` from `-or-later`, so they count as one licence."""
    return name.removesuffix("-only").removesuffix("-or-later")


def is_version_of(name: str, vague: str) -> bool:
    return bool(re.match(rf"{re.escape(vague)}-\d", name))


def is_copyleft(name: str, strong: bool = False) -> bool:
    return ("strong_copyleft" if strong else "copyleft") in flags_of(f"{name}-")


class Licences:
    def __init__(self, spdx: SpdxIndex) -> None:
        self._spdx = spdx

    def is_exact(self, name: str) -> bool:
        """Whether it is an id, and not a family's name or an id that this SPDX list lacks."""
        return name.lower() in self._spdx.licenses or name.startswith("LicenseRef-")

    def _freedom(self, name: str) -> Freedom | None:
        return self._spdx.judge(name).freedom if self.is_exact(name) else None

    def is_approved(self, name: str) -> bool:
        return self._freedom(name) is Freedom.APPROVED

    def is_permissive(self, name: str) -> bool:
        """Whether a part under it asks no more of the package's user than a notice. What is not known to be, is not."""
        if is_copyleft(name):
            return False
        if self.is_exact(name):
            return self.is_approved(name) or name in _permissive()
        return any(known == name or is_version_of(known, name) for known in _permissive())

    def is_closed(self, name: str) -> bool:
        """Whether it is neither free nor permissive, whatever else the text says."""
        return self._freedom(name) is Freedom.RESTRICTED and not self.is_permissive(name)
