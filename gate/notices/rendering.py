"""The notices as bytes, by a built-in template or the user's. A package's words stay words in each format."""

import json
import re
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from licensestream.gate.formats.escaping import markdown
from licensestream.gate.notices.record import Notices
from licensestream.gate.report import MadeWith
from licensestream.registries.syntax import content_of, decode
from licensestream.schema.errors import Refused

FORMATS = ("text", "markdown", "html", "json")

_BY_EXTENSION = {".md": "markdown", ".markdown": "markdown", ".html": "html", ".htm": "html", ".json": "json"}
_TEMPLATES = {"text": "notices.txt", "markdown": "notices.md", "html": "notices.html"}
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ANY = "0a9y0a9y0a9y"


def format_of(*paths: Path | None) -> str:
    suffixes = (suffix.lower() for path in paths if path for suffix in reversed(path.suffixes))
    return next(filter(None, map(_BY_EXTENSION.get, suffixes)), "text")


def _visible(text: str) -> str:
    """What a terminal would obey, or what would turn the text around, is spelt out. A page break is a new line."""
    return _UNSAFE.sub(lambda found: "\n" if found[0] == "\f" else ascii(found[0])[1:-1], text)


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return f"{fence}text\n{text}\n{fence}"


def _compiled(source: str, name: str, *, is_html: bool, trusted: bool = False) -> Callable[[Notices], str]:
    if not source.strip():
        raise Refused(f"Cannot use {name}: it is empty. docs/notices.md lists what a template can use.")

    from jinja2 import Environment, StrictUndefined, TemplateError, TemplateSyntaxError
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    environment = (Environment if trusted else ImmutableSandboxedEnvironment)(
        autoescape=is_html, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    environment.filters |= {"markdown": markdown, "fenced": _fenced, "line": lambda text: " ".join(text.split())}
    try:
        template = environment.from_string(source)
    except TemplateSyntaxError as error:
        raise Refused(f"Cannot use {name}, line {error.lineno}: {error.message}") from None

    def fill(notices: Notices) -> str:
        try:
            return _visible(template.render(dict(notices), texts=notices.texts, source_offers=notices.source_offers))
        except (TemplateError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
            raise Refused(f"Cannot use {name}: {error}. docs/notices.md lists what a template can use.") from None

    return fill


def _trimmed(text: str) -> str:
    """As a commit hook or an editor may leave it."""
    return "\n".join(line.rstrip() for line in text.rstrip().splitlines())


def _json(notices: Notices) -> str:
    return json.dumps(notices.model_dump(), indent=2) + "\n"


class Renderer:
    def __init__(self, format: str, template: Path | None = None) -> None:
        """Raises `Refused` for a bad template, before any work is done."""
        self._fill: Callable[[Notices], str] = _json
        if template:
            try:
                self._fill = _compiled(decode(content_of(template)), str(template), is_html=format == "html")
            except ValueError as error:
                raise Refused(f"Cannot use {template}: {error}.") from None
        elif name := _TEMPLATES.get(format):
            source = (files("licensestream.gate.notices") / "templates" / name).read_text(encoding="utf-8")
            self._fill = _compiled(source, name, is_html=format == "html", trusted=True)

    def render(self, notices: Notices) -> bytes:
        return self._fill(notices).encode()

    def matches(self, notices: Notices, content: bytes) -> bool:
        """Whatever its line ends, and whichever versions made it: an upgrade alone does not put it out of date."""
        blank = notices.model_copy(update={"made_with": MadeWith(**dict.fromkeys(MadeWith.model_fields, _ANY))})
        first, *parts = _trimmed(self._fill(blank)).split(_ANY)
        text = _trimmed(content.decode(json.detect_encoding(content), errors="replace"))
        at = len(first) if text.startswith(first) else -1
        for number, part in enumerate(parts, 1):
            start = text.find(part, at) if number < len(parts) else len(text) - len(part)
            if not 0 <= at <= start or "\n" in text[at:start] or not text.startswith(part, start):
                return False
            at = start + len(part)
        return at == len(text)
