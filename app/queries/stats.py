"""The index's licence shares, from the counts that the sink keeps. Deleted versions are left out."""

from collections import Counter
from typing import Literal, get_args

from pydantic import Field

from licensestream.queries import license_db, rows
from licensestream.runtime.postgres import Database
from licensestream.schema.identity.ecosystems import NUGET, ecosystem_of
from licensestream.schema.record import Model
from licensestream.schema.verdicts import Classification, UnknownReason

_LICENSES = 20
_EXAMPLES = 3


class Split(Model):
    total: int
    by_class: dict[str, int]
    by_signal: dict[str, int]
    by_unknown_reason: dict[str, int]


class LicenseCount(Model):
    license: str
    classification: Classification
    packages: int


class Stats(Model):
    versions: Split
    packages: Split = Field(description="Each package counts once, as its highest indexed version.")
    licenses: list[LicenseCount] = Field(description="The commonest, by packages.")
    by_year: dict[int, dict[str, int]] = Field(description="Versions by year of upload and class.")
    sources: list[license_db.SourceStatus] = Field(description="The imported licence databases. No split counts them.")


class UnknownDocument(Model):
    """A URL or a text that leaves packages unknown. One override settles them all."""

    kind: Literal["url", "text"]
    target: str
    """The URL, or the text's SHA-256."""
    packages: int
    unknown_reason: UnknownReason | None
    examples: list[str]
    """As `Name@version` for NuGet, and as purls otherwise."""


def stats(db: Database, ecosystems: rows.Ecosystems = rows.CATALOG) -> Stats:
    tallies = db.execute(
        """
        SELECT scope, classification, signal, unknown_reason, year, sum(count)::bigint
        FROM tallies WHERE ecosystem = ANY(%s) GROUP BY 1, 2, 3, 4, 5 HAVING sum(count) > 0 ORDER BY 5, 2, 3, 4
        """,
        [list(ecosystems)],
    ).fetchall()
    classes = dict.fromkeys(get_args(Classification), 0)

    def counted(scope: str, column: int) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for row in tallies:
            if row[0] == scope and row[column]:
                counts[row[column]] += row[-1]
        return dict(counts.most_common())

    def split(scope: str) -> Split:
        by_class = classes | counted(scope, 1)
        return Split(
            total=sum(by_class.values()),
            by_class=by_class,
            by_signal=counted(scope, 2),
            by_unknown_reason=counted(scope, 3),
        )

    by_year: dict[int, dict[str, int]] = {}
    for _, classification, _, _, year, count in tallies:
        if year:
            by_year.setdefault(year, dict(classes))[classification] += count
    licenses = db.execute(
        """
        SELECT license, classification, sum(count)::bigint FROM tallies
        WHERE scope = 'package' AND license <> '' AND ecosystem = ANY(%s)
        GROUP BY 1, 2 HAVING sum(count) > 0 ORDER BY 3 DESC, 1 LIMIT %s
        """,
        [list(ecosystems), _LICENSES],
    )
    return Stats(
        versions=split("version"),
        packages=split("package"),
        licenses=[LicenseCount(license=name, classification=kind, packages=count) for name, kind, count in licenses],
        by_year=by_year,
        sources=license_db.sources(db),
    )


def _example(ecosystem: str, name: str, version: str) -> str:
    return f"{name}@{version}" if ecosystem == NUGET.name else ecosystem_of(ecosystem).purl(name, version)


def unknown_documents(db: Database, limit: int, ecosystems: rows.Ecosystems = rows.CATALOG) -> list[UnknownDocument]:
    """Those that leave most packages' latest versions unknown."""
    found = db.execute(
        """
        SELECT top.document, top.packages, min(p.unknown_reason),
               json_agg(ARRAY[ecosystem_of(p.package), p.name, p.version] ORDER BY p.name)
        FROM (
            SELECT unknown_document AS document, sum(count)::bigint AS packages FROM unknown_document_tallies
            WHERE ecosystem = ANY(%(ecosystems)s) GROUP BY 1 HAVING sum(count) > 0 ORDER BY 2 DESC, 1 LIMIT %(limit)s
        ) top,
        LATERAL (
            SELECT * FROM packages WHERE unknown_document = top.document AND NOT deleted
            AND ecosystem_of(package) = ANY(%(ecosystems)s) LIMIT %(examples)s
        ) p
        GROUP BY 1, 2 ORDER BY 2 DESC, 1
        """,
        {"limit": limit, "examples": _EXAMPLES, "ecosystems": list(ecosystems)},
    )
    return [
        UnknownDocument(
            kind="text" if document.startswith("sha256:") else "url",
            target=document.removeprefix("sha256:"),
            packages=count,
            unknown_reason=reason,
            examples=[_example(*example) for example in examples],
        )
        for document, count, reason, examples in found
    ]
