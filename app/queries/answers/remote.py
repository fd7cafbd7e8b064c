"""Answers from a licensestream server, for a machine with no database credentials."""

import logging
import ssl
import time
from collections.abc import Callable, Sequence
from typing import Self

from pydantic import SecretStr

from licensestream.gate.answers import NOT_INDEXED, InForce
from licensestream.queries.answers.client import PATIENCE_SECONDS, Client, tls_for
from licensestream.queries.answers.settings import ClientSettings
from licensestream.queries.answers.wire import (
    MAX_BATCH,
    MAX_NAMES,
    MAX_PAPERS,
    EvidenceOverrides,
    Histories,
    ManyPapers,
    Verdicts,
)
from licensestream.registries.papers.record import Papers
from licensestream.runtime.config import Config
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.identity.purls import parse_purl
from licensestream.schema.rules import Override
from licensestream.schema.verdicts import FETCH_PENDING, Verdict


class RemoteAnswers(Client):
    def __init__(
        self, server: str, offline: bool, token: SecretStr | None = None, tls: ssl.SSLContext | bool = True
    ) -> None:
        super().__init__(server, token, tls)
        self._offline = offline

    @classmethod
    def of(cls, config: Config) -> Self:
        client = config.get(ClientSettings)
        return cls(client.server or "", client.offline, client.token, tls_for(config))

    def verdicts(self, purls: Sequence[str], private: Sequence[str] = ()) -> list[Verdict]:
        asked = [parse_purl(purl).purl for purl in purls]
        found: dict[str, Verdict] = {}
        distinct = list(dict.fromkeys(asked))
        for start in range(0, len(distinct), MAX_BATCH):
            found |= self._batch(distinct[start : start + MAX_BATCH], private)
        return [found[purl] for purl in asked]

    def _batch(self, purls: list[str], private: Sequence[str]) -> dict[str, Verdict]:
        """Asks again for what is not indexed yet, while the server says that waiting will help."""
        found: dict[str, Verdict] = {}
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            body = {"purls": purls, "private": list(private), "offline": self._offline}
            response = self._ask("POST", "/verdicts", json=body)
            found |= zip(purls, self._read(Verdicts, response).verdicts, strict=True)
            purls = [purl for purl in purls if NOT_INDEXED in found[purl].flags]
            wait = response.retry_after
            if not purls or not wait.isdecimal() or time.monotonic() + int(wait) > deadline:
                return found
            time.sleep(int(wait))

    def completed(self, purls: Sequence[str], seconds: float, on_progress: Callable[[int], None]) -> list[Verdict]:
        found: dict[str, Verdict] = {}
        waiting, deadline = list(purls), time.monotonic() + seconds
        while waiting and (left := deadline - time.monotonic()) > 0:
            asked = waiting[:MAX_BATCH]
            try:
                response = self._ask("POST", "/verdicts", json={"purls": asked, "wait_seconds": left})
            except Refused as error:  # An older server does not know the field.
                logging.getLogger(__name__).warning("Could not wait for pending documents. %s", error)
                break
            found |= zip(asked, self._read(Verdicts, response).verdicts, strict=True)
            pause = response.retry_after
            again = [purl for purl in asked if FETCH_PENDING in found[purl].flags and pause.isdecimal()]
            waiting = again + waiting[MAX_BATCH:]
            on_progress(len(purls) - len(waiting))
            if again:
                time.sleep(max(0, min(int(pause), deadline - time.monotonic())))
        unasked = [purl for purl in purls if purl not in found]
        found |= zip(unasked, self.verdicts(unasked), strict=True)
        return [found[purl] for purl in purls]

    def histories(self, names: Sequence[str]) -> list[list[Verdict]]:
        found: list[list[Verdict]] = []
        for start in range(0, len(names), MAX_NAMES):
            body = {"names": list(names[start : start + MAX_NAMES]), "offline": self._offline}
            found += self._read(Histories, self._ask("POST", "/versions", json=body)).histories
        return found

    def evidence_overrides(self) -> list[Override]:
        response = self._ask("GET", "/evidence-overrides", optional=True)
        if response.is_success:
            return self._read(EvidenceOverrides, response).overrides
        message = "%s is of an earlier release, so its overrides of URLs and texts do not reach private packages."
        logging.getLogger(__name__).warning(message, self._server)
        return []

    def rules(self) -> InForce:
        response = self._ask("GET", "/rules", optional=True)
        return self._read(InForce, response) if response.is_success else InForce(revision=None, spdx_lists=("unknown",))

    def papers(self, purls: Sequence[str]) -> list[Papers]:
        found: dict[str, Papers] = {}
        waiting, deadline = list(purls), time.monotonic() + PATIENCE_SECONDS
        while asked := waiting[:MAX_PAPERS]:
            response = self._ask("POST", "/papers", json={"purls": asked, "offline": self._offline}, optional=True)
            if not response.is_success:
                return [Papers.lacking("The server is of an earlier release, which gives no files.")] * len(purls)
            found |= zip(asked, self._read(ManyPapers, response).papers, strict=True)
            pause = response.retry_after
            again = [purl for purl in asked if found[purl].can_pass and pause.isdecimal()]
            if len(again) < len(asked):
                deadline = time.monotonic() + PATIENCE_SECONDS
            if again and time.monotonic() + int(pause) > deadline:
                raise Unavailable(f"{self._server} is too busy to give the packages' files. Try again.")
            time.sleep(int(pause) if again else 0)
            waiting = again + waiting[MAX_PAPERS:]
        return [found[purl] for purl in purls]

    def leaf(self, purl: str) -> bytes | None:
        response = self._ask("GET", "/leaf", params={"purl": purl}, optional=True)
        return response.content if response.is_success else None

    def text(self, purl: str) -> str | None:
        response = self._ask("GET", "/text", params={"purl": purl}, optional=True)
        return response.text if response.is_success else None
