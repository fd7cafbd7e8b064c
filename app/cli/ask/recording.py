"""`check --record`: stores what was checked as a project."""

from typing import NamedTuple

import click

from licensestream.cli.ask.surveying import Subject
from licensestream.gate.direct.answers import RoutedAnswers
from licensestream.gate.recording import commit_of, contents_of
from licensestream.gate.report import Report, counted
from licensestream.licensing.policy.decisions import Policy
from licensestream.portfolio.access import open_portfolio
from licensestream.queries.answers.settings import ClientSettings, DirectSettings
from licensestream.runtime.config import Config
from licensestream.schema.errors import Refused
from licensestream.schema.projects import check_name


class Recording(NamedTuple):
    name: str
    owner: str | None
    commit: str | None

    def verify(self, config: Config, subject: Subject) -> None:
        """Before any work is done."""
        check_name(self.name)
        client = config.get(ClientSettings)
        if config.get(DirectSettings).direct:
            raise Refused(
                "--record stores the project in an index, and --direct uses none. Give --no-direct or --server."
            )
        if subject.base is not None:
            raise Refused(
                "--record stores a whole project, and --base checks a part. Record the main branch without it."
            )
        if client.server and not client.write_token:
            raise Refused("--record needs the server's write token. Set LICENSESTREAM_WRITE_TOKEN.")

    def store(self, config: Config, subject: Subject, report: Report, policy: Policy, answers: RoutedAnswers) -> None:
        contents = contents_of(report, policy, answers, self.owner, self.commit or commit_of(subject.paths[0]))
        with open_portfolio(config) as portfolio:
            stored = portfolio.record(self.name, contents)
        click.echo(f"Recorded {self.name}, with {counted(len(contents.packages), 'package')}.", err=True)
        if stored.untracked:
            cure = "so their relicensings are not looked for. Record again when their registry answers"
            click.echo(f"Note: the index lacks {stored.untracked:,} of them, {cure}.", err=True)
