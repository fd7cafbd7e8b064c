"""What a watch on manifests follows over HTTP."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import ConfigDict, Field

from licensestream.schema.changes import Change
from licensestream.schema.identity.ecosystems import MAX_PURL_LENGTH
from licensestream.schema.identity.purls import parse_purl
from licensestream.schema.record import Model
from licensestream.web import api
from licensestream.web.index import TheIndex

_FOLLOWED = "SELECT record FROM relicensings WHERE package = ANY(%s) AND (live OR withdrawn) ORDER BY found_at, id"

router = APIRouter(responses=api.router.responses)


class Following(Model):
    model_config = ConfigDict(extra="forbid", defer_build=False)

    packages: list[Annotated[str, Field(max_length=MAX_PURL_LENGTH)]] = Field(
        max_length=1000, description="Purls. Their versions do not count.", examples=[["pkg:nuget/Moq"]]
    )


class Followed(Model):
    changes: list[Change] = Field(description="Oldest first.")


@router.post("/api/v1/changes/follow")
def follow(index: TheIndex, following: Following) -> Followed:
    """The last revision of each live or withdrawn relicensing of these packages. It fetches nothing.

    To resume, keep the `revision` that you dealt with for each `id`: only a higher one is news.
    """
    packages = [parse_purl(purl).key.stored for purl in following.packages]
    with index.connection() as db:
        return Followed(changes=[Change.model_validate(record) for (record,) in db.execute(_FOLLOWED, [packages])])
