"""Puts the pages and the API together, and turns errors into sentences."""

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.metadata import version

import psycopg
import structlog
from cachetools import TTLCache
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles

from licensestream.schema.errors import Refused, Unavailable
from licensestream.services.backend import Backend
from licensestream.services.disk import told_by
from licensestream.web import api, check, feeds, package, pages, projects
from licensestream.web.guard import Guard
from licensestream.web.index import Index
from licensestream.web.load.admission import Admission
from licensestream.web.problems import problem_page
from licensestream.web.settings import WebSettings

_ERRORS = (
    HTTPException,
    RequestValidationError,
    Refused,
    Unavailable,
    psycopg.OperationalError,
    psycopg.errors.UndefinedTable,
)
_logged: TTLCache[str, bool] = TTLCache(100, ttl=10)
_unlogged: Counter[str] = Counter()


def _explain(error: Exception) -> tuple[int, str]:
    match error:
        case HTTPException(status_code=404, detail="Not Found"):
            return 404, "Nothing is at this address."
        case HTTPException():
            return error.status_code, error.detail
        case RequestValidationError():
            first = error.errors()[0]
            if first["type"] == "json_invalid":
                return 422, f"The body is not JSON: {first['ctx']['error']}, at character {first['loc'][1]}."
            if isinstance(first.get("input"), bytes):
                return 422, "The body must be JSON. Send it with `Content-Type: application/json`."
            return 422, f"{'.'.join(map(str, first['loc']))[:200]}: {first['msg']}."
        case Refused():
            return 422, str(error)
        case Unavailable():
            return 503, str(error)
        case psycopg.errors.UndefinedTable():
            return 503, "The database lacks licensestream's tables. Run `licensestream migrate`."
    return 503, "Postgres is not answering. This server keeps trying, and recovers when the database is back."


def _log(detail: str) -> None:
    """Once in a while for each cause, with how often it came up meanwhile."""
    cause = " ".join(detail.split()[:3])
    _unlogged[cause] += 1
    if cause not in _logged:
        _logged[cause] = True
        structlog.get_logger().warning("Answered 503", detail=detail, times=_unlogged.pop(cause))


async def _problem(request: Request, error: Exception) -> Response:
    status, detail = _explain(error)
    if status == 503:
        detail = str(request.app.state.index.backend.disk_full(error) or told_by(error) or detail)
        _log(detail)
    if request.scope["path"].startswith(("/api/", "/healthz", "/metrics")):
        response: Response = JSONResponse({"detail": detail.encode(errors="replace").decode()}, status)
    else:
        response = problem_page(request, status, detail)
    response.headers.update(
        {"Retry-After": getattr(error, "retry_after", "5")} if status == 503 else getattr(error, "headers", None) or {}
    )
    return response


def create_app(backend: Backend, settings: WebSettings) -> FastAPI:
    """It connects only once it runs, and runs whether or not Postgres answers."""
    index = Index(backend, settings.web_fetches_per_minute)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        with index.connections, closing(index):
            yield

    app = FastAPI(
        title="licensestream",
        summary="The licence of every NuGet, npm, PyPI and Maven package version, and why.",
        version=version("licensestream"),
        lifespan=lifespan,
        docs_url=None,  # Both viewers load scripts from other hosts.
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(_ERRORS, _problem),
    )
    app.state.index = index
    token = settings.token.get_secret_value() if settings.token else None
    # The guard checks the token. This only tells OpenAPI about it.
    for router in (api.router, feeds.router):
        app.include_router(router, dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [])
    app.include_router(api.probes)
    app.include_router(projects.api, dependencies=[Depends(HTTPBearer(auto_error=False))])
    for module in (pages, package, check, projects):
        app.include_router(module.router, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[("licensestream.web", "static")]))
    write_token = settings.write_token.get_secret_value() if settings.write_token else None
    app.add_middleware(Admission, refuse=_problem)
    app.add_middleware(
        Guard, token=token, write_token=write_token, loopback_only=not (token or settings.allow_anonymous)
    )
    return app
