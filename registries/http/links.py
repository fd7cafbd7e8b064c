"""Follows the licence URLs that strangers put in their packages."""

import asyncio
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import aiohttp
import httpx
from cachetools import LRUCache

from licensestream.licensing.texts.documents.readable import plain_text
from licensestream.licensing.texts.documents.unreadable import Unreadable
from licensestream.licensing.urls.code_hosts import MAX_URL_LENGTH, page_url, raw_url
from licensestream.registries.http.addresses import Guard, NotPublic
from licensestream.registries.http.client import PRODUCT, Busy, Gone, Pace, checked
from licensestream.registries.http.github import GitHubToken
from licensestream.registries.http.missing_documents import Fetched, Postponed, delayed, missed, postponed
from licensestream.registries.http.rests import Rest, Rests
from licensestream.registries.http.settings import FetchSettings
from licensestream.registries.http.transport import Lasting, TooLarge, Transport
from licensestream.schema.leaves import Document
from licensestream.schema.timestamps import now

MAX_LINK_BYTES = 2 * 2**20
MAX_REDIRECTS = 5

_HEADERS = {"User-Agent": PRODUCT, "Accept": "text/plain, text/html;q=0.9, */*;q=0.5", "Accept-Encoding": "gzip"}
_HOST = re.compile(rb"(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-fA-F.]*:[0-9a-fA-F.:]+")
_IN_STRIDE_SECONDS = 0.3
_AT_ONCE = 32
_AT_ONCE_FOR_A_HOST = 4
_CACHE_BYTES = 24 * 2**20
_KEEP_SECONDS = 86_400
_KEEP_FAULT_SECONDS = 5
_HOST_REST_SECONDS = 60
_TRIES = 3
_LONGEST_BUSY_WAIT_SECONDS = 5


class _Answer(NamedTuple):
    fetched: Fetched
    asked_at: str
    expires: float

    @property
    def size(self) -> int:
        body = self.fetched.text or self.fetched.base64 or "" if isinstance(self.fetched, Document) else ""
        return 1000 + 2 * len(self.fetched.location) + body.__sizeof__()


@dataclass
class _Host:
    pace: Pace
    slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_AT_ONCE_FOR_A_HOST))
    waiting: int = 0
    slow: bool = False


class _Unreachable(Exception):
    """The host is down, failing or throttles us. It may answer later."""

    def __init__(self, rest: Rest, *, asked: bool) -> None:
        super().__init__(rest.fault)
        self.rest, self.asked = rest, asked


class LinkFollower:
    """Shares one request among all who want a URL, and remembers the answer."""

    def __init__(self, settings: FetchSettings, rests: Rests | None = None) -> None:
        self._settings, self._rests = settings, rests or Rests()
        self._token = GitHubToken(settings)
        self._guard = Guard(settings.link_allowed_networks)
        timeout = aiohttp.ClientTimeout(total=settings.link_timeout_seconds)
        self._direct = Transport(timeout, settings, self._guard)
        self._proxied = Transport(timeout, settings)  # The operator's proxy is on a private address.
        self._answers: LRUCache[str, _Answer] = LRUCache(_CACHE_BYTES, lambda answer: answer.size)
        self._hosts: LRUCache[str, _Host] = LRUCache(10_000)
        self._loading: dict[str, tuple[asyncio.Task[Fetched], float]] = {}

    async def close(self) -> None:
        tasks = [task for task, _ in self._loading.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._direct.aclose()
        await self._proxied.aclose()
        await self._guard.close()

    async def follow(self, url: str, commit: str, *, patient: bool) -> Fetched:
        """The text behind `url`, as read no earlier than `commit`, since a release can change it.

        Without `patient` it waits a moment at most, and not at all for a host that is slow or has a queue.
        """
        if not self._settings.follow_urls:
            return missed("url", url, "not_followed", "following licence URLs is turned off")
        target = raw_url(url)
        try:
            host = self._host(_checked_url(target))
        except Gone as error:
            return missed("url", url, "not_followed", error)
        answer = self._answers.get(target)
        if answer and answer.expires > time.monotonic() and answer.asked_at >= min(commit, now()):
            unasked = {"asked": False} if isinstance(answer.fetched, Postponed) else {}
            return answer.fetched.model_copy(update={"location": url, **unasked})
        if target not in self._loading:
            if not patient and (host.waiting >= _AT_ONCE_FOR_A_HOST or len(self._loading) >= _AT_ONCE):
                return delayed("url", url, "the link waits for its turn")
            grace = 0 if host.slow or host.waiting else _IN_STRIDE_SECONDS
            host.waiting += 1
            self._loading[target] = asyncio.create_task(self._load(target, host)), time.monotonic() + grace
        task, deadline = self._loading[target]
        if patient or deadline > time.monotonic():
            await asyncio.wait([task], timeout=None if patient else deadline - time.monotonic())
        if not task.done():
            return delayed("url", url, "the link is still loading")
        return task.result().model_copy(update={"location": url})

    async def _load(self, target: str, host: _Host) -> Fetched:
        asked_at, began = now(), time.monotonic()
        try:
            fetched = await self._outcome(target, asked_at)
        finally:
            host.waiting -= 1
            host.slow = time.monotonic() - began > _IN_STRIDE_SECONDS
            del self._loading[target]
        expires = fetched.rest.until if isinstance(fetched, Postponed) else time.monotonic() + _KEEP_SECONDS
        self._answers[target] = _Answer(fetched, asked_at, expires)
        return fetched

    async def _outcome(self, target: str, asked_at: str) -> Fetched:
        try:
            response = await self._through_redirects(target)
        except _Unreachable as error:
            rest, resting = error.rest, error.rest.left > 0
            kept = rest if resting else rest._replace(until=time.monotonic() + _KEEP_FAULT_SECONDS)
            return postponed(target, kept, throttled=resting and not rest.down, asked=error.asked)
        except NotPublic as error:
            return missed("url", target, "not_followed", error)
        except TooLarge as error:
            return missed("url", target, "over_limit", f"the page is {error}")
        except (Gone, ValueError) as error:  # The resolver raises ValueError for a name that no host can have.
            return missed("url", target, "failed", error)
        document = Document.of("url", target, response.content, str(response.url), asked_at)
        if "html" in response.headers.get("content-type", "").lower():
            return await asyncio.to_thread(_reduced, document)
        return document

    async def _through_redirects(self, target: str) -> httpx.Response:
        url = _checked_url(target)
        for _ in range(MAX_REDIRECTS + 1):
            try:
                response = await self._get_with_token(url)
            except Gone as error:
                if error.status != 404 or (moved := await self._moved(url)) is None:
                    raise
                url = moved
                continue
            if not response.has_redirect_location:
                return response
            url = _redirected(response, url)
        raise Gone(f"more than the limit of {MAX_REDIRECTS} redirects")

    async def _moved(self, raw: httpx.URL) -> httpx.URL | None:
        """Where a repository's file is now, if its page leads to another file, and not to a login or a folder."""
        if page := page_url(str(raw)):
            with suppress(Gone, TooLarge):
                response = await self._get(url := _checked_url(page), {})
                moved = _redirected(response, url) if response.has_redirect_location else raw
                if moved != raw and page_url(str(moved)):
                    return moved
        return None

    async def _get_with_token(self, url: httpx.URL) -> httpx.Response:
        token = self._token.headers_for(url)
        try:
            return await self._get(url, token)
        except Gone:
            if not token:
                raise
        response = await self._get(url, {})  # To a token that has expired, GitHub denies even public files.
        self._token.give_up("GitHub refused it a file that is public")
        return response

    async def _get(self, url: httpx.URL, headers: Mapping[str, str]) -> httpx.Response:
        name, host, tries = url.netloc.decode(), self._host(url), 0
        async with host.slots:
            while True:
                while (rest := self._rests.of(name)).left > 0:
                    if rest.left > _LONGEST_BUSY_WAIT_SECONDS:
                        raise _Unreachable(rest, asked=tries > 0)
                    await asyncio.sleep(rest.left)
                await host.pace.turn()
                try:
                    response = await self._send(url, headers)
                    return response if response.has_redirect_location else checked(response)
                except Busy as error:
                    if error.status in (401, 403) and not error.seconds:
                        raise Gone(str(error)) from None  # From a stranger, this means a private page.
                    rest, tries = Rest(fault=str(error)), tries + 1
                    if error.seconds or error.status == 429:
                        rest = self._rests.begin(name, error.seconds or _HOST_REST_SECONDS, str(error), down=False)
                    if tries == _TRIES:
                        raise _Unreachable(rest, asked=True) from None
                except (httpx.TransportError, TimeoutError) as error:
                    if isinstance(refusal := getattr(error.__cause__, "os_error", None), NotPublic):
                        raise refusal from None
                    fault, tries = str(error) or "no answer in time", tries + 1
                    silent = isinstance(error.__cause__ or error, TimeoutError)
                    if silent or isinstance(error, Lasting) or tries == _TRIES:
                        rest = self._rests.begin(name, _HOST_REST_SECONDS, fault, down=True)
                        raise _Unreachable(rest, asked=True) from None

    async def _send(self, url: httpx.URL, headers: Mapping[str, str]) -> httpx.Response:
        request = httpx.Request("GET", url, headers={**_HEADERS, **headers}, extensions={"limit": MAX_LINK_BYTES})
        transport = self._direct
        if transport.proxy_for(url.scheme, url.netloc.decode()):
            await asyncio.wait_for(self._guard.check_name(url.raw_host.decode()), self._settings.link_timeout_seconds)
            transport = self._proxied
        return await transport.send(request)

    def _host(self, url: httpx.URL) -> _Host:
        name = url.netloc.decode()
        if name not in self._hosts:
            self._hosts[name] = _Host(Pace(self._settings.link_requests_per_second))
        return self._hosts[name]


def _reduced(page: Document) -> Document:
    """A page's text is a fraction of its markup, and its hash does not change with each visit."""
    try:
        text = plain_text(page)
    except Unreadable:
        return page  # The verdict will say why.
    if not text or "</" in text or "<!" in text:  # It would be taken for markup when it is read again.
        return page
    return Document.of("url", page.location, text.encode(errors="replace"), page.final_url, page.fetched_at)


def _redirected(response: httpx.Response, url: httpx.URL) -> httpx.URL:
    return _checked_url(raw_url(str(_checked_url(response.headers["location"], url))))


def _checked_url(text: str, base: httpx.URL | None = None) -> httpx.URL:
    """Without any password in it. Raises `Gone` for what is no web address."""
    if len(text) > MAX_URL_LENGTH:
        raise Gone(f"the address is longer than the limit of {MAX_URL_LENGTH:,} characters")
    try:
        url = base.join(text) if base else httpx.URL(text)
        if url.scheme in ("http", "https") and _HOST.fullmatch(url.raw_host) and (url.port or 0) < 2**16:
            return url.copy_with(userinfo=b"")
    except (httpx.InvalidURL, ValueError):
        pass
    raise Gone("not an http or https address")
