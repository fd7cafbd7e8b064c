"""Answers questions from the cache where it can. The HTTP clients are imported only when it cannot."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from licensestream.gate.direct.cache import Cache
from licensestream.gate.direct.questions import Answer, Asking, Failed, Question, Read, kind_of, unreadable
from licensestream.licensing.classifier import REVISION, Classifier
from licensestream.registries.nuget.folders import read_package
from licensestream.registries.releases.protocol import Fetched
from licensestream.registries.sources import Source
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.record import explain
from licensestream.schema.releases import Statement
from licensestream.schema.rules import Override
from licensestream.schema.verdicts import Verdict

if TYPE_CHECKING:
    from licensestream.gate.direct.session import Session


@cache
def identity_of(source: Source) -> str:
    """With its credentials, hashed as a password is, so that the cache gives nobody what the feed would refuse."""
    if not source.authorization and source.shown == source.location:
        return source.location
    secret = f"{source.location} {source.authorization}".encode(errors="replace")
    return hashlib.pbkdf2_hmac("sha256", secret, source.shown.encode(errors="replace"), 100_000).hex()


def _content(release: Read) -> str:
    declared = release.raw if isinstance(release.raw, bytes) else release[0]  # A POM's parents count too.
    parts = [declared, *((one.location, one.sha256) for one in release.documents), *release.missing]
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()


class Judge:
    def __init__(
        self,
        asking: Asking,
        folder: Path,
        on_progress: Callable[[int, int], None] = lambda _done, _total: None,
        before_fetching: Callable[[], None] = lambda: None,
    ) -> None:
        self.asking, self._on_progress, self._before_fetching = asking, on_progress, before_fetching
        self._cache = Cache(folder, forever=asking.offline)
        settings = asking.settings
        links = settings.follow_urls, list(map(str, settings.link_allowed_networks))
        self._rules = [version("licensestream"), REVISION, asking.spdx_url, links, asking.registries.read_archives]
        self.overrides: Sequence[Override] | None = None
        """Of URLs and texts. They must be set before the first question that they bear on."""
        self.weighs_copies = True
        """Whether an installed package's files count even where its registry's would not be read."""
        self.spdx_lists: set[str] = set()
        """The versions that its answers so far rest on."""
        self._keys: dict[Question, object] = {}

    def answers(self, questions: Iterable[Question]) -> dict[Question, Answer]:
        found: dict[Question, Answer] = {}
        due: list[Question] = []
        on_disk: dict[Question, Read] = {}
        rules = [self._rules, hashlib.sha256(b"".join(one.encode() for one in self.overrides or ())).hexdigest()]
        for question in dict.fromkeys(questions):
            where, wanted, *details = question
            try:
                release = self._from_disk(where, wanted) if isinstance(where, Path) else None
            except ValueError as error:
                found[question] = [unreadable(wanted, f"The package in {where} cannot be read: {explain(error)}.")]
                continue
            if (
                isinstance(release, Fetched)
                and not self._wants_files(release.statement)
                and not release.statement.licenses
            ):
                # With no URL to look up, the installed list will do, and that is quicker than the cache.
                found[question] = [Verdict.of(release.statement.wanted, self._bundled.of_release(release.statement))]
                self.spdx_lists.add(self._bundled.spdx_version)
                continue
            origin = _content(release) if release else identity_of(where) if isinstance(where, Source) else None
            self._keys[question] = [rules, origin, wanted.version_key, *details]
            if (kept := self._kept(question)) is not None:
                found[question] = kept
            elif isinstance(where, Source) and self.asking.offline:
                found[question] = Failed(f"The {kind_of(wanted)} {where.title} was not asked.")
            else:
                due.append(question)
                on_disk |= {question: release} if release else {}
        if due:
            answers = self._session.answers(due, on_disk, self.overrides or (), self._on_progress)
            found |= zip(due, answers, strict=True)
        return found

    def release(self, question: Question) -> Read | None:
        """What a verdict rests on. The cache holds verdicts alone."""
        where, wanted, *_ = question
        if isinstance(where, Source):
            return None if self.asking.offline else self._session.release(question, None)
        return self._session.release(question, self._from_disk(where, wanted))

    def _from_disk(self, path: Path, wanted: Wanted) -> Read:
        if wanted.ecosystem.has_catalog:
            return read_package(path, wanted.name, wanted.version or "")
        from licensestream.registries.local.installed import read_installed

        return read_installed(path, wanted, self._wants_files)

    def _wants_files(self, statement: Statement) -> bool:
        if self.weighs_copies or self.overrides or self.asking.registries.read_archives == "always":
            return True
        return self._bundled.needs_files(statement)

    @cached_property
    def _bundled(self) -> Classifier:
        return Classifier.bundled()

    def _kept(self, question: Question) -> list[Verdict] | None:
        with suppress(ValueError, TypeError, KeyError):
            kept = self._cache.get(self._keys[question])
            verdicts = [Verdict.model_validate(one) for one in kept["verdicts"]]
            self.spdx_lists.add(str(kept["spdx"]))
            return verdicts
        return None

    @cached_property
    def _session(self) -> "Session":
        from licensestream.gate.direct.session import Session

        def keep(question: Question, verdicts: list[Verdict], spdx: str, seconds: float) -> None:
            self.spdx_lists.add(spdx)
            if seconds:
                kept = {"spdx": spdx, "verdicts": [one.model_dump(mode="json") for one in verdicts]}
                self._cache.put(self._keys[question], kept, seconds)

        self._before_fetching()
        return Session(self.asking, self._cache, keep)
