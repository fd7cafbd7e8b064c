"""What `who-uses` is asked."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple, Self, get_args
from urllib.parse import unquote

from licensestream.licensing.policy.decisions import canonical
from licensestream.licensing.policy.layers import check_term, suggestion
from licensestream.licensing.policy.packages import matches
from licensestream.licensing.spdx.expressions import BadExpression, Term, parse, terms
from licensestream.licensing.spdx.flags import FLAGS
from licensestream.schema.errors import Refused
from licensestream.schema.identity.purls import Wanted, parse_purl
from licensestream.schema.identity.ranges import VersionRange
from licensestream.schema.verdicts import Classification, Verdict

_RANGED = re.compile(r"(.*[^/])@([\[(<>*^~].*|[^@/]*(?:\*|\.[xX]))")
_BOUND = re.compile(r"([<>]=?)\s*([^\s,<>]+)")


class Terms(NamedTuple):
    """All that a policy judges a verdict by, but for its name."""

    classification: str
    license: str | None
    flags: Sequence[str]
    signal: str
    has_catalog: bool


def terms_text(verdict: Verdict) -> str:
    has_catalog = verdict.wanted.ecosystem.has_catalog
    return json.dumps(Terms(verdict.classification, verdict.license, verdict.flags, verdict.signal, has_catalog))


@lru_cache(maxsize=4096)
def terms_of(text: str) -> Terms:
    return Terms(*json.loads(text))


def _interval(versions: str) -> str:
    """`>=1.0 <2.0` is taken for `[1.0,2.0)`."""
    bounds = {sign[0]: (sign[1:], version) for sign, version in _BOUND.findall(versions)}
    if not bounds or len(bounds) != len(_BOUND.findall(versions)) or _BOUND.sub("", versions).strip(", "):
        return versions
    (with_low, low), (with_high, high) = (bounds.get(sign, ("", "")) for sign in "><")
    return f"{'[' if with_low else '('}{low},{high}{']' if with_high else ')'}"


def _among(what: str, word: str | None, choices: Sequence[str]) -> str | None:
    if word and (spelt := re.sub("[- ]", "_", word.strip().lower())) not in choices:
        raise Refused(f"There is no {what} {word[:100]!r}. {suggestion(spelt, choices)}")
    return spelt if word else None


def _licence(text: str) -> Term | str:
    """A misspelt one would find no use, and so reassure."""
    if "*" in text:
        return text
    try:
        with suppress(BadExpression):
            if isinstance(term := parse(text), Term):
                check_term(term)
                return canonical(term)
        check_term(Term(text))
    except ValueError as error:
        raise Refused(str(error)) from None
    return Term(text.lower())


class Question(NamedTuple):
    package: Wanted | None = None
    versions: VersionRange | None = None
    license: Term | str | None = None
    """Or a pattern."""
    flag: str | None = None
    classification: str | None = None

    @classmethod
    def of(
        cls,
        purl: str | None = None,
        versions: str | None = None,
        license: str | None = None,
        flag: str | None = None,
        classification: str | None = None,
    ) -> Self:
        if not (purl or license or flag or classification) or (versions and not purl):
            raise Refused("Name a package, or give a licence, a flag or a class.")
        if purl and (ranged := _RANGED.fullmatch(purl.strip())):
            purl, versions = ranged[1], versions or unquote(ranged[2])
        package, within = parse_purl(purl) if purl else None, None
        if package and versions:
            try:
                within = package.ecosystem.range(_interval(versions))
            except ValueError as error:
                raise Refused(f"{str(error)[:200]}.") from None
        chosen = _among("flag", flag, list(FLAGS)), _among("class", classification, get_args(Classification))
        return cls(package, within, _licence(license.strip()) if license else None, *chosen)

    @property
    def is_about_terms(self) -> bool:
        return any(self[2:])

    def _has_licence(self, expression: str) -> bool:
        with suppress(BadExpression):
            for term in terms(parse(expression)):
                if isinstance(self.license, str) and matches(term.id, self.license):
                    return True
                own = canonical(term)
                if self.license in (own, Term(own.id), Term(own.id, own.or_later)):
                    return True
        return False

    def covers_terms(self, text: str) -> bool:
        found = terms_of(text)
        fits = self.classification in (None, found.classification) and self.flag in (None, *found.flags)
        return fits and (not self.license or self._has_licence(found.license or ""))

    def covers(self, version: str | None, terms: str | None) -> bool:
        """A range, or a version that has no place in the order, may be any that is asked for."""
        if self.is_about_terms and not (terms and self.covers_terms(terms)):
            return False
        if not (self.package and version):
            return True
        spelling = self.package.ecosystem.fold_version
        if self.package.version and spelling(version) != spelling(self.package.version):
            return False
        with suppress(ValueError):
            return self.versions is None or version in self.versions
        return True
