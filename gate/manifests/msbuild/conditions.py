"""Conditions, in three values: true for every build, false for every build, or None."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from licensestream.gate.manifests.msbuild.expressions import MAX_NESTING, pieces
from licensestream.gate.manifests.msbuild.properties import MAX_LENGTH

_TOKEN = re.compile(r"'[^']*'|[=!<>]=|[!()<>,]|[^\s'=!()<>,]+|\S")
_BOOLEANS = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


class _Tree(NamedTuple):
    kind: str
    parts: "tuple[_Tree, ...]" = ()
    text: str = ""


_UNKNOWN = _Tree("unknown")


class _Parser:
    def __init__(self, text: str) -> None:
        # An expression has quotes and brackets of its own, so each stands aside while the text is cut.
        self._aside = [piece.source for piece in pieces(text) if not isinstance(piece, str)]
        self._aside.reverse()
        self._tokens = _TOKEN.findall("".join(piece if isinstance(piece, str) else "\0" for piece in pieces(text)))
        self._tokens.reverse()

    def whole(self) -> _Tree:
        tree = self._joined("or", 0)
        return _UNKNOWN if self._tokens else tree

    def _took(self, *words: str) -> str | None:
        return self._tokens.pop().lower() if self._tokens and self._tokens[-1].lower() in words else None

    def _joined(self, word: str, depth: int) -> _Tree:
        parts: list[_Tree] = []
        while not parts or self._took(word):
            parts.append(self._joined("and", depth) if word == "or" else self._comparison(depth))
        return _Tree(word, tuple(parts)) if parts[1:] else parts[0]

    def _comparison(self, depth: int) -> _Tree:
        left = self._operand(depth)
        operator = self._took("==", "!=", "<", ">", "<=", ">=")
        return _Tree(operator, (left, self._operand(depth))) if operator else left

    def _operand(self, depth: int) -> _Tree:
        if depth > MAX_NESTING:
            raise IndexError
        if self._took("!"):
            return _Tree("not", (self._operand(depth + 1),))
        if self._took("("):
            tree = self._joined("or", depth + 1)
        else:
            word = re.sub("\0", lambda _: self._aside.pop(), self._tokens.pop())
            if not self._took("("):
                return _Tree("text", text=word[1:-1] if word[0] == "'" else word)
            tree = _Tree(word.lower(), (self._operand(depth + 1),))
        if not self._took(")"):
            raise IndexError
        return tree


@lru_cache(maxsize=4096)
def _parse(text: str) -> _Tree:
    try:
        return _Parser(text).whole() if len(text) <= MAX_LENGTH else _UNKNOWN
    except IndexError:
        return _UNKNOWN


def holds(condition: str, value: Callable[[str], str | None], exists: Callable[[str], bool]) -> bool | None:
    """`value` gives a text's one value, if it has just one. A file that is absent here may be there in a build."""

    def truth(tree: _Tree) -> bool | None:
        if tree.kind in ("and", "or"):
            decisive, answers = tree.kind == "or", [truth(part) for part in tree.parts]
            return decisive if decisive in answers else None if None in answers else not decisive
        if tree.kind == "not":
            return None if (answer := truth(tree.parts[0])) is None else not answer
        if tree.kind == "text":
            return _BOOLEANS.get((value(tree.text) or "").lower())
        if any(part.kind != "text" for part in tree.parts):
            return None
        if tree.kind == "exists":
            return exists(tree.parts[0].text) or None
        if tree.kind in ("==", "!="):
            left, right = (value(part.text) for part in tree.parts)
            if left is None or right is None or (left != right and left[:1].isdigit()):  # 1.0 equals 1 there.
                return None
            if "/" in left + right or "\\" in left + right:  # A path differs from one machine to the next.
                return None
            left, right = left.lower(), right.lower()
            return (_BOOLEANS.get(left, left) == _BOOLEANS.get(right, right)) == (tree.kind == "==")
        return None

    return truth(_parse(condition))
