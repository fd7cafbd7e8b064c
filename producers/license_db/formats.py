"""Reads one line of each of GitLab's formats. A bad line raises ValueError."""

import csv
import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from pydantic import ConfigDict, TypeAdapter
from pydantic_core import from_json

from licensestream.licensing.spdx.index import bundled_list
from licensestream.schema.errors import Refused
from licensestream.schema.imports import MAX_TERM_LENGTH, Holds, PackageLicenses, Row

Rank = tuple[int, int, int]
Entry = Row | PackageLicenses

_SEPARATORS = ",;\t|"
_HEADING = re.compile(r"(?:package[ _]?)?(?:(version)|(licen)[cs]es?(?:[ _]?(?:id|name))?)", re.IGNORECASE)
_NUMBERS = re.compile(r"[0-9]+(\.[0-9]+)+")
_PACKAGE_KEYS = PackageLicenses.model_fields.keys() - {"rank"}
_ROW: TypeAdapter[Row] = TypeAdapter(Row, config=ConfigDict(defer_build=True))


def _fields(line: str, separator: str) -> list[str]:
    try:
        quoted = '"' in line
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True)) if quoted else None
    except csv.Error:
        return [line]
    fields = [field.strip() for field in fields or line.split(separator)]
    while fields and not fields[-1]:  # A spreadsheet pads its rows.
        fields.pop()
    return [field for field in fields if field] if len(fields) > 3 else fields


def _split(line: str) -> list[str]:
    for separator in _SEPARATORS:
        if len(fields := _fields(line, separator)) in (0, 3):
            return fields
    if line.lower().startswith("sep="):
        return []
    found = max(len(_fields(line, separator)) for separator in _SEPARATORS)
    raise ValueError(f"expected three fields, name,version,licence, with any quotes closed, but found {found}")


@cache
def _spdx_ids() -> frozenset[str]:
    return frozenset(entry.id for entry in bundled_list().licenses)


def _out_of_order(name: str, version: str, term: str) -> bool:
    """With no header, only the values can show it."""
    ids = _spdx_ids()
    if term not in ids and (name in ids or version in ids):
        return True
    return not version[0].isdigit() and bool(_NUMBERS.fullmatch(name))


def _row(line: str, _rank: Rank) -> Row | None:
    fields = _split(line.strip(" \n"))
    if not fields:
        return None
    name, version, term = fields
    if not version[:1].isdigit():
        headings = [match.lastindex if (match := _HEADING.fullmatch(field)) else None for field in fields]
        if headings[1:] == [1, 2]:
            return None
        if {1, 2} <= set(headings):
            raise Refused(f"its columns are {', '.join(fields)}. Put them in the order name, version, licence")
    if not all(fields):
        raise ValueError(f"the {'version' if name else 'name'} is empty")
    if _out_of_order(name, version, term):
        raise ValueError("the columns must be in the order name, version, licence")
    if len(term) > MAX_TERM_LENGTH:  # To drop the row would leave the version with its other licences alone.
        term = term[: MAX_TERM_LENGTH - 1] + "…"
    return _ROW.validate_python((name, version, term))


def _package(line: str, rank: Rank) -> PackageLicenses:
    try:
        record = from_json(line)
    except ValueError as error:
        raise ValueError(f"expected one JSON object on the line: {error}") from None
    if not isinstance(record, dict):
        raise ValueError("expected one JSON object on the line")
    if extra := record.keys() - _PACKAGE_KEYS:  # It may be a misspelt `other_licenses`.
        raise ValueError(f"format v2 has no key {min(extra)[:50]!r}")
    return PackageLicenses.model_validate({key: value for key, value in record.items() if value} | {"rank": rank})


@cache
def _cut_terms() -> frozenset[str]:
    whole = {name.lower() for name in _spdx_ids()} | {"unknown"}
    return frozenset(term[:length] for term in whole for length in range(1, len(term))) - whole


def looks_cut(entry: Entry) -> bool:
    """Whether a line that parsed may still lack its end. JSON that parsed is whole."""
    return isinstance(entry, tuple) and entry[2].lower() in _cut_terms()


class Format(NamedTuple):
    suffix: str
    holds: Holds
    parse: Callable[[str, Rank], Entry | None]
    """None for a line that holds no entry, such as a header."""


FORMATS = {"v1": Format(".csv", "versions", _row), "v2": Format(".ndjson", "packages", _package)}
