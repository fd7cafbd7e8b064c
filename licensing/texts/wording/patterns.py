"""The frames of data/patterns.toml, which recognise a sentence by its grammar."""

import re
import tomllib
from importlib.resources import files

LICENCE, LINK = "\ue000", "\ue001"
"""What stands in a sentence for a licence's name, and for any other address."""

_DATA = tomllib.loads((files("licensestream.licensing") / "data/patterns.toml").read_text("utf-8"))
_MACROS = {"LICENCE": LICENCE, "LINK": LINK, **_DATA.pop("macros")}
_MACRO = re.compile(r"\{([A-Z_]+)\}")


def _expand(line: str) -> str:
    return _MACRO.sub(lambda macro: f"(?:{_expand(_MACROS[macro[1]])})", line)


def compiled(lines: list[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(_expand, lines)) or "(?!)", re.IGNORECASE)


LINES: dict[str, list[str]] = {name: lines for group in _DATA.values() for name, lines in group.items()}


class _Patterns(dict[str, re.Pattern[str]]):
    """Compiling them all takes longer than reading most texts."""

    def __missing__(self, name: str) -> re.Pattern[str]:
        return self.setdefault(name, compiled(LINES[name]))


PATTERNS = _Patterns()


def find(pattern: str, text: str) -> re.Match[str] | None:
    return PATTERNS[pattern].search(text)


def without(pattern: str, text: str) -> str:
    return PATTERNS[pattern].sub(" ", text)
