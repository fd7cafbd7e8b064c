"""Answers from the imported licence databases."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from licensestream.queries.license_db_versions import highest, order, spelling
from licensestream.runtime.postgres import Database
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.imports import CHECKPOINT_PREFIX, PackageLicenses, TermVerdict, normal_name
from licensestream.schema.record import Model
from licensestream.schema.verdicts import Classification, Finding, Verdict

_Key = tuple[str, str]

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


def sources(db: Database) -> list[SourceStatus]:
    rows = db.execute(_SOURCES, [CHECKPOINT_PREFIX])
    return [SourceStatus(**dict(zip(SourceStatus.model_fields, row, strict=True))) for row in rows]


def lookup(db: Database, wanted: Sequence[tuple[str, str, str | None]]) -> list[Verdict | None]:
    """A verdict for each purl type, `namespace/name` and version, or None where the database has no answer.

    No version means the highest. A version outside its package's range is `not_found`, with the range as the reason.
    """
    keys = [(purl_type, normal_name(purl_type, name)) for purl_type, name, _ in wanted]
    storable = {key for key in keys if "".join(key).isprintable()}
    packages = {
        (purl_type, name): PackageLicenses.model_validate(record)
        for purl_type, name, record in db.execute(_PACKAGES, _columns(storable))
    }
    # A package's record outranks its single rows, which can never withdraw a licence.
    rows = {
        (purl_type, name): list(zip(versions, terms, strict=True))
        for purl_type, name, versions, terms in db.execute(_VERSIONS, _columns(storable - packages.keys()))
    }
    answers = [
        _from_package(key[0], packages[key], version)
        if key in packages
        else _from_rows(key[0], rows.get(key, ()), version)
        for key, (_, _, version) in zip(keys, wanted, strict=True)
    ]
    judged = _judged(db, {term for answer in answers if answer for term in answer.terms})
    return [
        answer and _verdict(purl_type, name, answer, judged)
        for (purl_type, name, _), answer in zip(wanted, answers, strict=True)
    ]


def _columns(keys: Collection[_Key]) -> list[list[str]]:
    return [[purl_type for purl_type, _ in keys], [name for _, name in keys]]


def _judged(db: Database, terms: set[str]) -> dict[str, TermVerdict]:
    query = "SELECT term, classification, license, flags FROM license_db_terms WHERE term = ANY(%s)"
    return {
        term: TermVerdict(classification=classification, license=license, flags=flags)
        for term, classification, license, flags in db.execute(query, [list(terms)])
    }


def _from_rows(purl_type: str, rows: Sequence[tuple[str, str]], version: str | None) -> _Answer | None:
    version = version or highest(purl_type, {held for held, _ in rows})
    if version is None:
        return None
    spelt = spelling(purl_type, version)
    terms = {term for held, term in rows if spelling(purl_type, held) == spelt}
    return _Answer(version, terms) if terms else None


def _from_package(purl_type: str, package: PackageLicenses, version: str | None) -> _Answer:
    others: dict[str, tuple[str, ...]] = {}
    for other in package.other_licenses:
        others = dict.fromkeys(other.versions, other.licenses) | others
    low, high = package.lowest_version, package.highest_version
    if version is None:
        version = high and (highest(purl_type, [high, *others]) or high)
        return _Answer(version, others.get(version or "", package.default_licenses))
    if version in others:
        return _Answer(version, others[version])
    orders = {text: order(purl_type, text) for text in (version, low, high) if text}
    place = orders[version]
    # Another spelling of a version that differs must not fall through to the default licences.
    for held, terms in others.items():
        if spelling(purl_type, held) == spelling(purl_type, version) or (
            place is not None and order(purl_type, held) == place
        ):
            return _Answer(version, terms)
    if unread := [text for text, key in orders.items() if key is None]:
        return _Answer(version, why_none=f"gives a range, but {unread[0]} has no place in {purl_type}'s version order")
    if (low and place < orders[low]) or (high and place > orders[high]):
        span = " ".join(f"{word} {bound}" for word, bound in (("from", low), ("up to", high)) if bound)
        return _Answer(version, why_none=f"knows this package {span}, and not version {version}")
    return _Answer(version, package.default_licenses)


def _verdict(purl_type: str, name: str, answer: _Answer, judged: Mapping[str, TermVerdict]) -> Verdict:
    if answer.terms:
        finding = _all_of(answer.terms, judged)
    else:
        reasoning = f"The licence database {answer.why_none}."
        finding = Finding(classification="unknown", signal="none", reasoning=reasoning, unknown_reason="not_found")
    purl = Wanted(purl_type, name, answer.version).purl
    return Verdict(purl=purl, ecosystem=purl_type, name=name, version=answer.version, **dict(finding))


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
