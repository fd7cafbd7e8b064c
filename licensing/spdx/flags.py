"""What three classes cannot say."""

import re

from licensestream.schema.verdicts import FETCH_PENDING

FLAGS = {
    "free_not_osi": "A free licence that OSI has not approved, such as CC0, or a dedication to the public domain.",
    "copyleft": "Changes to the package must be shared under the same terms.",
    "strong_copyleft": "So must the program that uses it, as under the GPL.",
    "commercial_alternative": "The owner offers paid terms beside the open-source licence.",
    "maintenance_fee": "The owner asks some users of the published binaries for a fee.",
    "revenue_limit": "Free use ends at some revenue, funding or size of company.",
    "non_commercial": "Commercial use is forbidden, or needs other terms.",
    "moving_branch": "The text came from a branch, so it shows the licence on the day it was read, not the release's.",
    FETCH_PENDING: "A document is still being fetched, and the verdict may change when it arrives.",
    "not_indexed": "The index lacks the version, and nuget.org was not asked or has not answered yet.",
    "private": "The name is private, or does not map to nuget.org, so no public source answered.",
}

_STRONG = r"A?GPL-|RPL-|OSL-|NPOSL-|EUPL-|SSPL-|CAL-|CECILL-[12]|QPL-|Sleepycat|SimPL-|Parity-|RPSL-|Watcom-|NGPL"
_WEAK = (
    r"LGPL|MPL-|EPL-|CDDL-|CPL-|CPAL-|IPL-|MS-RL|APSL-|APL-|NPL-|SPL-|CECILL-C|LiLiQ-R|OFL-|GFDL-|ODbL-|CC-BY-.*SA-"
    r"|CERN-OHL-[SW]|CUA-OPL|Nokia|OSET-PL|UCL-|Motosoto|RSCPL|SISSL|CATOSL|NASA-|OCLC-|eCos-|wxWindows|copyleft-next"
)
_BY_ID = {
    "copyleft": re.compile(f"{_STRONG}|{_WEAK}"),
    "strong_copyleft": re.compile(_STRONG),
    "non_commercial": re.compile(r"CC-BY-NC|PolyForm-Noncommercial|NCGL-|Aladdin"),
    "revenue_limit": re.compile(r"PolyForm-Small-Business"),
}


def flags_of(spdx_id: str) -> frozenset[str]:
    """The flags of one listed licence that SPDX's own fields do not give."""
    return frozenset(flag for flag, family in _BY_ID.items() if family.match(spdx_id))
