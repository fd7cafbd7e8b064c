"""What a distribution's core metadata, or the JSON API's copy of it, says of its licence."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from email.errors import MissingHeaderBodySeparatorDefect
from email.message import Message
from email.parser import HeaderParser

from licensestream.schema.identity.ecosystems import PYPI
from licensestream.schema.releases import Statement

_KEPT = re.compile(r"metadata-version|name|version|home-page|classifier|license.*", re.IGNORECASE)
_BAR = re.compile(r"^ {7}\|", re.MULTILINE)  # Metadata 1.2 continues a field in this way.
_EMPTY_LINE = re.compile(r"\n\r?\n")
_LONE_RETURN = re.compile(r"\r(?![\n \t])")


def statement_of(metadata: bytes, name: str, version: str) -> Statement:
    """From a `METADATA` or `PKG-INFO` file. Raises ValueError."""
    headers = _headers(metadata)
    statement = declared(
        name,
        version,
        headers.get_all("License-Expression", []),
        headers.get_all("License", []),
        headers.get_all("Classifier", []),
        headers.get_all("License-File", []),
    )
    if any(isinstance(defect, MissingHeaderBodySeparatorDefect) for defect in headers.defects):
        return statement.model_copy(update={"unread": "its metadata breaks off at a line that is no field"})
    return statement


def record_of(metadata: bytes) -> str:
    """The fields that bear on the licence, without the description and people's addresses."""
    return "".join(f"{key}: {value}\n" for key, value in _headers(metadata).items() if _KEPT.fullmatch(key))


def declared(
    name: str,
    version: str,
    expressions: Iterable[str | None],
    texts: Iterable[str | None],
    classifiers: Iterable[str],
    files: Iterable[str],
) -> Statement:
    """A field that should stand once and stands twice counts both times."""
    terms = _distinct(expressions)
    return Statement(
        ecosystem="pypi",
        name=PYPI.fold(name),
        version=version,
        expression=" AND ".join(f"({term})" for term in terms) if terms[1:] else next(iter(terms), None),
        text="\n\n".join(_distinct(_unfolded(text) for text in texts if text)) or None,
        classifiers=tuple(sorted(one for one in _distinct(classifiers) if one.startswith("License ::"))),
        files=tuple(_distinct(files)),
    )


def together(first: Statement, second: Statement) -> Statement:
    """Two accounts of one release, such as the JSON API's and a wheel's. Each fills the other's gaps."""
    pairs = (first.expression, second.expression), (first.text, second.text)
    differ = any(one and other and _words(one) != _words(other) for one, other in pairs)
    return first.model_copy(
        update={
            "expression": first.expression or second.expression,
            "text": first.text or second.text,
            "classifiers": tuple(sorted({*first.classifiers, *second.classifiers})),
            "files": first.files or second.files,
            "unread": "the metadata in its archive declares another licence" if differ else first.unread,
        }
    )


def _words(text: str) -> list[str]:
    return re.findall("[a-z0-9]+", text.lower())


def fields_of(text: str) -> Message:
    """The parser would go through the description too, which follows the first empty line and is most of the file."""
    end = _EMPTY_LINE.search(text)
    return HeaderParser().parsestr(text[: end.end()] if end else text)


def _headers(metadata: bytes) -> Message:
    text = metadata.decode("utf-8-sig", errors="replace").lstrip()
    # Build tools indent the line after a line feed, but not that after a carriage return inside a field.
    headers = fields_of(_LONE_RETURN.sub("\n ", text) if "\n" in text else text)
    if "Name" not in headers:
        raise ValueError("it is no core metadata: it has no Name")
    return headers


def _distinct(values: Iterable[str | None]) -> Sequence[str]:
    """Old build tools write UNKNOWN where the author wrote nothing."""
    stripped = (value.strip() for value in values if value)
    return [value for value in dict.fromkeys(stripped) if value not in ("", "UNKNOWN")]


def _unfolded(text: str) -> str:
    first, _, rest = re.sub(r"\r\n?", "\n", text.strip()).partition("\n")
    return f"{first}\n{textwrap.dedent(_BAR.sub('', rest))}"
