"""An error as a page, with a way onward."""

from fastapi import Request, Response

from licensestream.web.check import form_page
from licensestream.web.rendering import page

_TITLES = {404: "Not found", 413: "Too large", 503: "No answer for now"}
_SECTIONS = {"changes": "All relicensings", "projects": "All projects", "unknowns": "All unknowns"}


def problem_page(request: Request, status: int, detail: str) -> Response:
    if draft := getattr(request.state, "draft", None):
        return form_page(request, draft, status, problem=detail)
    path, is_get = request.scope["path"], request.method == "GET"
    section, _, rest = path[1:].partition("/")
    onward = [(f"/{section}", _SECTIONS[section])] if section in _SECTIONS else []
    if section == "packages" and not is_get:
        onward.append((f"?{request.url.query}", "Back to the package"))
    return page(
        request,
        "problem.html",
        status,
        title=_TITLES.get(status, "That did not work"),
        detail=detail,
        retry=status == 503 and is_get,
        resend=status == 503 and section == "packages" and not is_get,
        # A link to an empty form would invite a second try without the private names.
        unread_form=section == "check" and not is_get,
        onward=onward,
        sought=request.query_params.get("q") or (rest if section == "packages" else ""),
    )
