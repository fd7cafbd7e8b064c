"""The Check page: a manifest goes in, and the report of `licensestream check` comes out."""

from pathlib import PureWindowsPath
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response, UploadFile

from licensestream.gate.checking import check_upload
from licensestream.gate.formats.render import render
from licensestream.queries.answers.wire import WAIT_SECONDS_A_REQUEST
from licensestream.schema.errors import Refused, Unavailable
from licensestream.web.guard import MAX_BODY_BYTES
from licensestream.web.index import TheIndex
from licensestream.web.rendering import page

_SHOWN_ROWS = 2000
_DOWNLOADS = {"csv": "csv", "markdown": "md", "json": "json", "sarif": "sarif", "cyclonedx": "cdx.json"}

router = APIRouter()


def _page(request: Request, status: int = 200, **values: object) -> Response:
    defaults = {"report": None, "problem": None, "megabytes": MAX_BODY_BYTES >> 20, "shown": _SHOWN_ROWS}
    return page(request, "check.html", status, **defaults | values)


@router.get("/check")
def form(request: Request) -> Response:
    return _page(request)


@router.post("/check")
def check(
    request: Request,
    index: TheIndex,
    manifest: UploadFile | None = None,
    policy: UploadFile | None = None,
    output: Annotated[Literal["page", "csv", "markdown", "json", "sarif", "cyclonedx"], Form()] = "page",
) -> Response:
    if manifest is None or not manifest.filename:
        return _page(request, 422, problem="No file was sent. Choose a lock file, a project file or an SBOM.")
    name = PureWindowsPath(manifest.filename).name
    rules = policy.file.read() if policy and policy.filename else None
    try:
        report = check_upload(index.answers(), name, manifest.file.read(), rules, WAIT_SECONDS_A_REQUEST)
        if (waiting := report.unanswered) and index.demand:
            raise Unavailable(f"There is no answer for {waiting[0].purl}. {waiting[0].reasoning} Try again.")
        if output == "page":
            return _page(request, report=report, name=name, waiting=len(waiting), own_policy=rules is not None)
        saved_as = {"Content-Disposition": f'attachment; filename="licences.{_DOWNLOADS[output]}"'}
        return Response(render(report, output), media_type="application/octet-stream", headers=saved_as)
    except (Refused, Unavailable) as error:
        return _page(request, 422 if isinstance(error, Refused) else 503, problem=str(error))
