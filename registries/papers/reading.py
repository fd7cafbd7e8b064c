"""Makes a package's papers from its metadata and the files that were taken from it."""

import re
from collections.abc import Iterable, Iterator, Sequence

from licensestream.licensing.classifier import Classifier
from licensestream.licensing.notices.copyrights import copyrights_in
from licensestream.licensing.notices.files import (
    HEAD_BYTES,
    Kind,
    is_readme,
    is_source,
    kind_of,
    licence_section,
    opening_comment,
)
from licensestream.licensing.notices.standard import limits_in, may_ask_more
from licensestream.licensing.paths import find_path
from licensestream.licensing.statements.files import MAX_NAME, licence_files
from licensestream.licensing.texts.documents.readable import whole_text
from licensestream.licensing.texts.documents.unreadable import Unreadable
from licensestream.licensing.urls.table import is_placeholder
from licensestream.registries.origins import About
from licensestream.registries.papers.record import Paper, Papers
from licensestream.schema.leaves import Declaration, Document, MissingDocument, Origin
from licensestream.schema.releases import Statement
from licensestream.schema.verdicts import Finding

MAX_FILES = 2000
MAX_FILE_BYTES = 16 * 2**20
MAX_BYTES = 32 * 2**20
TOO_MUCH = f"a package's licence and notice files may number {MAX_FILES:,}, and have {MAX_BYTES >> 20} MiB together"

_ORDER: tuple[Kind, ...] = ("licence", "notice", "other")
_SHORTEST_LICENCE = 400
_A_PATH = re.compile(r"(?:\.\./)+[\w./-]+")  # What is left of a link that was packed on Windows.
_OF_TERMS = re.compile("permission|permitted|warrant", re.IGNORECASE)


def taken(origin: Origin, location: str, content: bytes) -> Document:
    is_head = origin == "package_file" and is_source(location)
    return Document.of(origin, location, content[:HEAD_BYTES].decode(errors="ignore").encode() if is_head else content)


def _is_stand_in(file: Document | MissingDocument) -> bool:
    return file.origin == "package_file" and (is_source(file.location) or is_readme(file.location))


def _paper(document: Document, package: str) -> Paper | None:
    """None for an empty file, a bare path, or a stand-in with neither a copyright nor a limit. Raises Unreadable."""
    text, location = whole_text(document), document.location
    kind = kind_of(location, package, declared=document.origin != "package_file")
    if _is_stand_in(document):
        cut, part = (
            (opening_comment, "its opening comment") if is_source(location) else (licence_section, "on the licence")
        )
        text, location = cut(text), f"{location}, {part}"
        kind = "licence" if len(text) >= _SHORTEST_LICENCE and _OF_TERMS.search(text) else "notice"
        text *= bool(copyrights_in(text) or (is_readme(document.location) and limits_in(text)))
    return (
        Paper(location=location, kind=kind, text=text) if text.strip() and not _A_PATH.fullmatch(text.strip()) else None
    )


def adding(papers: Papers, package: str, results: Iterable[Document | MissingDocument]) -> Papers:
    texts, faults, can_pass = list(papers.texts), list(papers.faults), papers.can_pass
    for result in results:
        if isinstance(result, MissingDocument):
            faults += [f"{result.location} was not read: {result.detail.rstrip('.')}."] * (not _is_stand_in(result))
            can_pass |= result.state == "pending"
            continue
        try:
            texts += filter(None, [_paper(result, package)])
        except Unreadable as error:
            faults.append(f"{result.location} {error}.")
    texts.sort(key=lambda one: (_ORDER.index(one.kind), one.location.count("/"), one.location))
    return papers.model_copy(update={"texts": tuple(texts), "faults": tuple(faults), "can_pass": can_pass})


def _urls(stated: Statement | Declaration, classifier: Classifier) -> Iterator[str]:
    if isinstance(stated, Statement):
        yield from classifier.evidence_in(stated)[0]
    elif stated.license_url and not is_placeholder(stated.license_url):
        yield stated.license_url


def _is_standard(finding: Finding) -> bool:
    return bool(finding.license) and "LicenseRef-" not in (finding.license or "")


def _weighed(stated: Statement | Declaration, own: Sequence[Document], classifier: Classifier) -> Finding:
    """As `check` judges an installed copy."""
    paths = [one.location for one in own]
    if isinstance(stated, Statement):
        origins = dict(licence_files(stated, paths))
    else:
        origins = {find_path(stated.license_file or "", paths) or "": "declared_file"}
    files = [one.model_copy(update={"origin": origins.get(one.location, "package_file")}) for one in own]
    return classifier.of_release(stated, files) if isinstance(stated, Statement) else classifier.classify(stated, files)


def papers_of(
    stated: Statement | Declaration,
    about: About,
    results: Sequence[Document | MissingDocument],
    classifier: Classifier,
) -> Papers:
    """A licence URL is to be followed only where neither a file nor SPDX has the text."""
    if isinstance(stated, Statement):
        name, finding = stated.name, classifier.of_release(stated)
        field = stated.text if len(stated.text or "") > MAX_NAME else None
    else:
        name, finding, field = stated.id, classifier.classify(stated), None
    papers = Papers(declared=finding.license, flags=finding.flags, **about._asdict())
    papers = adding(papers, name, results)
    if licences := [one.text for one in papers.texts if one.kind == "licence"]:
        if finding.license and any(may_ask_more(text, finding.license) for text in licences):
            files = [one for one in results if isinstance(one, Document) and one.origin == "declared_file"]
            if (weighed := _weighed(stated, files, classifier)).license != finding.license:
                return papers.model_copy(update={"weighed": weighed})
        return papers
    if field:
        own = Paper(location="The metadata's License field", kind="licence", text=field)
        return papers.model_copy(update={"texts": (own, *papers.texts)})
    links = () if _is_standard(finding) else tuple(dict.fromkeys(_urls(stated, classifier)))
    return papers.model_copy(update={"links": links}) if links else papers
