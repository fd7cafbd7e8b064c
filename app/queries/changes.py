"""Relicensings as they now stand, newest first."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic import Field

from licensestream.queries import rows
from licensestream.runtime.postgres import Database
from licensestream.schema.changes import Direction
from licensestream.schema.errors import Refused
from licensestream.schema.identity.ecosystems import NUGET, ecosystem_of
from licensestream.schema.identity.purls import parse_purl
from licensestream.schema.record import Model
from licensestream.schema.timestamps import pad, to_datetime
from licensestream.schema.verdicts import Verdict


class Relicensing(Model):
    id: str
    name: str
    direction: Direction
    live: bool = Field(description="False if the later version was found as history.")
    published_at: datetime = Field(description="When the later version was uploaded.")
    found_at: datetime = Field(description="When the pair was found, or last revised.")
    before: Verdict
    after: Verdict
    unconfirmed: bool = Field(
        False, description="The later version's terms were not read or not recognised, so they may be the same."
    )
    across_unknown: bool = Field(False, description="Versions of unknown licence lie between the two.")


class Changes(Model):
    changes: list[Relicensing]
    next_cursor: str | None = Field(description="Gives the next page. Null on the last.")


@dataclass(frozen=True)
class ChangeFilter:
    package: str | None = None
    since: str | None = None
    until: str | None = None
    """Dates or times of the later version's upload: from `since`, to just before `until`."""
    direction: Direction | None = None
    ecosystem: str | None = None
    """A name, or `all`. Unless set it is the package's, or else NuGet."""

    @property
    def untracked(self) -> str | None:
        """Why nothing can match, if the package is of an ecosystem whose relicensings nobody looks for."""
        if self.package and not (ecosystem := parse_purl(self.package).ecosystem).indexed:
            return f"Relicensings are tracked for NuGet, npm, PyPI and Maven, and for no {ecosystem.name} package."
        return None


def _moment(text: str) -> datetime:
    try:
        return to_datetime(pad(text.strip().upper()))
    except ValueError as error:
        raise Refused(f"{error}.") from None


def _cursor(last: Relicensing) -> str:
    return base64.urlsafe_b64encode(f"{last.published_at.isoformat()} {last.id}".encode()).decode()


def _position(cursor: str) -> list[Any]:
    try:
        moment, change_id = base64.urlsafe_b64decode(cursor).decode().replace("\0", "").split(" ", 1)
        return [to_datetime(pad(moment)), change_id]
    except ValueError:
        raise Refused("The cursor is not one that this server gave. Start again without it.") from None


def _packages(text: str, ecosystem: str | None) -> list[str]:
    """A purl names its own ecosystem. A bare name is of the chosen ones."""
    if text.strip()[:4].lower() == "pkg:" or ecosystem in (None, NUGET.name):
        return [parse_purl(text).key.stored]
    name = text.strip().replace("\0", "")
    name = name[:1] + name[1:].partition("@")[0]
    return [ecosystem_of(one).key(name).stored for one in rows.ecosystems(ecosystem)]


def changes_page(db: Database, wanted: ChangeFilter, limit: int, cursor: str | None = None) -> Changes:
    conditions = {
        "package = ANY(%s)": wanted.package and [_packages(wanted.package, wanted.ecosystem)],
        "ecosystem_of(package) = ANY(%s)": not wanted.package and [list(rows.ecosystems(wanted.ecosystem))],
        "published_at >= %s": wanted.since and [_moment(wanted.since)],
        "published_at < %s": wanted.until and [_moment(wanted.until)],
        "direction = %s": wanted.direction and [wanted.direction],
        "(published_at, id) < (%s, %s)": cursor and _position(cursor),
    }
    if wanted.untracked:
        return Changes(changes=[], next_cursor=None)
    given = {condition: values for condition, values in conditions.items() if values}
    found = db.execute(
        f"""
        SELECT r.id, r.direction, r.live, r.published_at AT TIME ZONE 'UTC', r.found_at, r.across, b.*, a.*
        FROM (
            SELECT package, before_order, after_order, id, direction, live, published_at, found_at,
                   record @> '{{"across_unknown": true}}' AS across
            FROM relicensings
            WHERE {" AND ".join(["NOT withdrawn", *given])} ORDER BY published_at DESC, id DESC LIMIT %s
        ) r,
        LATERAL (SELECT {rows.columns()} FROM versions v
                 WHERE v.package = r.package AND v.version_order = r.before_order LIMIT 1) b,
        LATERAL (SELECT {rows.columns()} FROM versions v
                 WHERE v.package = r.package AND v.version_order = r.after_order LIMIT 1) a
        ORDER BY r.published_at DESC, r.id DESC
        """,
        [*(value for values in given.values() for value in values), limit + 1],
    ).fetchall()
    changes = [_relicensing(*row) for row in found[:limit]]
    return Changes(changes=changes, next_cursor=_cursor(changes[-1]) if len(found) > limit else None)


def _relicensing(
    change_id: str, direction: Direction, live: bool, published: datetime, found: datetime, across: bool, *pair: Any
) -> Relicensing:
    before, after = rows.verdict(pair), rows.verdict(pair[rows.WIDTH :])
    return Relicensing(
        id=change_id,
        name=after.name,
        direction=direction,
        live=live,
        published_at=published.replace(tzinfo=UTC),
        found_at=found.astimezone(UTC),
        before=before,
        after=after,
        unconfirmed=after.classification == "unknown",
        across_unknown=across,
    )


def all_changes(db: Database, wanted: ChangeFilter) -> Iterator[Relicensing]:
    cursor = None
    while True:
        page = changes_page(db, wanted, 1000, cursor)
        yield from page.changes
        if not (cursor := page.next_cursor):
            return
