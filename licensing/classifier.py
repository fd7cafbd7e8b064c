"""Decides a package version's licence from what it declares and the documents fetched for it. It does no I/O.

>>> from licensestream.licensing.classifier import Classifier, Declaration
>>> finding = Classifier.bundled().classify(Declaration(id="Acme.Grid", version="2.0", licenseExpression="mit"))
>>> finding.classification, finding.license
('open_source', 'MIT')
"""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

from licensestream.licensing import findings
from licensestream.licensing.memo import Memo
from licensestream.licensing.overrides import Overrides, spellings
from licensestream.licensing.paths import is_root_licence
from licensestream.licensing.reading import OWN_TERMS
from licensestream.licensing.spdx.index import SpdxIndex, bundled_list
from licensestream.licensing.statements.files import counts
from licensestream.licensing.trails import Trail, key_of
from licensestream.licensing.urls.code_hosts import is_moving
from licensestream.licensing.urls.table import UrlTable, is_placeholder, normalise_url
from licensestream.schema.identity.ecosystems import NUGET, Ecosystem, ecosystem_of
from licensestream.schema.identity.nuget import nuget_purl
from licensestream.schema.leaves import Declaration, Document, MissingDocument, Origin
from licensestream.schema.releases import Statement
from licensestream.schema.rules import Override, Rule, Rules, SpdxList
from licensestream.schema.verdicts import Finding, Verdict

if TYPE_CHECKING:
    from licensestream.licensing.statements.metadata import Metadata, MetadataReader
    from licensestream.licensing.texts.reader import TextReader

__all__ = ["REVISION", "Classifier", "Declaration", "Document", "Finding", "Statement", "Verdict", "same_effect"]

REVISION = 4
"""Raise it with any change that can alter a verdict, so that stored verdicts are replayed."""

_DOMAIN = re.compile(r"^[a-z]{2,3}\.(?=.*/)")  # The `com.` of a Maven group.


def same_effect(old: SpdxList, new: SpdxList) -> bool:
    """Whether two lists give every package the same verdict."""
    return not changed_lookups(old, [new])


def changed_lookups(old: SpdxList, later: Iterable[Rule]) -> set[int]:
    """The keys on a trail that these rules bear on. An override by name is on no trail."""
    keys: set[int] = set()
    for rule in later:
        if isinstance(rule, SpdxList):
            keys |= UrlTable(SpdxIndex(rule)).changes_from(UrlTable(SpdxIndex(old)))
        elif rule.url:
            keys.add(key_of("url", normalise_url(rule.url)))
        elif rule.sha256:
            keys.add(key_of("text", rule.sha256))
    return keys


def _awaits(finding: Finding, missing: Sequence[MissingDocument]) -> bool:
    """Whether a document that is still being fetched could overturn what a later step found."""
    if finding.evidence is None or finding.evidence.origin == "declared_file":
        return False
    if finding.evidence.sha256 is None:  # A URL that names a licence yields only to the declared file.
        missing = [absent for absent in missing if absent.origin == "declared_file"]
    return any(absent.state == "pending" for absent in missing)


class Classifier:
    """Applies one state of the rules. docs/classification.md gives the steps."""

    def __init__(self, rules: Rules, trail: Trail | None = None) -> None:
        if rules.spdx is None:
            raise ValueError("there is no SPDX list to classify by")
        self._spdx, self.spdx_version = SpdxIndex(rules.spdx, trail), rules.spdx.version
        self._urls = UrlTable(self._spdx)
        self._overrides = Overrides(override for override in rules.overrides.values() if not override.removed)
        self._findings: Memo[Hashable, Finding] = self._spdx.trail.memo(megabytes=4)
        self._metadata: Memo[Hashable, Metadata] = self._spdx.trail.memo(megabytes=4)

    @classmethod
    def bundled(cls) -> Self:
        """With the SPDX list that is installed, and no overrides."""
        return cls(Rules(bundled_list()))

    def classify(
        self, declaration: Declaration, documents: Sequence[Document] = (), missing: Sequence[MissingDocument] = ()
    ) -> Finding:
        """Equal inputs give the same object, for as long as it is cached."""
        if self._overrides.by_package and (overridden := self.override_for(declaration.id, declaration.version)):
            return overridden
        declared = declaration.license_expression, declaration.license_file, declaration.license_url
        key: Hashable = declared
        if documents or missing:
            documents = [
                d for d in documents if d.origin != "package_file" or is_root_licence(d.location, declaration.id)
            ]
            read = tuple((d.origin, d.location, d.sha256, d.final_url, d.fetched_at) for d in documents)
            key = declared, read, tuple(missing), declaration.id if documents else None
        finding = self._findings.get(key)
        if finding is None:
            finding = self._name_terms(self._decide(declaration, documents, missing), declaration.id, documents)
            self._findings.keep(key, finding, 2 * len(repr(key)))
        return finding

    def verdict(
        self, declaration: Declaration, documents: Sequence[Document] = (), missing: Sequence[MissingDocument] = ()
    ) -> Verdict:
        """The finding together with its package, as the `classify` command prints it."""
        return Verdict(
            purl=nuget_purl(declaration.id, declaration.version),
            name=declaration.id,
            version=declaration.version,
            listed=declaration.is_listed,
            deleted=declaration.is_delete,
            **dict(self.classify(declaration, documents, missing)),
        )

    def of_release(
        self, statement: Statement, documents: Sequence[Document] = (), missing: Sequence[MissingDocument] = ()
    ) -> Finding:
        """As `classify`, for a release of npm, PyPI or Maven."""
        if self._overrides.by_package and (
            overridden := self.override_for(statement.name, statement.version, ecosystem_of(statement.ecosystem))
        ):
            return overridden
        metadata = self._metadata_of(statement)
        key: Hashable = metadata
        if documents or missing or metadata.prose:
            documents = sorted((d for d in documents if counts(statement, d)), key=lambda d: (d.origin, d.location))
            missing = [absent for absent in missing if absent.origin != "url" or absent.location in metadata.links]
            read = tuple((d.origin, d.location, d.sha256, d.final_url, d.fetched_at) for d in documents)
            key = metadata, read, tuple(missing), statement.name
        if finding := self._findings.get(key):
            return finding
        return self._findings.keep(key, self._weigh(statement, metadata, documents, missing), 2 * len(repr(key)))

    def needs_files(self, statement: Statement) -> bool:
        """Whether the metadata leaves a doubt that the archive's licence files may settle. Overrides are ignored."""
        return not self._metadata_of(statement).settled

    def links_to_follow(self, statement: Statement) -> list[str]:
        """The URLs whose text could decide, as the statement spells them."""
        return list(self._metadata_of(statement).links)

    def evidence_in(self, statement: Statement) -> tuple[list[str], list[Document]]:
        """The URLs and texts that stand in the metadata. An override can name either."""
        metadata = self._metadata_of(statement)
        return list(metadata.urls), list(metadata.texts)

    def expression(self, text: str) -> Finding:
        """The finding for a package that declares this expression and nothing else."""
        if finding := self._findings.get(text):
            return finding
        return self._findings.keep(text, findings.from_expression(self._spdx, text), 2 * len(text))

    def override_for(self, name: str, version: str | None, ecosystem: Ecosystem = NUGET) -> Finding | None:
        """The operator's decision on this package version, if there is one."""
        override = self._overrides.for_package(ecosystem.key(name), version)
        return self._overridden(override) if override else None

    def needs_documents(self, declaration: Declaration) -> bool:
        """Whether any document could change the verdict. Overrides are ignored, because one may be removed."""
        expression, url = declaration.license_expression, declaration.license_url
        if declaration.is_delete or (expression and self.expression(expression).classification != "unknown"):
            return False
        named = self._named_by(url) if url and not declaration.license_file else None
        return named is None or (bool(expression) and named.classification == "open_source")

    def url_decides(self, url: str) -> bool:
        """Whether there is no use in following this URL: it names a licence by itself, or is NuGet's placeholder."""
        return is_placeholder(url) or self._named_by(url) is not None

    @cached_property
    def _statements(self) -> "MetadataReader":
        from licensestream.licensing.statements.metadata import MetadataReader  # NuGet never needs its grammar.

        return MetadataReader(self._spdx, self._named_by)

    def _metadata_of(self, statement: Statement) -> "Metadata":
        said = statement.expression, statement.licenses, statement.text, statement.classifiers, statement.files
        key = statement.ecosystem, said, statement.inherited_from, statement.unread
        if metadata := self._metadata.get(key) or self._metadata.get((key, statement.name)):
            return metadata
        metadata = self._statements.read(statement)
        return self._metadata.keep(key if metadata.settled else (key, statement.name), metadata, 2 * len(repr(key)))

    def _weigh(
        self,
        statement: Statement,
        metadata: "Metadata",
        documents: Sequence[Document],
        missing: Sequence[MissingDocument],
    ) -> Finding:
        from licensestream.licensing.statements.weighing import File, weigh

        owner = _DOMAIN.sub("", statement.name)

        def read(document: Document) -> Finding:
            return self._name_terms(self._read(document, statement.name), owner, [document])

        pages = [document for document in documents if document.origin == "url" and document.location in metadata.urls]
        files = [*metadata.texts, *(document for document in documents if document.origin != "url")]
        if overridden := self._evidence_override(metadata.urls, [*files, *pages]):
            return overridden
        followed = {absent.location: findings.from_missing(absent) for absent in missing if absent.origin == "url"}
        if followed := followed | {page.location: read(page) for page in pages}:
            metadata = self._statements.read(statement, followed)
        weighed = [File(file, self._texts.read(file, statement.name), read(file)) for file in files]
        return weigh(self._spdx, metadata, weighed, missing)

    def _decide(
        self, declaration: Declaration, documents: Sequence[Document], missing: Sequence[MissingDocument]
    ) -> Finding:
        url = declaration.license_url
        url = None if not url or is_placeholder(url) else url
        documents = sorted(
            (document for document in documents if url or document.origin != "url"),
            key=lambda document: (document.origin, document.location),
        )
        if overridden := self._evidence_override([url] if url else [], documents):
            return overridden
        undecided: list[Finding] = []
        unread_terms = False
        for declared, finding in self._steps(declaration, url, documents, missing):
            if finding.classification == "unknown":
                undecided.append(finding)
                unread_terms |= declared
            elif finding.classification == "proprietary" or not unread_terms:
                return findings.provisional(finding) if _awaits(finding, missing) else finding
        return findings.most_telling(undecided)

    def _steps(
        self,
        declaration: Declaration,
        url: str | None,
        documents: Sequence[Document],
        missing: Sequence[MissingDocument],
    ) -> Iterator[tuple[bool, Finding]]:
        """Steps 2 to 6, each with whether it reads terms that the package declares."""

        def read(origin: Origin) -> list[Finding]:
            found = [self._read(document, declaration.id) for document in documents if document.origin == origin]
            return found or [findings.from_missing(absent) for absent in missing if absent.origin == origin]

        if declaration.license_expression:
            yield True, self.expression(declaration.license_expression)
        if files := read("declared_file"):
            yield True, findings.strictest(files)
        elif declaration.license_file:
            yield True, findings.not_supplied(declaration.license_file)
        if url and (named := self._named_by(url)):
            yield False, named
        linked = findings.strictest(read("url") or [findings.unrecognised_url(url)]) if url else None
        if files := read("package_file"):
            undeclared = findings.strictest(files)
            if not (linked and linked.classification == "proprietary" and undeclared.classification == "open_source"):
                yield False, undeclared
        if linked:
            yield False, linked

    def _evidence_override(self, urls: Sequence[str], documents: Sequence[Document]) -> Finding | None:
        declared = [document for document in documents if document.origin == "declared_file"]
        self._spdx.trail.note("text", (document.sha256 for document in declared or documents))
        self._spdx.trail.note("url", (key for url in urls for key in spellings(url)))
        for document in declared or documents:
            if override := self._overrides.by_hash.get(document.sha256):
                return findings.from_override(self._spdx, override, findings.evidence_of(document))
        for url in urls:
            if override := self._overrides.for_url(url):
                return findings.from_override(self._spdx, override, findings.link_evidence(url))
        return None

    def _overridden(self, override: Override) -> Finding:
        if finding := self._findings.get(key := ("override", override.id)):
            return finding
        return self._findings.keep(key, findings.from_override(self._spdx, override), len(override.reason))

    def _named_by(self, url: str) -> Finding | None:
        if (finding := self._findings.get(key := ("url", url))) is None:
            finding = self._findings.keep(key, findings.from_url(self._spdx, url, self._urls.licenses(url)), len(url))
        return None if finding.classification == "unknown" else finding

    @cached_property
    def _texts(self) -> "TextReader":
        from licensestream.licensing.texts.reader import TextReader  # Slow to import, and seldom needed.

        return TextReader(self._spdx, self._urls)

    def _read(self, document: Document, package: str) -> Finding:
        moving = document.origin == "url" and any(map(is_moving, filter(None, (document.location, document.final_url))))
        return findings.from_text(self._spdx, document, self._texts.read(document, package), moving)

    def _name_terms(self, finding: Finding, package: str, documents: Sequence[Document]) -> Finding:
        if not (finding.license and OWN_TERMS in finding.license and finding.evidence) or finding.signal == "override":
            return finding
        from licensestream.licensing.texts.vendors import reference

        document = next(document for document in documents if document.sha256 == finding.evidence.sha256)
        origin = self._texts.read(document, package).origin
        assert origin is not None
        return finding.model_copy(update={"license": finding.license.replace(OWN_TERMS, reference(origin, package))})
