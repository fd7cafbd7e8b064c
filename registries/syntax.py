"""JSON and XML from strangers, parsed within limits. Every fault is a ValueError that names its cause."""

import json
from html.entities import html5
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder
from xml.parsers import expat

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

MAX_BYTES = 64 * 1024 * 1024
MAX_DEPTH = 100
MAX_LOOSE_CHARACTERS = 50_000

_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"


def content_of(file: Path) -> bytes:
    """Enough of it for `decode` to tell that it is too large."""
    with file.open("rb") as stream:
        size = file.stat().st_size  # Asking for the limit at once would set that much memory aside for each file.
        return stream.read(min(size or MAX_BYTES, MAX_BYTES) + 1)


def decode(content: bytes) -> str:
    if len(content) > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES // 2**20} MiB; split it by project")
    return content.decode(json.detect_encoding(content), errors="replace")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # A badly merged lock file names a package twice, and `json` alone would keep only the last.
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(key, value) is not value and found[key] != value:
            raise ValueError(f"the key {key[:100]!r} stands twice in one object; generate the file again")
    return found


def parse_json(text: str) -> Any:
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"it is not valid JSON (line {error.lineno}, column {error.colno}: {error.msg}); "
            "look for a comment, a trailing comma or a cut-off end"
        ) from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    level = [document]
    for _ in range(MAX_DEPTH):
        children = (child for node in level for child in (node.values() if isinstance(node, dict) else node))
        level = [child for child in children if isinstance(child, dict | list)]
    if level:
        raise ValueError(_TOO_DEEP)
    return document


def parse_loose_json(text: str) -> Any:
    """For the small files in which the .NET SDK allows comments and trailing commas."""
    import json5

    if len(text) > MAX_LOOSE_CHARACTERS:
        return parse_json(text)
    try:
        return json5.loads(text, allow_duplicate_keys=False)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except ValueError as error:
        raise ValueError(f"it is not valid JSON ({str(error).removeprefix('<string>:')})") from None


class _ShallowBuilder(TreeBuilder):
    depth = 0

    def start(self, tag: Any, attributes: Any, /) -> Element:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise ValueError(_TOO_DEEP)
        return super().start(tag, attributes)

    def end(self, tag: str, /) -> Element:
        self.depth -= 1
        return super().end(tag)


def parse_xml(text: str) -> Element:
    parser = DefusedXMLParser(target=_ShallowBuilder(), forbid_dtd=True)
    try:
        parser.feed(text)
        root: Element = parser.close()
    except ParseError as error:
        raise ValueError(f"it is not valid XML ({error})") from None
    except DefusedXmlException:
        raise ValueError("it has a DOCTYPE, which no manifest needs; remove it") from None
    return root


def parse_loose_xml(text: str) -> Element:
    """As Maven reads a POM: HTML's entities are known, prefixes need no declaration, and what follows the root is
    ignored. Tags are as written.
    """
    builder, parser = _ShallowBuilder(), expat.ParserCreate()
    closed: list[Element] = []

    def end(name: str) -> None:
        element = builder.end(name)
        closed.extend([element] * (builder.depth == 0))

    def declared(name: str, _: bool, value: str | None, *__: object) -> None:
        if value is None or len(value) > 20 or "&" in value:
            raise ValueError(f"it declares the entity {name[:40]!r}, which is more than a few characters")

    def undeclared(name: str, _: bool) -> None:
        builder.data(html5.get(f"{name};", f"&{name};"))

    parser.UseForeignDTD(True)  # None is loaded. It makes an undeclared entity no error.
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = builder.start, end, builder.data
    parser.EntityDeclHandler, parser.SkippedEntityHandler = declared, undeclared
    parser.specified_attributes = True
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        if not closed:
            raise ValueError(f"it is not valid XML ({error})") from None
    return closed[0]


def tag(element: Element) -> str:
    """The name in lower case, without its namespace."""
    return element.tag.rpartition("}")[2].lower()


def children(element: Element, name: str) -> list[Element]:
    return [child for child in element if tag(child) == name]


def attribute(element: Element, name: str) -> str:
    return next((value.strip() for key, value in element.items() if key.lower() == name), "")
