"""The syntax of `$(Name)`, `$(Name.Method(...))` and `$([Type]::Function(...))`."""

import re
from functools import lru_cache
from typing import NamedTuple

MAX_NESTING = 20

_QUOTES = "'\"`"
_HEAD = re.compile(r"\s*(?:\[([\w.]+)\]\s*::|([\w-]+))")
_MEMBER = re.compile(r"\s*\.?\s*(\w+)\s*")


class Call(NamedTuple):
    name: str
    """In lower case, and with its type if it is static: `msbuild::getpathoffileabove`."""
    arguments: tuple[str, ...]


class Expression(NamedTuple):
    source: str
    property: str | None
    calls: tuple[Call, ...]
    """Empty, with no property, for what is not understood."""


def _enclosed(text: str, opening: int) -> tuple[list[str], int] | None:
    """What stands between a bracket and its partner, split at its own commas, and the place after the partner."""
    depth, quote, start, parts = 0, "", opening + 1, []
    for place in range(opening, len(text)):
        letter = text[place]
        if quote:
            quote = "" if letter == quote else quote
        elif letter in _QUOTES:
            quote = letter
        elif letter == "(":
            if (depth := depth + 1) > MAX_NESTING:
                return None
        elif letter == "," and depth == 1:
            parts.append(text[start:place])
            start = place + 1
        elif letter == ")" and not (depth := depth - 1):
            return [*parts, text[start:place]], place + 1
    return None


def _unquoted(argument: str) -> str:
    argument = argument.strip()
    return argument[1:-1] if len(argument) > 1 and argument[0] == argument[-1] and argument[0] in _QUOTES else argument


def _expression(source: str) -> Expression:
    body, unknown = source[2:-1].rstrip(), Expression(source, None, ())
    if not (head := _HEAD.match(body)):
        return unknown
    calls: list[Call] = []
    place = head.end()
    while place < len(body):
        if not (member := _MEMBER.match(body, place)):
            return unknown
        place, arguments = member.end(), [""]
        if body[place : place + 1] == "(":
            if not (enclosed := _enclosed(body, place)):
                return unknown
            arguments, place = enclosed
        name = f"{head[1]}::{member[1]}" if head[1] and not calls else member[1]
        calls.append(Call(name.lower(), tuple(map(_unquoted, arguments)) if "".join(arguments).strip() else ()))
    return Expression(source, head[2] and head[2].lower(), tuple(calls))


@lru_cache(maxsize=8192)
def pieces(text: str) -> tuple[str | Expression, ...]:
    """Plain text and expressions, which together spell `text`."""
    found: list[str | Expression] = []
    place = 0
    while (start := text.find("$(", place)) >= 0 and (enclosed := _enclosed(text, start + 1)):
        found += [text[place:start], _expression(text[start : enclosed[1]])]
        place = enclosed[1]
    return tuple(piece for piece in (*found, text[place:]) if piece)
