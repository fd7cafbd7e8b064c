"""Records of documents that could not be had, and which of them are worth asking for again at once."""

from collections.abc import Iterable
from typing import Literal

from licensestream.schema.leaves import Document, MissingDocument, Origin

Fetched = Document | MissingDocument

_DELAYED = "delayed: "
_LONGEST_DETAIL = 200


def missed(
    origin: Origin, location: str, state: Literal["pending", "failed", "over_limit", "not_followed"], cause: object
) -> MissingDocument:
    return MissingDocument(origin=origin, location=location, state=state, detail=str(cause)[:_LONGEST_DETAIL])


def delayed(origin: Origin, location: str, cause: object) -> MissingDocument:
    """A miss that is likely to end within moments."""
    return missed(origin, location, "pending", f"{_DELAYED}{cause}")


def worth_asking_again(missing: Iterable[MissingDocument]) -> bool:
    """Whether asking at once may help: yes for a link still loading or a passing fault, no for 404 or a dead host."""
    return any(miss.state == "pending" and miss.detail.startswith(_DELAYED) for miss in missing)
