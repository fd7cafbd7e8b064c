"""Answers from the imported licence databases."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from licensestream.runtime.postgres import Database
from licensestream.schema.identity.ecosystems import Ecosystem, PackageKey
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.imports import CHECKPOINT_PREFIX, PackageLicenses, TermVerdict
from licensestream.schema.record import Model
from licensestream.schema.verdicts import Classification, Finding, Verdict

_PACKAGES = """
SELECT purl_type, name, record || jsonb_build_object('name', name, 'rank', rank)
FROM unnest(%s::text[], %s::text[]) wanted (purl_type, name) JOIN license_db_packages USING (purl_type, name)
"""

_VERSIONS = """
SELECT wanted.purl_type, wanted.name, held.versions, held.terms
FROM unnest(%s::text[], %s::text[]) wanted (purl_type, name), LATERAL (
    SELECT array_agg(version) AS versions, array_agg(term) AS terms FROM license_db_versions v
    WHERE hashtextextended(v.name, 0) = hashtextextended(wanted.name, 0)
      AND (v.purl_type, v.name) = (wanted.purl_type, wanted.name)
) held WHERE held.versions IS NOT NULL
"""

_SOURCES = """
SELECT record ->> 'source', record ->> 'format', record ->> 'purl_type',
       record -> 'position' -> 0, record -> 'position' -> 1, coalesce(count, 0)
FROM cursors LEFT JOIN license_db_tallies ON (holds, purl_type) = (record ->> 'holds', record ->> 'purl_type')
WHERE starts_with(name, %s) AND record ->> 'kind' = 'license_db' ORDER BY 1, 2, 3
"""


class SourceStatus(Model):
    source: str
    format: str
    purl_type: str
    sequence: int | None
    chunk: int | None
    """The last whole file. Both are null until there is one."""
    rows: int
    """What Postgres holds of this format and purl type. Sources share their rows."""


class _Answer(NamedTuple):
    version: str | None
    terms: Collection[str] = ()
    why_none: str = ""


def is_empty(db: Database) -> bool:
    return not db.execute("SELECT FROM license_db_versions UNION ALL SELECT FROM license_db_packages LIMIT 1").rowcount


def sources(db: Database) -> list[SourceStatus]:
    rows = db.execute(_SOURCES, [CHECKPOINT_PREFIX])
    return [SourceStatus(**dict(zip(SourceStatus.model_fields, row, strict=True))) for row in rows]


def lookup(db: Database, wanted: Sequence[Wanted]) -> list[Verdict | None]:
    """A verdict for each, or None where the database has no answer.

    No version means the highest. A version outside its package's range is `not_found`, with the range as the reason.
    """
    keys = [one.key for one in wanted]
    storable = {key for key in keys if "".join(key).isprintable()}
    packages = {
        PackageKey(purl_type, name): PackageLicenses.model_validate(record)
        for purl_type, name, record in db.execute(_PACKAGES, _columns(storable))
    }
    # A package's record outranks its single rows, which can never withdraw a licence.
    rows = {
        PackageKey(purl_type, name): list(zip(versions, terms, strict=True))
        for purl_type, name, versions, terms in db.execute(_VERSIONS, _columns(storable - packages.keys()))
    }
    answers = [
        _from_package(ecosystem, packages[key], version)
        if key in packages
        else _from_rows(ecosystem, rows.get(key, ()), version)
        for key, (ecosystem, _, version) in zip(keys, wanted, strict=True)
    ]
    judged = _judged(db, {term for answer in answers if answer for term in answer.terms})
    return [
        answer and _verdict(one._replace(version=answer.version), answer, judged)
        for one, answer in zip(wanted, answers, strict=True)
    ]


def _columns(keys: Collection[PackageKey]) -> list[list[str]]:
    return [[key.ecosystem for key in keys], [key.name for key in keys]]


def _judged(db: Database, terms: set[str]) -> dict[str, TermVerdict]:
    query = "SELECT term, classification, license, flags FROM license_db_terms WHERE term = ANY(%s)"
    return {
        term: TermVerdict(classification=classification, license=license, flags=flags)
        for term, classification, license, flags in db.execute(query, [list(terms)])
    }


def _from_rows(ecosystem: Ecosystem, rows: Sequence[tuple[str, str]], version: str | None) -> _Answer | None:
    version = version or ecosystem.highest({held for held, _ in rows})
    if version is None:
        return None
    spelt = ecosystem.spelling(version)
    terms = {term for held, term in rows if ecosystem.spelling(held) == spelt}
    return _Answer(version, terms) if terms else None


def _from_package(ecosystem: Ecosystem, package: PackageLicenses, version: str | None) -> _Answer:
    others: dict[str, tuple[str, ...]] = {}
    for other in package.other_licenses:
        others = dict.fromkeys(other.versions, other.licenses) | others
    low, high = package.lowest_version, package.highest_version
    if version is None:
        version = high and (ecosystem.highest([high, *others]) or high)
        return _Answer(version, others.get(version or "", package.default_licenses))
    if version in others:
        return _Answer(version, others[version])
    orders = {text: ecosystem.order(text) for text in (version, low, high) if text}
    place = orders[version]
    # Another spelling of a version that differs must not fall through to the default licences.
    for held, terms in others.items():
        if ecosystem.spelling(held) == ecosystem.spelling(version) or (
            place is not None and ecosystem.order(held) == place
        ):
            return _Answer(version, terms)
    if unread := [text for text, key in orders.items() if key is None]:
        return _Answer(
            version, why_none=f"gives a range, but {unread[0]} has no place in {ecosystem.name}'s version order"
        )
    if (low and place < orders[low]) or (high and place > orders[high]):
        span = " ".join(f"{word} {bound}" for word, bound in (("from", low), ("up to", high)) if bound)
        return _Answer(version, why_none=f"knows this package {span}, and not version {version}")
    return _Answer(version, package.default_licenses)


def _verdict(wanted: Wanted, answer: _Answer, judged: Mapping[str, TermVerdict]) -> Verdict:
    if answer.terms:
        finding = _all_of(answer.terms, judged)
    else:
        reasoning = f"The licence database {answer.why_none}."
        finding = Finding(classification="unknown", signal="none", reasoning=reasoning, unknown_reason="not_found")
    return Verdict.of(wanted, finding)


def _all_of(terms: Collection[str], judged: Mapping[str, TermVerdict]) -> Finding:
    """The terms joined by AND. As in an expression, one that is not recognised leaves the whole unknown."""
    unread = TermVerdict(classification="unknown", license=None, flags=())
    by_class: dict[Classification, set[str]] = defaultdict(set)
    for term in terms:
        verdict = judged.get(term, unread)
        by_class[verdict.classification].add(term if verdict.classification == "unknown" else verdict.license or term)
    names = sorted(set().union(*by_class.values()))
    reasoning = f"The licence database lists {', '.join(names)}."
    if len(names) > 1:
        reasoning += " It does not say whether all apply or one may be chosen, so they are read as AND."
    if unknown := by_class["unknown"]:
        reasoning += f' "{min(unknown)}" is not a licence that SPDX lists.'
        return Finding(
            classification="unknown", signal="license_db", reasoning=reasoning, unknown_reason="bad_expression"
        )
    closed = by_class["proprietary"]
    reasoning += (
        f" OSI has not approved {min(closed)}." if closed else f" OSI has approved {'each' if names[1:] else 'it'}."
    )
    return Finding(
        classification="proprietary" if closed else "open_source",
        license=" AND ".join(f"({name})" if names[1:] and " OR " in name else name for name in names),
        signal="license_db",
        reasoning=reasoning,
        flags=tuple(sorted({flag for term in terms for flag in judged[term].flags})),
    )
