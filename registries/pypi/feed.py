"""Polls PyPI's journal over XML-RPC or, where an index has none, the serials in its list of projects."""

import re
import time
import xmlrpc.client
from collections import deque
from contextlib import suppress
from typing import Any
from xml.parsers.expat import ExpatError

from defusedxml.xmlrpc import DefusedExpatParser
from pydantic import RootModel

from licensestream.registries.http.client import Busy, Denied, Gone, Pace, TooLarge
from licensestream.registries.http.confined import Own, below, throttled
from licensestream.registries.polling import Polled, is_digest
from licensestream.registries.pypi.pages import ACCEPT, Meta
from licensestream.registries.pypi.registry import root_of
from licensestream.registries.releases.asking import MAX_LISTING_BYTES, Asker
from licensestream.registries.releases.protocol import Changed, ChangeFeed, Unchanged, Unusable
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.identity.ecosystems import PYPI
from licensestream.schema.record import M, Model, parse
from licensestream.schema.timestamps import from_ticks

CALLS_A_SECOND = 4
QUICK_CALLS = 30
SLOW_SECONDS = 4
"""Between the calls that follow a minute's quick ones. That makes 45 at most, and no wait looks like an outage."""

_PAGE_SIZE = 50_000
_RESET = re.compile(r"([0-9]{1,6}) seconds")
_NO_SUCH_METHOD = -32601
# After another action, such as a change of roles, a cached page may keep its serial.
_CHANGES_THE_PAGE = re.compile(r"(?:new|yank|unyank|remove) release|remove file \S+|add \S+ file \S+")

_Journal = RootModel[list[tuple[str, Any, Any, str, int]]]


class _Project(Meta):
    name: str


class _Projects(Model):
    meta: Meta
    projects: tuple[_Project, ...]


class _NoJournal(Exception):
    pass


class PyPIFeed(Polled, ChangeFeed):
    def __init__(self, base: str, asker: Asker) -> None:
        self._base, self._asker = base, asker
        self._pace, self._calls = Pace(CALLS_A_SECOND), deque[float](maxlen=QUICK_CALLS)
        self._has_journal: bool | None = None
        self._validator: str | None = None
        self._changes: list[Changed] = []
        self._size = 0

    async def head(self) -> int:
        with suppress(_NoJournal):
            return (await self._call(RootModel[int], "changelog_last_serial")).root
        return max((one.position for one in await self._from_projects()), default=0)

    async def after(self, position: int) -> list[Changed]:
        try:
            changes = [
                Changed(
                    PYPI.fold(name), serial, serial if _CHANGES_THE_PAGE.fullmatch(action) else None, _time(seconds)
                )
                for name, _, seconds, action, serial in (
                    await self._call(_Journal, "changelog_since_serial", position)
                ).root
            ]
        except _NoJournal:
            changes = await self._from_projects()
        return sorted((one for one in changes if one.position > position), key=lambda one: one.position)[:_PAGE_SIZE]

    async def _call(self, model: type[M], method: str, *arguments: int) -> M:
        if self._has_journal is False:
            raise _NoJournal
        if len(self._calls) == QUICK_CALLS:
            await self._asker.http.wait(min(self._calls[0] + 60, self._calls[-1] + SLOW_SECONDS) - time.monotonic())
        await self._pace.turn()
        self._calls.append(time.monotonic())
        url, body = below(root_of(self._base), "pypi"), xmlrpc.client.dumps(arguments, method).encode()
        try:
            answer = model.model_validate(await self._asker.http.call(url, body, _value, limit=MAX_LISTING_BYTES))
        except (Gone, Denied, ValueError) as error:
            if self._has_journal:
                raise self._asker.failure("its journal", error) from None
            self._has_journal = False
            raise _NoJournal from None
        except (TooLarge, Unavailable) as error:
            if isinstance(error, Busy) and error.status == 501 and not self._has_journal:  # It takes no POST.
                self._has_journal = False
                raise _NoJournal from None
            raise self._asker.failure("its journal", error) from None
        self._has_journal = True
        return answer

    async def _from_projects(self) -> list[Changed]:
        """Each project's latest change. One that is deleted just leaves the list."""
        if self.polling and self.polling.seconds_left:
            return self._changes
        try:
            answer = await self._asker.listing(Own(self._base), "its list of projects", ACCEPT, self._validator)
            listed = parse(_Projects, answer[0].content if answer else b"")
            if answer is None or listed.meta.serial is None:
                raise ValueError("no serial")
        except Unchanged:
            if self.polling and is_digest(self._validator):
                self.polling.downloaded(self._size, news=False)
            elif self.polling:
                self.polling.not_modified()
            return self._changes
        except (ValueError, Unusable) as error:
            if self._validator:
                raise self._asker.failure("its list of projects", error) from None
            self._has_journal = None
            raise Refused(
                f"{self._asker.title} has neither a journal nor serials, as most proxies have not. "
                "Follow PyPI itself, or rely on tracking."
            ) from None
        changes = [Changed(PYPI.fold(one.name), one.serial, one.serial) for one in listed.projects if one.serial]
        self._validator, self._size = answer[1], len(answer[0].content)
        if self.polling:
            self.polling.downloaded(self._size, news=changes != self._changes)
        self._changes = changes
        return self._changes


def _time(seconds: object) -> str | None:
    """The end of that second."""
    return from_ticks((seconds + 1) * 10**7 - 1) if isinstance(seconds, int) and 0 < seconds < 2**36 else None


def _value(content: bytes) -> object:
    """Raises `Unavailable` for a fault that passes, and ValueError for what is no answer to the call."""
    reader = xmlrpc.client.Unmarshaller()
    try:
        parser = DefusedExpatParser(reader)
        parser.feed(content)
        parser.close()
        return reader.close()[0]
    except xmlrpc.client.Fault as fault:
        text = str(fault.faultString)
        if text.startswith("HTTPTooManyRequests"):
            raise throttled(int(reset[1]) + 1 if (reset := _RESET.search(text)) else 60) from None
        if fault.faultCode == _NO_SUCH_METHOD or "deprecated" in text:
            raise ValueError("the method is not supported") from None
        raise Unavailable(f"fault {fault.faultCode!r:.20}: {text!r:.200}") from None
    except (ExpatError, xmlrpc.client.Error, LookupError, TypeError):
        raise ValueError("it is not XML-RPC") from None
