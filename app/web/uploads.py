"""Checks uploaded manifests, and makes the files that the Check page and the API give for them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath
from typing import Literal

from fastapi import Response, UploadFile

from licensestream.gate.checking import check_inventory, uploaded, waiting, with_private, with_source_notes
from licensestream.gate.formats.render import render
from licensestream.gate.inventory import Inventory
from licensestream.gate.notices.collecting import collect, with_credits
from licensestream.gate.notices.keeping import BUSY
from licensestream.gate.notices.rendering import Renderer
from licensestream.gate.policies import read_policy
from licensestream.gate.report import Report
from licensestream.licensing.policy.decisions import Policy
from licensestream.producers.nuget.settings import CatalogSettings
from licensestream.queries.answers.wire import WAIT_SECONDS_A_REQUEST
from licensestream.registries.local.addresses import MANAGERS, Addresses
from licensestream.registries.releases.settings import RegistrySettings
from licensestream.registries.sources import Source
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.identity.ecosystems import NUGET, Ecosystem
from licensestream.web.index import Index

ReportFormat = Literal["json", "csv", "markdown", "sarif", "cyclonedx", "spdx"]
NoticesFormat = Literal["text", "markdown", "html", "json"]

MAX_FILES = 200

_EXTENSIONS = {"markdown": "md", "text": "txt", "cyclonedx": "cdx.json", "spdx": "spdx.json"}


def _attachment(content: bytes, stem: str, format: str, **headers: str) -> Response:
    saved_as = {"Content-Disposition": f'attachment; filename="{stem}.{_EXTENSIONS.get(format, format)}"'}
    return Response(content, media_type="application/octet-stream", headers=saved_as | headers)


def contents(files: Sequence[UploadFile]) -> list[tuple[str, bytes]]:
    """A form sends a nameless file for an input that was left empty."""
    return [(PureWindowsPath(one.filename).name, one.file.read()) for one in files if one.filename]


@dataclass(frozen=True)
class Upload:
    index: Index
    files: Sequence[tuple[str, bytes]]
    policy: Policy

    def __post_init__(self) -> None:
        if not self.files:
            raise Refused("No file was sent. Choose a lock file, a project file or an SBOM.")
        if len(self.files) > MAX_FILES:
            raise Refused(f"More than {MAX_FILES} files were sent. Use `licensestream check`.")

    @classmethod
    def of(cls, index: Index, manifests: Sequence[UploadFile], policy: UploadFile | None) -> "Upload":
        has_policy = policy and policy.filename
        rules = read_policy("the policy", policy.file.read()) if policy and has_policy else Policy()
        return cls(index, contents(manifests), rules)

    def _mirrors(self) -> dict[Ecosystem, Source]:
        """The registries that this index reads, which stand for the public ones."""
        config = self.index.backend.config
        addresses = Addresses(config.get(RegistrySettings), config.variables)
        mirrors = {NUGET: Source("", config.get(CatalogSettings).nuget_index)}
        for ecosystem in MANAGERS:
            with suppress(Refused):
                mirrors[ecosystem] = addresses.source(ecosystem)
        return mirrors

    def _read(self, runtime_only: bool) -> tuple[Inventory, Policy]:
        inventory, mirrors = uploaded(self.files, runtime_only=runtime_only), self._mirrors()
        return with_source_notes(inventory, mirrors), with_private(self.policy, inventory, mirrors)

    def report(self) -> Report:
        return self._checked(*self._read(runtime_only=False), nearest=True)

    def _checked(self, inventory: Inventory, policy: Policy, *, nearest: bool) -> Report:
        answers = self.index.answers()
        wait = waiting(answers, WAIT_SECONDS_A_REQUEST)
        report = check_inventory(answers, inventory, policy, nearest=nearest, wait=wait)
        if (lacking := report.unanswered) and self.index.demand:
            raise Unavailable(f"There is no answer for {lacking[0].purl}. {lacking[0].reasoning} Try again.")
        return report.under(answers.rules())

    def report_file(self, format: ReportFormat, *, runtime_only: bool = False) -> Response:
        is_sbom = format in ("cyclonedx", "spdx")
        inventory, policy = self._read(runtime_only)
        report = self._checked(inventory, policy, nearest=not is_sbom)
        if is_sbom:
            report = with_credits(report, self.index.papers().finder(report, policy.private))
        passed = {"Licensestream-Passed": str(report.passed).lower()}
        return _attachment(render(report, format).encode(errors="replace"), "licences", format, **passed)

    def notices_file(self, format: NoticesFormat, *, runtime_only: bool = True) -> Response:
        inventory, policy = self._read(runtime_only)
        report = self._checked(inventory, replace(policy, unrestored="deny"), nearest=False)
        notices = collect(report, policy, self.index.papers().finder(report, policy.private))
        if any(gap.cause in BUSY.faults for gap in notices.incomplete):
            raise Unavailable(f"{BUSY.faults[0]} It keeps what it has fetched, so try again.")
        complete = {"Licensestream-Complete": str(not notices.incomplete).lower()}
        return _attachment(Renderer(format).render(notices), "notices", format, **complete)
