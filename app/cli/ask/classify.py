"""The `classify` command: declarations in, verdicts out, with no server and no network."""

import io
import json
import sys
from collections.abc import Iterator
from typing import TextIO

import click
from pydantic import ConfigDict, ValidationError

from licensestream.cli.terminal import err, plain
from licensestream.licensing.classifier import Classifier
from licensestream.schema.errors import Refused
from licensestream.schema.identity.ecosystems import NUGET
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.leaves import Declaration, Document, MissingDocument
from licensestream.schema.record import Model, explain, parse
from licensestream.schema.releases import Statement
from licensestream.schema.verdicts import Verdict

MAX_LINE_CHARACTERS = 32 * 2**20


class _Fetched(Model):
    documents: tuple[Document, ...] = ()
    missing: tuple[MissingDocument, ...] = ()


class Submission(Declaration, _Fetched):
    pass


class _Release(Statement, _Fetched):
    model_config = ConfigDict(extra="forbid")  # A misspelt field would leave its terms unread.


class _Line(Model):
    ecosystem: object = None


def _verdict(classifier: Classifier, line: bytes) -> Verdict:
    if b'"ecosystem"' not in line or parse(_Line, line).ecosystem in (None, NUGET.name):
        leaf = parse(Submission, line)
        return classifier.verdict(leaf, leaf.documents, leaf.missing)
    release = parse(_Release, line)
    ecosystem, name, version = release.wanted
    finding = classifier.of_release(release, release.documents, release.missing)
    return Verdict.of(Wanted(ecosystem, ecosystem.fold(name), version), finding)


def _lines(source: io.BufferedReader) -> Iterator[tuple[int, str]]:
    """The numbered lines that are not blank. An indented object, as the catalog serves a leaf, counts as one line."""
    text: TextIO = io.TextIOWrapper(source, json.detect_encoding(source.peek(4)[:4]), errors="replace")
    number = 0
    while line := text.readline(MAX_LINE_CHARACTERS + 1):
        number += 1
        if line.strip() == "{" and number == 1:
            line += text.read(MAX_LINE_CHARACTERS)
        if len(line) > MAX_LINE_CHARACTERS:
            raise Refused(f"Line {number} is past the limit of {MAX_LINE_CHARACTERS:,} characters. Shorten it.")
        if line := line.strip("\ufeff\x1a \t\r\n"):
            yield number, line


@click.command
@click.argument("file", type=click.File("rb"))
def classify(file: io.BufferedReader) -> None:
    """Classify declarations, with no server and no network.

    FILE, or - for standard input, holds JSON Lines: catalog leaves, of which only id and version are required,
    or statements with an ecosystem (npm, pypi or maven), a name and a version. Either may have documents. Each gives
    one verdict. A bad line is reported and skipped, and the exit status is 2.

    \b
    echo '{"id": "Acme.Grid", "version": "2.0", "licenseExpression": "MIT"}' | licensestream classify -
    echo '{"ecosystem": "pypi", "name": "acme", "version": "2.0", "text": "Apache 2"}' | licensestream classify -
    """
    classifier = Classifier.bundled()
    refused = 0
    for number, line in _lines(file):
        try:
            verdict = _verdict(classifier, line.encode())
        except ValidationError as error:
            refused += 1
            err.print(f"Line {number}: {plain(explain(error))}")
            continue
        sys.stdout.buffer.write(verdict.model_dump_json().encode() + b"\n")
        sys.stdout.buffer.flush()  # A program that holds both pipes waits for each answer.
    if refused:
        raise Refused(
            f"Skipped {refused} bad line(s). Each must be one JSON object with an id and a version, "
            "or with an ecosystem, a name and a version."
        )
