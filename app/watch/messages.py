"""What is to be said, whatever the receiver."""

import hashlib
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from licensestream.schema.changes import Change
from licensestream.schema.projects import Alert
from licensestream.watch.wording import lines_of, lines_of_change


class Message(NamedTuple):
    id: str
    """The same each time that this message is posted."""
    kind: str
    lines: Callable[[int], list[str]]
    """Its words, with at most so many items of a list."""
    details: dict[str, Any]
    """For programs."""


def digest(*parts: object) -> str:
    return hashlib.sha256("\n".join(map(str, parts)).encode(errors="replace")).hexdigest()[:32]


def of_change(change: Change, versions: Sequence[str], is_update: bool, watch: str) -> Message:
    """Two watches that share a receiver say different things of one change, so their ids differ."""
    lines = lines_of_change(change, versions, is_update)
    details = {"change": change.model_dump(mode="json"), "is_update": is_update}
    return Message(f"msg_{digest(watch, change.id, change.revision)}", change.kind, lambda _most: lines, details)


def of_alert(alert: Alert, owner: str = "") -> Message:
    record = alert.model_dump(mode="json")
    details = {name: record[name] for name in ("change", "is_update", "at", "entries", "total", "expires")}
    details |= {"projects": [one.project for one in alert.projects], "affected": record["projects"]}
    key = digest(owner, alert.id, alert.revision, alert.at)
    return Message(f"msg_{key}", alert.kind, partial(lines_of, alert), details)


def trial(owner: str | None) -> Message:
    whose = f"Alerts for the projects of {owner}" if owner else "Alerts"
    lines = ["This is a test from licensestream.", f"{whose} will arrive here."]
    return Message(f"msg_{uuid.uuid4().hex}", "test", lambda _most: lines, {"change": None, "projects": []})
