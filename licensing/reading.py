"""What a licence text says, apart from the package and the place where it was found."""

from typing import NamedTuple

OWN_TERMS = "LicenseRef-proprietary"
"""Stands for restrictive terms that have no name of their own, until the classifier gives them one."""
COMMERCIAL = "LicenseRef-commercial"
"""Paid terms that are offered beside an open-source licence."""


class Origin(NamedTuple):
    """What tells one text's own terms from another's."""

    digest: str
    """Of its words, without the years of its copyright lines."""
    owner: str | None
    """The first word of the name that it gives its owner."""
    vendor: str | None
    """The known vendor whose terms they are."""
    prefixes: frozenset[str]
    """The prefixes of the packages of each known vendor that it names."""


class OwnTerms(NamedTuple):
    """What a text says once the notices of bundled components are set aside. Metadata is weighed against this."""

    granted: tuple[tuple[str, ...], ...] = ()
    """Each is one licence or a choice. A name without a version is the family's."""
    bundled: tuple[str, ...] = ()
    """The components' licences that ask more than a notice."""
    doubt: str | None = None
    """Words that may limit the package."""
    files: tuple[str, ...] = ()
    """The files that it says hold the licence."""
    any_file: bool = False
    """Whether they are a choice."""


class Reading(NamedTuple):
    summary: str
    """Continues a sentence that starts with the document's name."""
    license: str | None = None
    """None if the text does not decide."""
    flags: frozenset[str] = frozenset()
    quote: str | None = None
    beside_licence: bool = False
    """Whether the text's own terms stand beside a grant of some other licence."""
    origin: Origin | None = None
    """Set where `license` holds OWN_TERMS."""
    own: OwnTerms | None = None
    """None if the text is unreadable, or puts any of the package under closed terms."""
