"""The YAML, and the JSON with trailing commas, that lock files are written in."""

import re
from collections.abc import Iterator
from typing import Any

from licensestream.registries.syntax import MAX_DEPTH, parse_json

_LOOSE = re.compile(r'("(?:[^"\\\n]++|\\.)*+"?)|,(?=\s*+[\]}])|//[^\n]*+')
_NO_KEY = object()


def parse_object(text: str) -> dict[str, Any]:
    if not isinstance(document := parse_json(text), dict):
        raise ValueError("it is not a JSON object")
    return document


def without_trailing_commas(text: str) -> str:
    return _LOOSE.sub(lambda found: found[1] or "", text)


def _documents(events: Iterator[Any]) -> Iterator[Any]:
    import yaml

    anchors: dict[str, str] = {}
    outer: list[tuple[Any, Any]] = []
    holder: Any = None
    key = value = _NO_KEY
    for event in events:
        if (kind := type(event)) is yaml.ScalarEvent:
            value = None if event.value in ("", "~", "null") and not event.style else event.value
            if event.anchor:
                anchors[event.anchor] = event.value
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            outer.append((holder, key))
            holder, key = {} if kind is yaml.MappingStartEvent else [], _NO_KEY
            if len(outer) > MAX_DEPTH:
                raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep")
            continue
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            value, (holder, key) = holder, outer.pop()
        elif kind is not yaml.AliasEvent:
            continue
        elif (value := anchors.get(event.anchor)) is None:
            raise ValueError(f"line {event.start_mark.line + 1} has an alias of more than one value; write it out")
        if holder is None:
            yield value
        elif isinstance(holder, list):
            holder.append(value)
        elif key is _NO_KEY:
            key = event.value if kind is yaml.ScalarEvent else str(value)
        elif holder.setdefault(key, value) != value:
            raise ValueError(f"the key {str(key)[:100]!r} stands twice in one mapping; generate the file again")
        else:
            key = _NO_KEY


def parse_yaml(text: str) -> list[dict[str, Any]]:
    """Each document, with every value as text, so that the version 1.10 is not the number 1.1.

    They are built from the parser's events. The library's own loader is five times slower, keeps only the last
    of two equal keys, and has no limit on aliases or depth.
    """
    import yaml

    try:
        found = list(_documents(yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))))
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        where = f"line {mark.line + 1}: " if mark else ""
        raise ValueError(
            f"it is not valid YAML ({where}{problem}); look for a merge conflict or a cut-off end"
        ) from None
    if not all(isinstance(one, dict | None) for one in found):
        raise ValueError("it is not a YAML mapping")
    return [one for one in found if one]
