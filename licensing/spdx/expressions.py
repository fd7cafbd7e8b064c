"""SPDX licence expressions. Nothing here recurses, so their depth is limited by their length alone."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import TypeVar

MAX_LENGTH = 100_000  # nuget.org accepts 500.

_TOKEN = re.compile(r"[()]|[^\s()]+", re.ASCII)
_NAME = r"[a-z0-9][a-z0-9.-]*"
_REFERENCE = re.compile(rf"(?:documentref-{_NAME}:)?licenseref-[a-z0-9.-]+", re.IGNORECASE | re.ASCII)
_ID = re.compile(rf"(?!licenseref-|(?:and|or|with)\+?$|unlicensed\+){_NAME}\+?", re.IGNORECASE | re.ASCII)

T = TypeVar("T")


class BadExpression(ValueError):
    """The expression is malformed, or names what SPDX does not list. Any other ValueError is a bug of ours."""


@dataclass(frozen=True, slots=True)
class Term:
    """One licence, spelt as in the expression. `id` has no plus sign: `or_later` stands for it."""

    id: str
    or_later: bool = False
    exception: str | None = None

    @property
    def is_reference(self) -> bool:
        return bool(_REFERENCE.fullmatch(self.id))

    def __str__(self) -> str:
        return self.id + "+" * self.or_later + (f" WITH {self.exception}" if self.exception else "")


@dataclass(frozen=True, slots=True)
class And:
    parts: tuple["Expression", ...]


@dataclass(frozen=True, slots=True)
class Or:
    parts: tuple["Expression", ...]


Expression = Term | And | Or


def _join(kind: type[And] | type[Or], parts: list[Expression]) -> Expression:
    if len(parts) == 1:
        return parts[0]
    flat: list[Expression] = []
    for part in parts:
        flat += part.parts if isinstance(part, kind) else (part,)
    return kind(tuple(flat))


def _close(choices: list[list[Expression]]) -> Expression:
    return _join(Or, [_join(And, choice) for choice in choices])


def _unexpected(wanted: str, token: str) -> BadExpression:
    return BadExpression(f"expected {wanted}, found {repr(token[:40]) if token else 'the end'}")


def _take_term(token: str, rest: list[str]) -> Term:
    if not (_ID.fullmatch(token) or _REFERENCE.fullmatch(token)):
        raise _unexpected("a licence", token)
    exception = None
    if rest[-1].upper() == "WITH":
        rest.pop()
        exception = rest.pop()
        if not _ID.fullmatch(exception) or exception.endswith("+"):
            raise _unexpected("an exception", exception)
    return Term(token.removesuffix("+"), token.endswith("+"), exception)


def parse(text: str) -> Expression:
    """The tree of an expression, or `BadExpression`. It checks the grammar, not whether SPDX lists the ids."""
    if len(text) > MAX_LENGTH:
        raise BadExpression(f"it is longer than the limit of {MAX_LENGTH:,} characters")
    rest = ["", *reversed(_TOKEN.findall(text))]
    groups: list[list[list[Expression]]] = [[[]]]  # For each open bracket, its choices; for each choice, its terms.
    while True:
        while (token := rest.pop()) == "(":
            groups.append([[]])
        groups[-1][-1].append(_take_term(token, rest))
        while (token := rest.pop()) == ")" and len(groups) > 1:
            closed = _close(groups.pop())
            groups[-1][-1].append(closed)
        if token.upper() == "OR":
            groups[-1].append([])
        elif not token and len(groups) == 1:
            return _close(groups[0])
        elif token.upper() != "AND":
            raise _unexpected("AND or OR" if token else "a closing bracket", token)


def _walk(tree: Expression) -> Iterator[Expression]:
    """Each node before its parts, and those from right to left."""
    waiting = [tree]
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, Term):
            waiting += node.parts


def terms(tree: Expression) -> list[Term]:
    """From left to right."""
    return [node for node in _walk(tree) if isinstance(node, Term)][::-1]


def evaluate(
    tree: Expression, term: Callable[[Term], T], every: Callable[[list[T]], T], either: Callable[[list[T]], T]
) -> T:
    """Folds a tree of any depth: `term` values a licence, `every` joins an AND and `either` an OR."""
    values: list[T] = []
    for node in reversed(list(_walk(tree))):
        if isinstance(node, Term):
            values.append(term(node))
        else:
            count = len(node.parts)
            values[-count:] = [(every if isinstance(node, And) else either)(values[-count:])]
    return values[0]


def respell(text: str, spell: Callable[[str], str]) -> str:
    """A valid expression with each word passed through `spell`, single spaces, and no brackets around the whole."""
    tokens = _TOKEN.findall(text)
    depths = accumulate((token == "(") - (token == ")") for token in tokens)
    outer = min(depth for token, depth in zip(tokens, depths, strict=True) if token not in ("(", ")"))
    words = (
        token.upper() if token.upper() in ("(", ")", "AND", "OR", "WITH") else spell(token)
        for token in tokens[outer : len(tokens) - outer]
    )
    return " ".join(words).replace("( ", "(").replace(" )", ")")
