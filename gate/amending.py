"""Adds to a policy file, and leaves the rest of it as it was saved."""

import json
import re
from collections.abc import Sequence

import tomlkit
from tomlkit.items import AoT, Array

from licensestream.schema.errors import Refused


def _codec(content: bytes) -> tuple[str, str]:
    """One that keeps the byte-order mark as a character, and whatever bytes it cannot read."""
    name = json.detect_encoding(content)
    if name.startswith("utf-8"):
        return "utf-8", "surrogateescape"
    order = "" if name.endswith("e") else "-le" if content.startswith(b"\xff") else "-be"
    return name + order, "surrogatepass"


def _with_private(text: str, patterns: Sequence[str], end: str) -> str:
    document = tomlkit.parse(text)
    key = next((key for key in document if key.lower() == "private"), None)
    if key is None:  # Below the opening comment, and above every table.
        head = re.match(r"(?:(?:[ \t]*#.*\n)+\r?\n)?", text)
        place = head.end() if head else 0
        return f"{text[:place]}private = {tomlkit.item(list(patterns)).as_string()}{end}{text[place:]}"
    listed = document[key]
    if isinstance(listed, Array):
        listed.extend(patterns)
    else:
        document[key] = [listed, *patterns]
    return document.as_string()


def _with_exceptions(text: str, tables: str, end: str) -> str:
    document = tomlkit.parse(text)
    key = next((key for key in document if key.lower() == "exceptions"), "exceptions")
    if key in document and not isinstance(document[key], AoT) and isinstance(listed := document[key], Array):
        for fields in tomlkit.parse(tables).unwrap()["exceptions"]:
            entry = tomlkit.inline_table()
            entry.update(fields)
            listed.append(entry)
        return document.as_string()
    added = "\n" * (not text.endswith("\n")) + tables.replace("\n[[exceptions]]\n", f"\n[[{key}]]\n")
    return text + added.replace("\n", end)


def amended(content: bytes, private: Sequence[str] = (), exceptions: str = "") -> bytes:
    """`content` is a valid policy, and `exceptions` some `[[exceptions]]` tables."""
    codec = _codec(content)
    whole = content.decode(*codec)
    text = whole.removeprefix("\ufeff")
    mark, end = whole[: len(whole) - len(text)], "\r\n" if "\r\n" in text else "\n"
    is_windows = text.count("\r\n") == text.count("\n")
    if "bundle" in tomlkit.parse(text):
        raise Refused("A bundle is not added to. Give --output the policy that it was made from.")
    if private:
        text = _with_private(text, private, end)
    if exceptions:
        text = _with_exceptions(text, exceptions, end)
    return (mark + (re.sub(r"\r?\n", end, text) if is_windows else text)).encode(*codec)
