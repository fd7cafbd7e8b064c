"""Releases of npm, PyPI and Maven in memory: what was published, and in which order."""

import gzip
import io
import json
import tarfile
import threading
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple
from xml.sax.saxutils import escape

from licensestream.schema.identity.ecosystems import ecosystem_of


def zipped(files: Mapping[str, bytes]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, data in files.items():
            archive.writestr(zipfile.ZipInfo(path), data, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def tarred(files: Mapping[str, bytes]) -> bytes:
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for path, data in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return gzip.compress(content.getvalue(), 1, mtime=0)


def elements(**fields: str | None) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for tag, text in fields.items() if text is not None)


def _coordinates(*parts: str) -> str:
    return elements(**dict(zip(("groupId", "artifactId", "version"), parts, strict=True)))


@dataclass
class Published:
    ecosystem: str
    name: str
    """Folded."""
    version: str
    uploaded: datetime
    expression: str | None
    licenses: Sequence[tuple[str | None, str | None]]
    text: str | None
    classifiers: Sequence[str]
    license_files: Sequence[str]
    files: Mapping[str, bytes]
    parent: str | None
    packaging: str | None
    yanked: bool = False

    @property
    def manifest(self) -> dict[str, Any]:
        older = [{"type": name, "url": url} for name, url in self.licenses]
        fields = {"name": self.name, "version": self.version, "license": self.expression, "licenses": older}
        return {key: value for key, value in fields.items() if value}

    @property
    def metadata(self) -> bytes:
        fields = [
            ("Metadata-Version", "2.4"),
            ("Name", self.name),
            ("Version", self.version),
            ("License", self.text),
            ("License-Expression", self.expression),
            *(("Classifier", one) for one in self.classifiers),
            *(("License-File", one) for one in self.license_files),
        ]
        return "".join(
            f"{key}: " + value.replace("\n", "\n" + 8 * " ") + "\n" for key, value in fields if value
        ).encode()

    @property
    def pom(self) -> bytes:
        parent = f"<parent>{_coordinates(*self.parent.split(':'))}</parent>" if self.parent else ""
        entries = [*self.licenses, *([(self.expression, None)] if self.expression else [])]
        licenses = "".join(f"<license>{elements(name=name, url=url)}</license>" for name, url in entries)
        own = _coordinates(*self.name.split("/"), self.version) + elements(packaging=self.packaging)
        body = f"<modelVersion>4.0.0</modelVersion>{parent}{own}<licenses>{licenses}</licenses>"
        return f'<project xmlns="http://maven.apache.org/POM/4.0.0">{body}</project>'.encode()

    @property
    def _stem(self) -> str:
        name = self.name.replace("-", "_") if self.ecosystem == "pypi" else self.name.rpartition("/")[2]
        return f"{name}-{self.version}"

    @property
    def file_name(self) -> str:
        if self.ecosystem == "pypi":
            return self._stem + (".tar.gz" if self.packaging == "sdist" else "-py3-none-any.whl")
        return f"{self._stem}.{'tgz' if self.ecosystem == 'npm' else 'aar' if self.packaging == 'aar' else 'jar'}"

    @cached_property
    def archive(self) -> bytes:
        def under(folder: str, record: str, content: bytes) -> dict[str, bytes]:
            return {f"{folder}/{path}": data for path, data in {record: content, **self.files}.items()}

        if self.ecosystem == "npm":
            return tarred(under("package", "package.json", json.dumps(self.manifest).encode()))
        if self.ecosystem == "maven":
            return zipped({"META-INF/MANIFEST.MF": b"Manifest-Version: 1.0\n", **self.files})
        if self.packaging == "sdist":
            return tarred(under(self._stem, "PKG-INFO", self.metadata))
        return zipped(under(f"{self._stem}.dist-info", "METADATA", self.metadata))


class Entry(NamedTuple):
    """A line of the journal. The three ecosystems share one sequence, so that of each has gaps."""

    serial: int
    ecosystem: str
    name: str
    version: str | None
    action: str
    at: datetime


@dataclass
class Package:
    versions: dict[str, Published]
    entries: list[Entry]


class Releases:
    """Any thread may publish. A reader holds `lock`."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.journal: list[Entry] = []
        self.packages: dict[tuple[str, str], Package] = {}

    def publish(
        self,
        ecosystem: str,
        name: str,
        version: str,
        *,
        expression: str | None = None,
        licenses: Sequence[tuple[str | None, str | None]] = (),
        text: str | None = None,
        classifiers: Sequence[str] = (),
        license_files: Sequence[str] = (),
        files: Mapping[str, str | bytes] | None = None,
        parent: str | None = None,
        packaging: str | None = None,
        uploaded: datetime | None = None,
    ) -> Published:
        """The fields are those of a `Statement`; in a POM, `expression` becomes a licence's name.

        `licenses` are names with URLs. `files` have paths below the package's root. `parent` is
        `group:artifact:version`. `packaging` is a POM's, or `sdist` for PyPI.
        """
        name = ecosystem_of(ecosystem).fold(name)
        contents = {path: data.encode() if isinstance(data, str) else data for path, data in (files or {}).items()}
        declared = expression, licenses, text, classifiers, license_files
        one = Published(ecosystem, name, version, uploaded or datetime.now(UTC), *declared, contents, parent, packaging)
        with self.lock:
            self.packages.setdefault((ecosystem, name), Package({}, [])).versions[version] = one
            self._note(ecosystem, name, version, "new release")
        return one

    def yank(self, name: str, version: str) -> None:
        with self.lock:
            self._note("pypi", name, version, "yank release").versions[version].yanked = True

    def unyank(self, name: str, version: str) -> None:
        with self.lock:
            self._note("pypi", name, version, "unyank release").versions[version].yanked = False

    def remove(self, ecosystem: str, name: str, version: str | None = None) -> None:
        """Without a version, the whole package."""
        with self.lock:
            versions = self._note(ecosystem, name, version, "remove release" if version else "remove project").versions
            for one in [version] if version else list(versions):
                del versions[one]

    def _note(self, ecosystem: str, name: str, version: str | None, action: str) -> Package:
        package = self.packages[ecosystem, name := ecosystem_of(ecosystem).fold(name)]
        self.journal.append(Entry(len(self.journal) + 1, ecosystem, name, version, action, datetime.now(UTC)))
        package.entries.append(self.journal[-1])
        return package
