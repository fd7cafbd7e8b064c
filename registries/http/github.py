"""The user's GitHub token, and the only requests that may carry it."""

import os
import re

import httpx
import structlog

from licensestream.registries.http.settings import FetchSettings

_RAW_FILES = b"raw.githubusercontent.com"  # GitHub's pages take no token.
# A stranger chooses the link, and the token may open private repositories.
_LICENCE_NAME = re.compile(r"licen[cs]e|copying|copyright|eula", re.IGNORECASE)
_WELL_FORMED = re.compile(r"[!-~]+")

log = structlog.get_logger()


class GitHubToken:
    def __init__(self, settings: FetchSettings) -> None:
        given = settings.github_token.get_secret_value() if settings.github_token else os.getenv("GITHUB_TOKEN", "")
        self._token = given.strip() if settings.follow_urls else ""
        if self._token and not _WELL_FORMED.fullmatch(self._token):
            self.give_up("it holds a character that no token has")

    def headers_for(self, url: httpx.URL) -> dict[str, str]:
        """Ask for each request, so that no redirect takes the token elsewhere."""
        at_github = url.scheme == "https" and url.netloc == _RAW_FILES
        if self._token and at_github and _LICENCE_NAME.search(url.path.rpartition("/")[2]):
            return {"Authorization": f"Bearer {self._token}"}
        return {}

    def give_up(self, cause: str) -> None:
        if self._token:
            self._token = ""
            log.warning("Going on without the GitHub token", cause=cause)
