"""What the sink writes in one transaction."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from licensestream.schema.rejects import Reject
from licensestream.schema.topics import Topic

Place = tuple[Topic, int]
"""A topic and a partition."""


class Entry(NamedTuple):
    partition: int
    offset: int
    item: Any
    """The decoded record."""


@dataclass
class Batch:
    """It covers every offset of a partition from `starts` to just before `ends`."""

    entries: defaultdict[Topic, list[Entry]] = field(default_factory=lambda: defaultdict(list))
    rejects: list[Reject] = field(default_factory=list)
    starts: dict[Place, int] = field(default_factory=dict)
    ends: dict[Place, int] = field(default_factory=dict)
