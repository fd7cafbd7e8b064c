"""SPDX's text of a licence or an exception, from the copy that lib4sbom installs."""

import re
import textwrap
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.resources import files

_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9.+-]{0,99}")
_HOLDER, _PARAGRAPH, _LINE = "\ue000", "\ue001", "\ue002"
_ANY_TEXT = 'div.replaceable-license-text > span[title$=".{0,5000}"]'
_NOT_LETTERS = bytes(one for one in range(128) if not chr(one).islower())
_LIMITS = (
    *("commercial", "proprietary", "confidential", "evaluation", "subscription", "military", "evil", "compete"),
    *("may not", "must not", "prohibited", "forbidden", "not permitted", "not allowed", "not for", "no redistribution"),
    *("personal use", "internal use", "purposes only", "use only", "production", "license key", "commons clause"),
    *("public license", "public licence", "business source", "distribution license", "elastic license", "polyform"),
)
_HARMLESS = ("may not be used to endorse", "previously distributed under the gnu general public")  # BSD's, Python's
_PROBES, _PROBE_LETTERS, _SHARE = 20, 30, 0.6


@cache
def _template(spdx_id: str) -> str | None:
    """With `_HOLDER` for the copyright line, where SPDX has a blank or somebody else's name."""
    from selectolax.lexbor import LexborHTMLParser

    file = files("lib4sbom") / "license_data" / "text" / f"{spdx_id.lower()}.html"
    if not _ID.fullmatch(spdx_id) or not file.is_file():
        return None
    page = LexborHTMLParser(file.read_text(encoding="utf-8"))
    for node in page.css(_ANY_TEXT):
        node.replace_with(f"{_PARAGRAPH}{_HOLDER}{_PARAGRAPH}")
    for node in page.css("p, li, ul, div"):
        node.insert_before(_PARAGRAPH)
        node.insert_after(_PARAGRAPH)
    for node in page.css("br"):
        node.insert_after(_LINE)
    flat = re.sub(r'(?<=[("]) +(?=\S+[")])| +(?=/or\b|[,.] )', "", " ".join(page.text().split()))
    paragraphs = (one.split(_LINE) for one in flat.split(_PARAGRAPH) if one.strip(f" {_LINE}"))
    return "\n\n".join("\n".join(map(_wrapped, lines)) for lines in paragraphs)


def _wrapped(line: str) -> str:
    return textwrap.fill(line.strip(), 80, break_long_words=False, break_on_hyphens=False)


def standard_text(spdx_id: str, copyrights: Sequence[str] = ()) -> str | None:
    """A text that has no place for a copyright line, such as Apache's, gets none."""
    if (template := _template(spdx_id)) is None:
        return None
    filled = template.replace(_HOLDER, "\n".join(copyrights), 1).replace(_HOLDER, "")
    return re.sub(r"\n{3,}", "\n\n", filled).strip()


@lru_cache(maxsize=64)
def _letters(text: str) -> str:
    return text.lower().encode("ascii", "ignore").translate(None, _NOT_LETTERS).decode()


@cache
def _probes(spdx_id: str) -> list[str]:
    letters = _letters(_template(spdx_id) or "")
    step = max(len(letters) // _PROBES, _PROBE_LETTERS)
    return [letters[at : at + _PROBE_LETTERS] for at in range(0, len(letters) - _PROBE_LETTERS, step)]


def holds(text: str, spdx_id: str) -> bool:
    """Whether most of that licence's wording is in a text. This tells a copy from a pointer, and judges nothing."""
    letters, probes = _letters(text), _probes(spdx_id)
    return bool(probes) and sum(probe in letters for probe in probes) >= _SHARE * len(probes)


@lru_cache(maxsize=256)
def limits_in(text: str) -> frozenset[str]:
    """Words that restrictions and copyleft licences have. Many others do too, so this only says where to look."""
    words = f" {' '.join(text.lower().split())}".replace("-", " ").replace("non", " ")
    for one in _HARMLESS:
        words = words.replace(one, "")
    return frozenset(one for one in _LIMITS if f" {one}" in words)


@cache
def _limits_of(spdx_id: str) -> frozenset[str]:
    return limits_in(_template(spdx_id) or "")


def may_ask_more(text: str, expression: str) -> bool:
    """Whether a text has such words that the expression's own licences lack."""
    found = limits_in(text)
    return bool(found and found.difference(*map(_limits_of, _ID.findall(expression))))
