"""A package's page: its versions, and what one version's verdict rests on."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from licensestream.gate.answers import NOT_INDEXED
from licensestream.portfolio import queries
from licensestream.portfolio.questions import Question
from licensestream.queries import browse
from licensestream.queries.extent import extents
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.identity.nuget import nuget_purl
from licensestream.schema.identity.purls import Wanted, parse_purl
from licensestream.schema.verdicts import Verdict
from licensestream.web.browser.clause import highlighted
from licensestream.web.browser.timeline import eras
from licensestream.web.index import TheIndex
from licensestream.web.rendering import package_address, page

_SHOWN_CHARACTERS = 200_000
_SHOWN_USES = 50

router = APIRouter()


def _marked(text: str, verdict: Verdict) -> tuple[str, str, str]:
    """Only a clause that the reasoning quotes is marked. A long text is cut, but never before it."""
    quote = verdict.evidence.quote if verdict.evidence else None
    before, clause, after = highlighted(text, quote if quote and quote in verdict.reasoning else None)
    return (before, clause, after[:_SHOWN_CHARACTERS]) if clause else (before[:_SHOWN_CHARACTERS], "", "")


def _wanted(name: str, version: str) -> Wanted:
    """`name` is a NuGet name, or a purl."""
    if name[:4].lower() != "pkg:":
        return parse_purl(nuget_purl(name, version.strip()))
    wanted = parse_purl(name)
    if not wanted.ecosystem.indexed:
        raise Refused(f"Packages of {wanted.ecosystem.name} have no page. Search for the purl.")
    return parse_purl(wanted._replace(version=version.strip() or wanted.version).purl)


@router.get("/packages/{name:path}")
def package(request: Request, index: TheIndex, name: str, version: str = "", every: bool = False) -> Response:
    wanted = _wanted(name, version)
    answers = index.answers(offline=True)
    verdict = answers.verdicts([wanted.purl])[0]
    with index.connection() as db:
        releases = browse.releases(db, wanted.key)
        users = queries.users(db, Question(wanted._replace(version=None)), _SHOWN_USES)
        extent = extents(db, [wanted.key])[wanted.key]
    order = verdict.version and verdict.wanted.order
    chosen = next((one for one in releases if one.verdict.wanted.order == order), None)
    text, trouble = None, None
    if verdict.evidence and verdict.evidence.sha256:
        try:
            text = index.text(verdict.purl, verdict.evidence.sha256)
        except Unavailable as error:
            trouble = str(error)
    marked = _marked(text, verdict) if text else None
    return page(
        request,
        "package.html",
        200 if releases or verdict.unknown_reason != "not_found" else 404,
        name=releases[-1].verdict.name if releases and not chosen else verdict.name,
        verdict=verdict,
        ecosystem=wanted.ecosystem,
        chosen=chosen,
        releases=releases,
        eras=eras(releases, extent),
        extent=extent,
        is_default=not wanted.version,
        every=every,
        users=users,
        text=marked,
        cut=bool(marked and len(marked[2] or marked[0]) == _SHOWN_CHARACTERS),
        trouble=trouble,
    )


@router.post("/packages/{name:path}")
def fetch(index: TheIndex, name: str, version: str = "") -> Response:
    """Asks the registry for the version, or for all versions. Opening a page never does, so a crawler costs nothing."""
    wanted = _wanted(name, version)
    if index.demand is None:
        raise Refused(f"This server does not ask {wanted.ecosystem.registry}. Whoever runs it can allow that.")
    if wanted.version:
        verdict = index.answers().verdicts([wanted.purl])[0]
        if NOT_INDEXED in verdict.flags:
            raise Unavailable(f"{verdict.reasoning} Try again.")
    elif unanswered := index.demand.fetch([wanted], every=True):
        raise Unavailable(f"Could not index {wanted.name} yet: {unanswered[wanted].why}. Try again.")
    return RedirectResponse(package_address(wanted.reference, wanted.version), 303)
