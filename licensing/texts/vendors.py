"""Ids for closed terms. A policy may allow one, so terms that have nothing to do with each other never share it."""

import hashlib
import re
import tomllib
from importlib.resources import files

from licensestream.licensing.reading import Origin

_DATA = tomllib.loads((files("licensestream.licensing") / "data/vendors.toml").read_text("utf-8"))
_EULAS = [(re.compile(row["title"]), row["license"], frozenset(row.get("flags", ()))) for row in _DATA["named"]]
_NAMES = {key: re.compile(rf"\b(?:{row['name']})\b", re.IGNORECASE) for key, row in _DATA["vendors"].items()}
_ANY_NAME = re.compile(rf"\b(?:{'|'.join(row['name'] for row in _DATA['vendors'].values())})\b", re.IGNORECASE)
_PREFIXES = {prefix.lower(): key for key, row in _DATA["vendors"].items() for prefix in row["prefixes"]}
_MAX_WORD = 30
_OWNER = re.compile(
    r"(?i:(?:copyright|©|\(c\))(?:\(c\)|\W){0,9}\d{4}(?:[\W\d]|by\b|present\b){0,40}+"
    r"|copyright \(c\) |between you\b.{0,80}? and )"
    rf"(?:The )?+(?!Free Software|All\b)([A-Z][A-Za-z0-9]{{1,{_MAX_WORD}}})"
)
_YEARS = re.compile(r"(?:copyright|©|\(c\))(?:\(c\)|\W|\d{4}|present\b){0,200}", re.IGNORECASE)
_TITLE = 400
_OPENING = 3000


def known_eula(text: str) -> tuple[str, frozenset[str]] | None:
    """The id and flags of a common EULA, known by its title."""
    head = " ".join(re.sub(r"[*#_=]", " ", text[: 4 * _TITLE]).lower().split())[:_TITLE]
    return next(((name, flags) for title, name, flags in _EULAS if title.search(head)), None)


def origin_of(text: str, beside_licence: bool) -> Origin:
    """A fork keeps its upstream's copyright line, so beside another licence it does not say whose terms these are."""
    words = re.findall(r"\w+", _YEARS.sub(" ", text).lower())
    digest = hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()[:16]
    opening = " ".join(text[:_OPENING].split())
    owner = None if beside_licence else _OWNER.search(opening)
    vendor = next((key for key, name in _NAMES.items() if owner and name.match(opening, owner.start(1))), None)
    named = [key for key, name in _NAMES.items() if name.search(text)] if _ANY_NAME.search(text) else []
    prefixes = frozenset(prefix for prefix, key in _PREFIXES.items() if key in named)
    return Origin(digest, owner[1].lower() if owner else None, vendor, prefixes)


def reference(origin: Origin, package: str) -> str:
    """A known vendor's id. Or else a digest of the terms, after the first word of their owner or of the package."""
    prefix = next(iter(re.findall("[a-z0-9]+", package.lower())), "terms")[:_MAX_WORD]
    vendor = origin.vendor or (_PREFIXES[prefix] if prefix in origin.prefixes else None)
    return f"LicenseRef-{vendor}" if vendor else f"LicenseRef-{origin.owner or prefix}-{origin.digest}"
