"""Keeps a package's words from being read as markup."""

import re

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$!]")
_AUTOLINK = re.compile(r"(?<=@)|(?<=#)(?=\d)|(?<=:)(?=//)|(?<=www)(?=\.)", re.IGNORECASE)


def markdown(text: str) -> str:
    """Within one line. A forge finds links and mentions even in escaped text, so an empty comment splits those."""
    return _AUTOLINK.sub("<!---->", _MARKUP.sub(r"\\\g<0>", " ".join(text.splitlines())))
