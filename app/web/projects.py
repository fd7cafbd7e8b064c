"""The recorded projects, in the API and on pages."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

from licensestream.portfolio import queries
from licensestream.portfolio.records import AlertsPage, Asked, Detail, Recording, Standings, Usages
from licensestream.queries.answers.wire import Problem
from licensestream.schema.errors import Refused
from licensestream.web.index import Index, TheIndex
from licensestream.web.rendering import page

_ROWS = 500
_ABSENT: dict[int | str, dict[str, Any]] = {404: {"model": Problem, "description": "There is no such project."}}

api = APIRouter(responses={"4XX": {"model": Problem, "description": "The request is wrong, or lacks its token."}})
router = APIRouter()


def _absent() -> HTTPException:
    return HTTPException(404, "No project has that name.")


def _detail(index: Index, name: str) -> Detail:
    if (found := index.portfolio().detail(name)) is None:
        raise _absent()
    return found


@api.get("/api/v1/projects")
def projects(index: TheIndex, owner: str | None = None, failing: bool = False) -> Standings:
    """Each recorded project, with its outcome as of now."""
    return Standings(projects=[one for one in index.portfolio().standings() if one.fits(owner, failing)])


@api.get("/api/v1/projects/{name:path}", responses=_ABSENT)
def project(index: TheIndex, name: str) -> Detail:
    """One project, with what does not simply pass."""
    return _detail(index, name)


@api.put("/api/v1/projects/{name:path}")
def record(index: TheIndex, name: str, contents: Recording) -> Detail:
    """Stores a project in place of any of that name, as `check --record` does. It needs the write token."""
    return index.portfolio().record(name, contents)


@api.delete("/api/v1/projects/{name:path}", status_code=204, responses=_ABSENT)
def remove(index: TheIndex, name: str) -> None:
    """It needs the write token."""
    if not index.portfolio().remove(name):
        raise _absent()


@api.get("/api/v1/who-uses")
def who_uses(index: TheIndex, asked: Annotated[Asked, Query()]) -> Usages:
    """The uses of a package, a licence, a flag or a class in the recorded projects."""
    return index.portfolio().users(asked)


@api.get("/api/v1/alerts")
def alerts(
    index: TheIndex,
    after: Annotated[int, Query(ge=-1, lt=2**62, description="The last `position` that was dealt with.")] = -1,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> AlertsPage:
    """The alerts on recorded projects, which `watch --projects --server` posts."""
    with index.connection() as db:
        return queries.alerts_after(db, after, limit)


@router.get("/projects")
def projects_page(request: Request, index: TheIndex, owner: str = "", failing: bool = False, q: str = "") -> Response:
    every = index.portfolio().standings()
    found = [one for one in every if one.fits(owner, failing) and q.strip().lower() in one.project.lower()]
    found.sort(key=lambda one: bool(one.passed))
    owners = sorted({one.owner for one in every if one.owner})
    chosen = {"owner": owner, "failing": failing, "name": q}
    return page(request, "projects.html", every=every, found=found, owners=owners, chosen=chosen, shown=_ROWS)


@router.get("/projects/{name:path}")
def project_page(request: Request, index: TheIndex, name: str) -> Response:
    return page(request, "project.html", project=_detail(index, name))


async def _asked(purl: str = "", versions: str = "", license: str = "", flag: str = "", cursor: str = "") -> Asked:
    """A form sends its empty fields too."""
    given = {"purl": purl, "versions": versions, "license": license, "flag": flag, "cursor": cursor}
    return Asked.model_validate(
        {key: value.strip() for key, value in given.items() if value.strip()} | {"limit": _ROWS}
    )


@router.get("/who-uses")
def who_uses_page(request: Request, index: TheIndex, asked: Annotated[Asked, Depends(_asked)]) -> Response:
    found, problem = None, None
    fields = asked.model_dump(include={"purl", "versions", "license", "flag"})
    try:
        found = index.portfolio().users(asked) if any(fields.values()) else None
    except Refused as error:
        problem = str(error)
    return page(request, "who-uses.html", 422 if problem else 200, asked=fields, found=found, problem=problem)
