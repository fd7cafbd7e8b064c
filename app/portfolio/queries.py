"""Reads the projects, their uses and their alerts."""

import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import islice
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from licensestream.portfolio.questions import Question, terms_of
from licensestream.portfolio.records import MAX_USES, AlertsPage, Detail, Placed, Standing, Usage, Usages
from licensestream.runtime.postgres import Database
from licensestream.schema.errors import Refused
from licensestream.schema.projects import Alert, Scope

_Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]
_CURSOR = TypeAdapter(tuple[_Text, str, Annotated[int, Field(ge=0, lt=2**31)], _Text])
_STANDINGS = """
SELECT p.name, s.passed, p.owner, p.commit, p.recorded_at, s.judged_at,
       coalesce(s.judged_on = %(day)s AND s.record_offset = p.record_offset, false)
           AND p.id NOT IN (SELECT project FROM uses WHERE used = ANY(ARRAY(SELECT used FROM unjudged LIMIT 20))),
       coalesce(s.packages, 0),
       coalesce(s.denied, 0), coalesce(s.warned, 0), coalesce(s.excepted, 0), s.next_expiry {}
FROM projects p LEFT JOIN standings s ON s.project = p.id
"""
_USED = """
SELECT d.package, coalesce(d.version_order, ''), d.id, d.version, v.terms, d.purl, d.private
FROM used d LEFT JOIN used_verdicts v ON v.used = d.id
WHERE (%(package)s::text IS NULL OR d.package = %(package)s) AND (%(terms)s::text[] IS NULL OR v.terms = ANY(%(terms)s))
AND d.package >= %(from)s AND (d.package, coalesce(d.version_order, ''), d.id) >= (%(from)s, %(order)s, %(id)s)
ORDER BY 1, 2, 3 LIMIT %(limit)s
"""
_ALERTS = """
SELECT topic_offset, record FROM alerts a WHERE NOT quiet AND topic_offset > %s
AND NOT (kind = 'failing' AND EXISTS (SELECT FROM alerts b WHERE b.id = a.id AND b.revision > a.revision))
ORDER BY 1 LIMIT %s
"""
_USERS = """
SELECT d.number, found.* FROM unnest(%(ids)s::integer[]) WITH ORDINALITY d (id, number), LATERAL (
    SELECT p.name, p.owner, u.development, u.direct FROM uses u JOIN projects p ON p.id = u.project
    WHERE u.used = d.id AND (d.number > 1 OR p.name > %(after)s) ORDER BY p.name OFFSET 0
) found LIMIT %(limit)s
"""


def standings(db: Database, day: date) -> list[Standing]:
    rows = db.execute(_STANDINGS.format("") + "ORDER BY p.name", {"day": day})
    return [Standing.model_validate(dict(zip(Standing.model_fields, row, strict=True))) for row in rows]


def detail(db: Database, name: str, day: date) -> Detail | None:
    query = _STANDINGS.format(", coalesce(s.entries, '[]')") + "WHERE p.name = %(name)s"
    row = db.execute(query, {"day": day, "name": name}).fetchone()
    return Detail.model_validate(dict(zip(Detail.model_fields, row, strict=False))) if row else None


def _candidates(db: Database, question: Question, after: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
    """Rows of `used` in order, from `after` on, with their terms."""
    wanted = None
    if question.is_about_terms and not question.package:
        wanted = [
            one for (one,) in db.execute("SELECT DISTINCT terms FROM used_verdicts") if question.covers_terms(one)
        ]
    values = {"package": question.package and question.package.key.stored, "terms": wanted, "limit": MAX_USES}
    package, order, number = after
    while True:
        rows = db.execute(_USED, values | {"from": package, "order": order, "id": number}, prepare=False).fetchall()
        yield from (row for row in rows if question.covers(*row[3:5]))
        if len(rows) < MAX_USES:
            return
        package, order, number = rows[-1][0], rows[-1][1], rows[-1][2] + 1


def _place(cursor: str | None) -> tuple[str, bytes, int, str]:
    try:
        package, order, number, project = (
            _CURSOR.validate_json(urlsafe_b64decode(cursor)) if cursor else ("", "", 0, "")
        )
        return package, bytes.fromhex(order), number, project
    except ValueError:
        raise Refused("That cursor is not one of ours. Start again without it.") from None


def users(db: Database, question: Question, limit: int = MAX_USES, cursor: str | None = None) -> Usages:
    *start, project = _place(cursor)
    used = list(islice(_candidates(db, question, start), limit + 2))  # Each has a user, but perhaps the first.
    resumes = bool(used) and used[0][2] == start[2]
    given = {"ids": [row[2] for row in used], "after": project * resumes, "limit": limit + 1}
    rows, uses = db.execute(_USERS, given, prepare=False).fetchall(), []
    for number, name, owner, development, direct in rows[:limit]:
        *_, version, terms, purl, private = used[number - 1]
        classification, license = terms_of(terms)[:2] if terms else (None, None)
        scope: Scope = "development" if development else "runtime"
        place = {"project": name, "purl": purl, "owner": owner, "scope": scope, "direct": direct, "private": private}
        uses.append(Usage(**place, version=version, classification=classification, license=license))
    if not rows[limit:]:
        return Usages(uses=uses, next_cursor=None)
    package, order, number, *_ = used[rows[limit - 1][0] - 1]
    last = json.dumps([package, order.hex(), number, uses[-1].project])
    return Usages(uses=uses, next_cursor=urlsafe_b64encode(last.encode()).decode())


def alerts_after(db: Database, position: int, limit: int = 100) -> AlertsPage:
    """Those for posting, but for a failure that has ended since. -1 gives the first."""
    rows = db.execute(_ALERTS, [position, limit])
    return AlertsPage(alerts=[Placed(position=at, alert=Alert.model_validate(record)) for at, record in rows])
