"""Sentences that offer paid terms."""

from licensestream.licensing.texts.segments import Kind, Segment
from licensestream.licensing.texts.wording import prose
from licensestream.licensing.texts.wording.headings import Place
from licensestream.licensing.texts.wording.mentions import Said
from licensestream.licensing.texts.wording.patterns import LINK, PATTERNS, find, without

_MAX_DOUBT = 2.0


def _is_exit(said: Said) -> bool:
    """Whether it asks payment of those who keep their source closed, and of nobody else."""
    if not (find("exit", said.marked) and find("exit_terms", said.marked)):
        return False
    limit = prose.restriction(said.text, said.marked)
    return not (limit and "revenue_limit" in limit.flags) and not find("no_exit", said.marked)


def _is_its_link(said: Said, place: Place) -> bool:
    bare = said.marked.startswith(LINK) and len(said.marked.split()) <= 2
    after_offer = place in (Place.AFTER_OFFER, Place.IN_OFFER)
    return (bare and place is Place.IN_OFFER) or (after_offer and bool(find("offer_link", said.marked)))


def offer(said: Said, place: Place) -> Segment | None:
    """Paid terms that nobody has to take. It is exclusive if those who will not share their source have to."""
    marked = said.marked
    found = Segment(Kind.OFFER, said.quote, ahead=bool(find("terms_follow", marked)))
    if _is_its_link(said, place):
        return found
    if _is_exit(said):
        return found._replace(exclusive=True)
    paid, dual = [words[0].lower() for words in PATTERNS["paid"].finditer(marked)], find("dual", marked)
    if not (paid or dual):
        return None
    rest = without("offering", without("stock", marked))
    if prose.restriction("", rest):
        return None
    if paid and (dual or find("available", marked)) and not find("demand", rest):
        if find("weighty", rest) or prose.doubt(rest) >= _MAX_DOUBT:
            return None
        return found._replace(kind=Kind.REMARK) if all("support" in words for words in paid) else found
    explains = dual and not find("binding", marked) and prose.doubt(marked) < _MAX_DOUBT
    return found._replace(exclusive=True) if explains else None
