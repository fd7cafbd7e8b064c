"""The Check page: manifests go in, and the report of `licensestream check`, an SBOM or the notices come out."""

from typing import Annotated, Literal, get_args

from fastapi import APIRouter, File, Form, Request, Response, UploadFile

from licensestream.schema.errors import Refused, Unavailable
from licensestream.web.guard import MAX_BODY_BYTES
from licensestream.web.index import TheIndex
from licensestream.web.rendering import page
from licensestream.web.uploads import NoticesFormat, ReportFormat, Upload

_SHOWN_ROWS = 2000
_NOTICES: dict[str, NoticesFormat] = {f"notices-{one}": one for one in get_args(NoticesFormat)}
_REPORTS: dict[str, ReportFormat] = {one: one for one in get_args(ReportFormat)}

_Output = ReportFormat | Literal["page", "notices-text", "notices-markdown", "notices-html", "notices-json"]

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
    manifest: Annotated[list[UploadFile] | None, File()] = None,
    policy: UploadFile | None = None,
    output: Annotated[_Output, Form()] = "page",
) -> Response:
    try:
        upload = Upload.of(index, manifest or (), policy)
        if output in _NOTICES:
            return upload.notices_file(_NOTICES[output])
        if output in _REPORTS:
            return upload.report_file(_REPORTS[output])
        report, name = upload.report(), ", ".join(name for name, _ in upload.files)
        return _page(request, report=report, name=name, waiting=len(report.unanswered), own_policy=upload.policy.sha256)
    except (Refused, Unavailable) as error:
        return _page(request, 422 if isinstance(error, Refused) else 503, problem=str(error))
