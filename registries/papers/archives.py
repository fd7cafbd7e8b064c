"""Takes every licence and notice file out of a registry's archive."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from licensestream.licensing.classifier import Classifier
from licensestream.registries import origins
from licensestream.registries.http.archives import Archive, Damaged, OverLimit
from licensestream.registries.http.missing_documents import missed
from licensestream.registries.http.tarballs import Tarball
from licensestream.registries.npm.statements import manifest_of
from licensestream.registries.nuget.contents import leaf_of, nuspec_among
from licensestream.registries.papers import choosing
from licensestream.registries.papers.reading import MAX_BYTES, MAX_FILE_BYTES, MAX_FILES, TOO_MUCH, papers_of, taken
from licensestream.registries.papers.record import Papers
from licensestream.registries.releases.asking import MAX_RECORD_BYTES
from licensestream.registries.releases.documents import Documents, adding, miss
from licensestream.registries.releases.protocol import Fetched
from licensestream.schema.leaves import Document, MissingDocument, Origin
from licensestream.schema.releases import Statement


async def _taken(
    archive: Archive | Tarball, chosen: Mapping[str, Origin], names: Mapping[str, str]
) -> list[Document | MissingDocument]:
    """`names` gives the archive's name for each path, in the archive's order."""
    results: list[Document | MissingDocument] = []
    size = 0
    for path in filter(chosen.__contains__, names):
        if len(results) >= MAX_FILES or size > MAX_BYTES:
            return [*results, missed(chosen[path], "The rest", "over_limit", TOO_MUCH)]
        try:
            results.append(document := taken(chosen[path], path, await archive.read(names[path], MAX_FILE_BYTES)))
            size += len(document.content)
        except (OverLimit, Damaged) as error:
            results.append(miss(error, path, chosen[path]))
    return results


class Gathering(Documents):
    """Has a registry read every archive, and take from it what the notices need."""

    gathers = True

    def wants_files(self, statement: Statement) -> bool:
        return True

    def wants_source(self, fetched: Fetched) -> bool:
        return not fetched.missing and not any(one.origin == "declared_file" for one in fetched.documents)

    async def with_links(self, fetched: Fetched) -> Fetched:
        return fetched

    async def with_files(
        self, fetched: Fetched, archive: Archive | Tarball, paths: Mapping[str, str], others: Sequence[str] = ()
    ) -> Fetched:
        ecosystem = fetched.statement.ecosystem
        with suppress(ValueError):  # Its verdict says that the metadata is damaged.
            if ecosystem == "npm" and (name := paths.get("package.json")):
                fetched = fetched._replace(
                    about=origins.of_npm(manifest_of(await archive.read(name, MAX_RECORD_BYTES)))
                )
            elif ecosystem == "pypi" and (name := paths.get("METADATA") or paths.get("PKG-INFO")):
                fetched = fetched._replace(about=origins.of_pypi(await archive.read(name, MAX_RECORD_BYTES)))
        held = {one.location for one in fetched.documents}
        chosen = choosing.of_release(fetched.statement, paths, others)
        names = {path: name for path, name in ({one: one for one in others} | dict(paths)).items() if path not in held}
        return adding(fetched, await _taken(archive, chosen, names))


async def of_nupkg(archive: Archive, name: str, version: str, classifier: Classifier) -> Papers:
    """Raises ValueError, and what `Archive` does."""
    paths = await archive.open()
    nuspec = await archive.read(nuspec_among(paths), MAX_RECORD_BYTES)
    leaf = leaf_of(nuspec, name, version)
    results = await _taken(archive, choosing.of_nuget(leaf, paths), {path: path for path in paths})
    return papers_of(leaf, origins.of_nuget(nuspec), results, classifier)
