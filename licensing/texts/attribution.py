"""Works out which of a text's licences are the package's own, and which are those of its parts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from licensestream.licensing.texts.cutting import COLLECTION
from licensestream.licensing.texts.licences import Licences, family, is_version_of
from licensestream.licensing.texts.segments import WHOLE, Kind, Segment, Subject

Term = tuple[str, ...]
"""One licence, or several to choose from."""

_MAX_BARE_NOTICE = 6
_SOURCE_OFFER = re.compile(r"source code.{0,60} made available|(?:copy of|obtain) the (?:\w+ )?source", re.IGNORECASE)
_OTHERS_WORK = re.compile(r"sub-?components|(?:third|3rd).party|bundle[sd]\b|vendored", re.IGNORECASE)
# Where a notice gives no version, the GNU licences let the user pick one.
_ANY_VERSION = {"GPL": "GPL-2.0-or-later", "LGPL": "LGPL-2.1-or-later", "AGPL": "AGPL-3.0-or-later"}
_ELSEWHERE = (Subject.OTHER_VERSIONS, Subject.OUTSIDE)


@dataclass
class Attribution:
    own: list[Term] = field(default_factory=list)
    parts: list[tuple[Term, str]] = field(default_factory=list)
    """Each with the name that the text gives its part."""
    has_text: bool = False
    """Whether the body of one of the package's own licences is there."""
    unsettled: list[Segment] = field(default_factory=list)
    """Grants and components whose terms never came, and grants that narrow the package's own licence."""
    limited_parts: dict[Segment, str] = field(default_factory=dict)
    """The restrictions that are said of a part."""
    is_collection: bool = False
    own_parts: set[Term] = field(default_factory=set)
    """The terms of those parts that are the publisher's own work."""
    among_notices: set[Segment] = field(default_factory=set)
    """Once the text has turned to its components: what stands before some licence, or in an offer of their source."""


class _Walk:
    def __init__(self, licences: Licences, exact: list[str], is_collection: bool) -> None:
        self.found = Attribution(is_collection=is_collection)
        self._licences = licences
        self._exact = exact
        self._own: list[str] = []
        self._choices: list[Term] = []
        self._any_of_own = False
        self._main: list[tuple[Term, str]] = []
        self._scope, self._part = Subject.PACKAGE, ""
        self._listing = False
        """Whether the package's licences are being listed, one a line."""
        self._sealed = False
        """Whether the text has said that all from here on is other people's."""
        self._pending: Segment | None = None
        """A grant that waits for its terms."""
        self._reserved: Segment | None = None
        """A component's reservation of rights, if its section has had no licence so far."""
        self._licensed = False
        """Whether the section at hand has had one."""
        self._claims: dict[str, Segment] = {}
        """The grant that last named each licence, whose body may follow."""
        self._exclusive: list[Segment] = []
        self._bodies: set[str] = set()
        self._mentioned: dict[str, str] = {}
        """The licences that headings and remarks name, each with the part that it stands under."""
        self._in_notices = self._offers_source = False
        self._since_licence: list[Segment] = []

    def _named(self, segment: Segment) -> Term:
        """A name without a version means the version that the text has elsewhere."""
        names = (
            name if self._licences.is_exact(name) else next((e for e in self._exact if is_version_of(e, name)), name)
            for name in segment.licences
        )
        return tuple(dict.fromkeys(names))

    def _is_own(self, name: str) -> bool:
        return family(name) in map(family, self._own)

    def _give(self, term: Term, subject: Subject, part: str) -> None:
        if subject is Subject.PACKAGE:
            self._own += [name for name in term if not self._is_own(name)]
            self._choices += [term] if len(term) > 1 else []
        elif subject is Subject.MAIN_PART:
            self._main.append((term, part.lower()))
        elif subject not in _ELSEWHERE:
            self.found.parts.append((tuple(_ANY_VERSION.get(name, name) for name in term), part))
            if subject is not Subject.COMPONENT and not self._in_notices:
                self.found.own_parts.add(self.found.parts[-1][0])

    def _subject(self, grant: Segment, names: Term) -> Subject:
        """In a component's section, "this software" is the component."""
        if grant.subject is Subject.REST and not self._sealed:
            return Subject.PACKAGE
        if grant.subject is None or (self._pending and grant.subject in (Subject.PACKAGE, Subject.NAMED)):
            return self._scope
        if grant.subject is Subject.NAMED and self._own and not any(map(self._is_own, names)):
            return Subject.PACKAGE if grant.kind is Kind.CHOICE and not self.found.has_text else Subject.COMPONENT
        if grant.subject in (Subject.PACKAGE, Subject.NAMED, Subject.REST):
            inside = self._scope is Subject.COMPONENT and (self._own or self._sealed)
            return Subject.COMPONENT if inside else Subject.PACKAGE
        return grant.subject

    def _grant(self, grant: Segment) -> None:
        names = self._named(grant)
        subject = self._subject(grant, names)
        part = (grant.part if grant.subject not in (None, Subject.PACKAGE) else "") or self._part
        if grant.exclusive and subject is not Subject.PACKAGE and grant.subject not in (Subject.PACKAGE, Subject.REST):
            self._exclusive += [] if grant.ahead and not names else [grant._replace(licences=names)]
        if subject is Subject.PACKAGE or grant.ahead:
            self._scope, self._part = subject, part
        self._listing = grant.kind is Kind.CHOICE and grant.ahead and not names and subject is Subject.PACKAGE
        if names:
            self._pending = None
        elif grant.ahead and subject is not Subject.PACKAGE and grant.kind is Kind.GRANT:
            self._pending = self._pending or grant
        self._any_of_own |= grant.kind is Kind.CHOICE and len(names) < 2 and subject is Subject.PACKAGE
        for term in [names] if grant.kind is Kind.CHOICE and names else [(name,) for name in names]:
            self._give(term, subject, part)
        self._claims |= {family(name): grant._replace(subject=subject) for name in names}

    def _standard(self, name: str) -> None:
        self._bodies.add(name)
        self._listing = False
        claim = self._claims.get(family(name))
        with_lgpl = family(name) == "GPL-3.0" and self._is_own("LGPL-3.0")  # The LGPL is an addition to the GPL.
        if self._pending is None and (self._is_own(name) or with_lgpl) and self._scope is not Subject.COMPONENT:
            self.found.has_text = True
        elif self._pending is None and claim and claim.subject not in (Subject.PACKAGE, *_ELSEWHERE):
            if claim.kind is Kind.CHOICE:  # Its body comes once, and a later one is some other part's.
                del self._claims[family(name)]
        elif not (claim and claim.subject in _ELSEWHERE and not self._own and self._pending is None):
            self._give((name,), self._scope, self._part)
            self.found.has_text |= self._scope is Subject.PACKAGE
        self._pending, self._part = None, ""
        if self._scope in _ELSEWHERE:
            self._scope = Subject.PART

    def _aside(self, segment: Segment) -> None:
        """A heading or a remark may start another part's section."""
        if self._listing and segment.kind is Kind.HEADING and segment.licences:
            self._give(self._named(segment)[:1], Subject.PACKAGE, "")
            return
        self._listing = False
        subject = segment.subject
        awaited = self._any_of_own and len(self._own) < 2
        if subject is Subject.NAMED or (subject is Subject.COMPONENT and not segment.ahead):
            subject = Subject.COMPONENT if self.found.has_text and not awaited else None
        if subject and subject not in _ELSEWHERE:
            self._sealed |= segment.ahead
            if self._pending is None:
                self._scope, self._part = subject, segment.part or self._part
            self._licensed = False
        if segment.exclusive and self._scope is Subject.COMPONENT and not self._licensed:
            self._reserved = self._reserved or segment
        for name in self._named(segment):
            self._mentioned.setdefault(name, self._part)

    def step(self, segment: Segment) -> None:
        component = self._sealed or (self.found.is_collection and segment.subject is Subject.COMPONENT)
        if self._own and segment.kind not in (Kind.RESTRICTION, Kind.UNEXPLAINED):  # A limit may name third parties.
            self._in_notices |= component or bool(_OTHERS_WORK.search(segment.text))
        if segment.kind is Kind.STANDARD:
            self._standard(segment.licences[0])
        elif segment.kind in (Kind.GRANT, Kind.CHOICE):
            self._grant(segment)
        elif segment.subject is Subject.NAMED and segment.ahead and self._own:  # The title of a component's terms.
            self._grant(segment._replace(kind=Kind.GRANT))
        elif segment.kind is Kind.RESTRICTION:
            if segment.subject in (Subject.PART, Subject.MAIN_PART, Subject.COMPONENT):
                self.found.limited_parts[segment] = segment.part
            elif self._scope is Subject.COMPONENT or (self._scope is not Subject.PACKAGE and self._part):
                self.found.limited_parts[segment] = self._part
        else:
            self._aside(segment)
        if self._in_notices:
            self._since_licence.append(segment)
            self._offers_source |= bool(_SOURCE_OFFER.search(segment.text))
            if segment.licences or self._offers_source:
                self.found.among_notices.update(self._since_licence)
                self._since_licence.clear()
        if segment.licences:
            self._reserved, self._licensed = None, True

    def _own_terms(self) -> list[Term]:
        own = self._own
        if "LGPL-3.0" in map(family, own) and not self._choices and not self._any_of_own:
            own = [name for name in own if family(name) != "GPL-3.0"]
        options = [name for name in own if not self._licences.is_closed(name)]  # That needs a choice that names it.
        choices = self._choices or ([tuple(options[:2])] if self._any_of_own and options else [])
        chosen = {family(name) for choice in choices for name in choice}
        # Beside the first licence, a permissive one that OSI never looked at is some part's old notice.
        rest = [name for name in own if family(name) not in chosen]
        kept = [n for n in rest if n == own[0] or self._licences.is_approved(n) or not self._licences.is_permissive(n)]
        return [*choices, *((name,) for name in kept)]

    def _narrows(self, grant: Segment) -> bool:
        """Whether "X applies to the samples" may be all that the text grants, and not one more part's licence."""
        unseen = (name for name in grant.licences if name not in self._bodies and self._licences.is_approved(name))
        return (
            not grant.licences
            or any(map(self._is_own, grant.licences))
            or any(map(self._licences.is_permissive, unseen))
        )

    def finish(self, segments: Sequence[Segment]) -> Attribution:
        found = self.found
        found.unsettled += filter(None, (self._pending, self._reserved))
        bare = [s for s in segments if s.licences and s.subject is None and s.kind is not Kind.UNEXPLAINED]
        said = self._own or self._bodies or any(s.kind in (Kind.GRANT, Kind.CHOICE) and s.subject for s in segments)
        if not (said or found.parts or self._main) and len(segments) <= _MAX_BARE_NOTICE:
            self._give(self._named(bare[0])[:1] if bare else (), Subject.PACKAGE, "")
            self._own += [name for name in self._mentioned if bare and not self._is_own(name)]
        found.own = self._own_terms()
        if not found.own and len({part for _, part in self._main}) > 1:  # Its shares add up to the package.
            found.own = list(dict.fromkeys(term for term, _ in self._main))
        else:
            found.parts += self._main
            found.own_parts.update(term for term, _ in self._main)
        granted = {*self._claims, *map(family, self._own), *(family(n) for term, _ in found.parts for n in term)}
        if "LGPL-3.0" in granted:
            granted.add("GPL-3.0")
        others = (name for name in self._mentioned if family(name) not in granted and self._licences.is_exact(name))
        found.parts += [((name,), self._mentioned[name]) for name in others]
        if not any(segment.subject not in WHOLE for segment in segments):  # Nothing says what the others are under.
            found.unsettled += [segment for segment in segments if segment.subject is Subject.REST]
        found.unsettled += [grant for grant in self._exclusive if self._narrows(grant)]
        return found


def attribute(segments: Sequence[Segment], licences: Licences) -> Attribution:
    exact = dict.fromkeys(name for segment in segments for name in segment.licences if licences.is_exact(name))
    walk = _Walk(licences, list(exact), sum(segment.kind is Kind.STANDARD for segment in segments) >= COLLECTION)
    for segment in segments:
        walk.step(segment)
    return walk.finish(segments)
