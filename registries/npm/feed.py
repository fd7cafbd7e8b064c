"""Polls npm's replication feed, which names each package once, at its latest change."""

from typing import Any

from pydantic import ValidationError

from licensestream.registries.http.client import Denied, Gone, TooLarge
from licensestream.registries.http.confined import Own
from licensestream.registries.npm.registry import counter_of
from licensestream.registries.releases.asking import MAX_RECORD_BYTES, Asker
from licensestream.registries.releases.protocol import Changed, ChangeFeed
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.record import M, Model, explain, parse

PAGE_SIZE = 1000

_HEADERS = {"Accept": "application/json", "npm-replication-opt-in": "true"}


class _Head(Model):
    update_seq: int


class _Result(Model):
    seq: int
    id: str
    changes: tuple[dict[str, Any], ...] = ()


class _Page(Model):
    """Its `last_seq` is not read: an empty page may say 0."""

    results: tuple[_Result, ...]


class NpmFeed(ChangeFeed):
    def __init__(self, base: str, asker: Asker) -> None:
        self._base, self._asker = base, asker

    async def head(self) -> int:
        return (await self._read("", _Head)).update_seq

    async def after(self, position: int) -> list[Changed]:
        page = await self._read(f"registry/_changes?since={position}&limit={PAGE_SIZE}", _Page)
        return [
            Changed(one.id, one.seq, counter_of(one.changes[0].get("rev")) if one.changes else None)
            for one in sorted(page.results, key=lambda one: one.seq)
            if one.seq > position
        ]

    async def _read(self, path: str, model: type[M]) -> M:
        try:
            response = await self._asker.http.get(Own(self._base + path), limit=MAX_RECORD_BYTES, headers=_HEADERS)
            return parse(model, response.content)
        except (Gone, ValidationError) as error:
            if isinstance(error, ValidationError) and error.errors()[0]["type"] == "json_invalid":
                raise self._asker.failure("its changes", error) from None
            cause = explain(error) if isinstance(error, ValueError) else error
            raise Refused(
                f"{self._asker.title} is no replication feed ({cause}). Correct LICENSESTREAM_NPM_FEED."
            ) from None
        except (Denied, TooLarge, Unavailable) as error:
            raise self._asker.failure("its changes", error) from None
