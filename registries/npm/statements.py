"""What a `package.json`, or a registry's copy of it, says of its licence."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import RootModel

from licensestream.registries.syntax import decode
from licensestream.schema.record import parse
from licensestream.schema.releases import NamedLicense, Statement


def manifest_of(content: bytes) -> dict[str, Any]:
    """Raises ValueError."""
    return parse(RootModel[dict[str, Any]], decode(content).encode()).root


def statement_of(manifest: Mapping[str, Any], name: str, version: str) -> Statement:
    """A value of a type that npm does not expect becomes its JSON, which no rule recognises. Raises ValueError."""
    single, several = manifest.get("license"), manifest.get("licenses")
    is_expression = not isinstance(single, dict | list)
    entries = [*([] if is_expression else _listed(single)), *_listed(several)]
    return Statement(
        ecosystem="npm",
        name=name,
        version=version,
        expression=_text(single) if is_expression else None,
        licenses=tuple(dict.fromkeys(one for one in map(_named, entries) if one.name or one.url)),
    )


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _named(entry: object) -> NamedLicense:
    if not isinstance(entry, dict):
        return NamedLicense(name=_text(entry))
    name, url = _text(entry.get("type")) or _text(entry.get("name")), _text(entry.get("url"))
    says_more = not (name or url) and any(entry.values())
    return NamedLicense(name=_text(entry) if says_more else name, url=url)


def _text(value: object) -> str | None:
    return (value.strip() or None) if isinstance(value, str) else None if value is None else json.dumps(value)
