"""Commands that a page offers to copy."""

import re
from itertools import groupby

from fastapi import Request

from licensestream.queries.sample import sample_command
from licensestream.runtime.config import variable
from licensestream.web.settings import is_loopback

_BARE = re.compile(r"[\w/][\w./:@+-]*", re.ASCII)


def _kind(character: str) -> str:
    return "escaped" if character in "'\\" else "plain" if character.isprintable() else "coded"


def quoted(word: str) -> str:
    """One word for bash or zsh, in printable characters alone, so that what is shown is what is pasted."""
    if _BARE.fullmatch(word):
        return word
    parts = []
    for kind, characters in groupby(word, _kind):
        run = "".join(characters)
        if kind == "plain":
            parts.append(f"'{run}'")
        elif kind == "escaped":
            parts += (f"\\{one}" for one in run)
        else:
            parts.append("$'" + "".join(f"\\x{byte:02x}" for byte in run.encode(errors="replace")) + "'")
    return "".join(parts) or "''"


def command(request: Request, *words: str) -> str:
    """A command of ours that reaches this server's index. Only a visitor on its machine is told of its home."""
    config = request.app.state.index.backend.config
    if sample := sample_command(config):
        return " ".join((sample, *words))
    home = config.variables.get(variable("home")) if is_loopback(request.url.hostname or "") else None
    return " ".join(("licensestream", *words, *(("--home", quoted(home)) if home else ())))
