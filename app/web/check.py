"""The Check page: manifests go in, and the report of `licensestream check`, an SBOM or the notices come out."""

from dataclasses import replace
from typing import Annotated, get_args

from fastapi import APIRouter, File, Form, Request, Response, UploadFile

from licensestream.schema.errors import Refused
from licensestream.web.browser.draft import Draft, unpack
from licensestream.web.guard import MAX_BODY_BYTES
from licensestream.web.index import TheIndex
from licensestream.web.rendering import page
from licensestream.web.uploads import NoticesFormat, ReportFormat, Upload, contents

_SHOWN_ROWS = 2000
_NOTICES: dict[str, NoticesFormat] = {f"notices-{one}": one for one in get_args(NoticesFormat)}
_REPORTS: dict[str, ReportFormat] = {one: one for one in get_args(ReportFormat)}

_Text = Annotated[str, Form()]
_Texts = Annotated[list[str] | None, Form()]

router = APIRouter()


def form_page(request: Request, draft: Draft, status: int = 200, **values: object) -> Response:
    defaults = {"report": None, "problem": None, "max_bytes": MAX_BODY_BYTES, "shown": _SHOWN_ROWS}
    return page(request, "check.html", status, draft=draft, **defaults | values)


@router.get("/check")
def form(request: Request) -> Response:
    return form_page(request, Draft())


@router.post("/check")
def check(
    request: Request,
    index: TheIndex,
    manifest: Annotated[list[UploadFile] | None, File()] = None,
    policy: UploadFile | None = None,
    policy_text: _Text = "",
    private: _Text = "",
    output: _Text = "page",
    download: _Text = "",
    carried_manifests: _Texts = None,
    carried_policy: _Texts = None,
    keep: _Texts = None,
) -> Response:
    """Whatever goes wrong, the error's page shows the form again as `request.state.draft` has it."""
    ticked = set(keep or ())
    draft = request.state.draft = Draft(policy_text=policy_text, private=private, output=output)
    policies = contents([policy] if policy else []) or unpack(carried_policy or () if "policy" in ticked else ())
    draft = request.state.draft = replace(draft, policy_file=next(iter(policies), None))
    manifests = contents(manifest or ()) or [
        file for number, file in enumerate(unpack(carried_manifests or ())) if str(number) in ticked
    ]
    draft = request.state.draft = replace(draft, manifests=manifests)

    upload, wanted = Upload(index, manifests, draft.policy()), download or output
    if wanted in _NOTICES:
        return upload.notices_file(_NOTICES[wanted])
    if wanted in _REPORTS:
        return upload.report_file(_REPORTS[wanted])
    if wanted != "page":
        raise Refused("There is no such kind of report. Choose one from the list.")
    return form_page(request, draft, report=upload.report(), own_policy=upload.policy.sha256)
