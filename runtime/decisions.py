"""The log of operators' decisions, which lives in the rules topic beside the overrides.

Compaction keeps only an override's last record. So each record has a copy under a key of its own.
"""

import hashlib
import uuid
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field
from pydantic_core import from_json, to_json

from licensestream.schema.record import Model
from licensestream.schema.rules import Override, SpdxList, decode_rule
from licensestream.schema.timestamps import Timestamp


class Removal(Model):
    """A removed override's own fields tell only who added it."""

    at: Timestamp
    author: str | None = None
    reason: str | None = None


class _Mark(Model):
    """The field `logs` of a copy."""

    id: str
    removal: Removal | None = None
    offset: int | None = None
    """That of the original, if the copy was made later."""


class LogEntry(Model):
    """One decision on an override."""

    action: Literal["added", "replaced", "removed"]
    at: Timestamp
    author: str | None = Field(description="Null for a removal that did not record it.")
    reason: str | None
    id: str = Field(description="The override's.")
    ecosystem: str | None
    package: str | None
    versions: str
    url: str | None
    sha256: str | None
    license: str = Field(description="What it sets, or did until it was removed.")
    previous_license: str | None = Field(description="What the override that it replaced had set.")


class Written(NamedTuple):
    """An override's record, or a copy of one."""

    offset: int
    rule: Override
    removal: Removal | None
    is_copy: bool = False
    is_late: bool = False
    """Whether it was copied later, and has its original's offset."""

    @classmethod
    def decode(cls, offset: int, at: str, value: bytes) -> Self | None:
        """None for an SPDX list. Raises ValueError for what is no rule."""
        rule = decode_rule(value)
        if isinstance(rule, SpdxList):
            return None
        if (logs := from_json(value).get("logs")) is None:
            return cls(offset, rule, Removal(at=at) if rule.removed else None)
        mark = _Mark.model_validate(logs)
        original = rule.model_copy(update={"id": mark.id, "removed": mark.removal is not None})
        if mark.offset is None:
            return cls(offset, original, mark.removal, is_copy=True)
        return cls(mark.offset, original, mark.removal, is_copy=True, is_late=True)


def copy_of(rule: Override, removal: Removal | None, offset: int | None = None) -> tuple[bytes, bytes]:
    """A key and a value. To any other reader, of any release, it removes an override that never was."""
    name = uuid.uuid4().hex if offset is None else hashlib.sha256(b"%d%b" % (offset, rule.encode())).hexdigest()[:32]
    inert = rule.model_copy(update={"id": f"log-{name}", "removed": True})
    fields: dict[str, Any] = inert.model_dump() | {"logs": _Mark(id=rule.id, removal=removal, offset=offset)}
    return inert.key, to_json(fields)


def uncopied(records: Sequence[Written]) -> list[Written]:
    """Those that an earlier release, or another program, wrote."""
    copied = {one.rule for one in records if one.is_copy}
    return [one for one in records if not one.is_copy and one.rule not in copied]


def _entry(action: Any, rule: Override, act: Removal, previous: Override | None = None) -> LogEntry:
    return LogEntry(
        action=action,
        ecosystem=rule.package_ecosystem.name if rule.package else None,
        previous_license=previous and previous.license,
        **dict(act),
        **rule.model_dump(include={"id", "package", "versions", "url", "sha256", "license"}),
    )


def _in_order(records: Sequence[Written]) -> list[Written]:
    """Each decision once. None goes before an earlier late copy, even in a topic that was copied to new offsets."""
    alone, floor = set(uncopied(records)), -1
    places: dict[Written, int] = {}
    for one in records:
        if one.is_late:
            places[one], floor = one.offset, max(floor, one.offset + 1)
        elif one.is_copy or one in alone:
            places[one] = max(one.offset, floor)
    return sorted(places, key=places.__getitem__)


def log_of(records: Sequence[Written]) -> list[LogEntry]:
    """In the topic's order, which is also the order in which decisions made at one moment took effect."""
    entries: list[LogEntry] = []
    in_force: dict[str, Override] = {}
    seen: set[Override] = set()
    for _, rule, removal, *_ in _in_order(records):
        added = rule.model_copy(update={"removed": False})
        if not removal or added not in seen:  # A removal repeats the addition, which compaction may have taken.
            previous, act = in_force.get(rule.id), Removal(at=rule.created_at, author=rule.author, reason=rule.reason)
            entries.append(_entry("replaced" if previous else "added", rule, act, previous))
            seen.add(added)
            in_force[rule.id] = added
        if removal:
            entries.append(_entry("removed", in_force.pop(rule.id, rule), removal))
    return entries
