"""Records of documents that could not be had, and which of them are worth asking for again at once."""

from collections.abc import Iterable
from typing import Literal

from licensestream.registries.http.rests import Rest
from licensestream.schema.leaves import Document, MissingDocument, Origin
from licensestream.schema.retries import DELAYED

Fetched = Document | MissingDocument

_LONGEST_DETAIL = 200


class Postponed(MissingDocument):
    """A pending link, with what its host said. The added fields are for this process, and reach no topic."""

    rest: Rest
    """Until it ends, asking again makes no request."""
    throttled: bool
    asked: bool
    """Whether a request was made this time."""

    @property
    def uses_a_try(self) -> bool:
        """A host that is down has just failed a request, if not this one, and its links must not wait for ever."""
        return self.asked or self.rest.down


def missed(
    origin: Origin, location: str, state: Literal["pending", "failed", "over_limit", "not_followed"], cause: object
) -> MissingDocument:
    return MissingDocument(origin=origin, location=location, state=state, detail=str(cause)[:_LONGEST_DETAIL])


def delayed(origin: Origin, location: str, cause: object) -> MissingDocument:
    """A miss that is likely to end within moments."""
    return missed(origin, location, "pending", f"{DELAYED}{cause}")


def postponed(location: str, rest: Rest, *, throttled: bool, asked: bool) -> Postponed:
    return Postponed(
        **dict(missed("url", location, "pending", rest.fault)), rest=rest, throttled=throttled, asked=asked
    )


def seconds_until_useful(missing: Iterable[MissingDocument]) -> float:
    """How long it is until asking again for one of the pending documents can make a request."""
    waits = (miss.rest.left if isinstance(miss, Postponed) else 0 for miss in missing if miss.state == "pending")
    return max(0, min(waits, default=0))


def substance(documents: Iterable[Document], missing: Iterable[MissingDocument]) -> object:
    """Equal for two outcomes of which the second is not worth an event."""
    return (
        {(document.origin, document.location, document.sha256) for document in documents},
        {(miss.origin, miss.state) for miss in missing},
    )
