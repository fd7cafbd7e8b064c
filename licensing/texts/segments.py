"""The typed pieces of a licence text."""

from enum import StrEnum, auto
from typing import NamedTuple


class Kind(StrEnum):
    STANDARD = auto()
    """The body of a listed licence, or a known EULA."""
    HEADING = auto()
    COPYRIGHT = auto()
    GRANT = auto()
    """Puts its subject under licences that it names, or that follow."""
    CHOICE = auto()
    """A grant of alternatives. If it names fewer than two, the subject's other licences are the rest."""
    OFFER = auto()
    """Says that paid terms are available."""
    RESTRICTION = auto()
    REMARK = auto()
    UNEXPLAINED = auto()


class Subject(StrEnum):
    """What a segment speaks of."""

    PACKAGE = auto()
    REST = auto()
    """All of the package that the text does not set apart."""
    NAMED = auto()
    """Something with a proper name: the package if it comes first, and else a component."""
    MAIN_PART = auto()
    """A share of the product itself, such as its server."""
    PART = auto()
    COMPONENT = auto()
    """Somebody else's work, which the package bundles."""
    OTHER_VERSIONS = auto()
    OUTSIDE = auto()
    """Something that the package refers to, and does not hold."""


WHOLE = (None, Subject.PACKAGE, Subject.REST, Subject.NAMED)
"""The subjects that can be the package itself."""


class Segment(NamedTuple):
    kind: Kind
    text: str
    """What a verdict would quote."""
    licences: tuple[str, ...] = ()
    """SPDX ids. A licence that is named without its version is the family's name, such as `GPL`."""
    subject: Subject | None = None
    """None where the segment leaves that to the ones before it."""
    part: str = ""
    """The subject, in the text's words."""
    ahead: bool = False
    """It announces terms that follow."""
    exclusive: bool = False
    """A grant that says all that its licence covers, an offer that whoever keeps their source closed must take, or a
    notice that reserves all rights."""
    flags: frozenset[str] = frozenset()
    inserted: bool = False
    """It is a change to the words of a standard licence."""
