"""Fills the templates. Whatever a package's author wrote goes in as text."""

import re
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from licensestream.gate.answers import NOT_INDEXED
from licensestream.licensing.spdx.flags import FLAGS
from licensestream.queries.rows import EVERY
from licensestream.queries.sample import sample_command
from licensestream.schema.identity.purls import parse_purl
from licensestream.upkeep.health import duration
from licensestream.web.browser.advice import for_browser

# Codes that XML forbids, or that would make the text around them read backwards.
_UNSHOWABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_PAGE_BREAK = re.compile("[\x0b\x0c]")
_WEB_URL = re.compile(r"https?://[^\s/\\]\S*", re.IGNORECASE | re.ASCII)

_LABELS = {
    "file": "Licence file",
    "url": "Licence URL",
    "license_db": "Licence database",
    "none": "No signal",
    "unrecognised_url": "Unrecognised URL",
    "free_not_osi": "Free, not OSI-approved",
    "non_commercial": "Non-commercial",
    "spdx_list": "SPDX list",
    "spdx_fresh": "SPDX fresh",
    "package_file": "Undeclared file",
    "nuget": "NuGet",
    "npm": "npm",
    "pypi": "PyPI",
    **{
        f"{key}_{gate}": f"{name} {gate}"
        for key, name in (("npm", "npm"), ("pypi", "PyPI"))
        for gate in ("feed", "tracked")
    },
}


def _as_text(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return _UNSHOWABLE.sub("\ufffd", _PAGE_BREAK.sub("\n", value))
    return "" if value is None else value


def _label(key: str) -> str:
    return _LABELS.get(key) or key.replace("_", " ").capitalize()


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "0%"


def address(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if given else path


def package_address(name: str, version: str | None = None, **query: object) -> str:
    """`name` is a `Wanted.reference`."""
    return address(f"/packages/{quote(name, safe='')}", version=version, **query)


_templates = Environment(
    loader=PackageLoader("licensestream.web"),
    autoescape=True,
    finalize=_as_text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    "label": _label,
    "for_browser": for_browser,
    "number": "{:,}".format,
    "share": _share,
    "duration": duration,
    "ago": lambda moment: f"{duration(max(0, (datetime.now(UTC) - moment).total_seconds()))} ago",
    "utc": lambda moment: moment.astimezone(UTC),
}
_templates.tests["web_url"] = lambda text: bool(_WEB_URL.fullmatch(text))
_templates.globals |= {
    "address": address,
    "package_address": package_address,
    "parse_purl": parse_purl,
    "ECOSYSTEMS": EVERY,
    "FLAGS": FLAGS,
    "NOT_INDEXED": NOT_INDEXED,
}


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)


def page(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    index = request.app.state.index
    frame = {"can_fetch": index.demand is not None, "sample": sample_command(index.backend.config)}
    return HTMLResponse(render(template, path=request.scope["path"], **frame, **values), status)
