"""Imports the files of an external licence database into the imports topic."""

import difflib
import time
from collections.abc import Iterator
from contextlib import suppress

import structlog

from licensestream.producers.license_db import checkpoints
from licensestream.producers.license_db.files import FILE_NAME, Connector, File
from licensestream.producers.license_db.formats import FORMATS
from licensestream.producers.license_db.reading import FileReader, Part
from licensestream.producers.license_db.settings import PURL_TYPES, V3_NEEDS_KEY, LicenseDbSettings
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.sending import Outgoing
from licensestream.runtime.kafka.transactions import Publisher
from licensestream.runtime.rejects import RejectRun
from licensestream.runtime.run import Run
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.imports import Checkpoint
from licensestream.schema.topics import Topic

SLICE_ROWS = 1000
_SLICES_PER_TRANSACTION = 20
_RETRY_SECONDS = 30

log = structlog.get_logger()


def produce_license_db(
    kafka: Kafka, settings: LicenseDbSettings, connector: Connector, run: Run, *, once: bool
) -> None:
    """Polls until the run is stopped. With `once`, returns when the topic holds every file."""
    reported: set[str] = set()
    while True:
        try:
            with Publisher(kafka, checkpoints.producer_name(connector.uri), run) as publisher:
                importer = _Importer(publisher, connector, run, settings, reported)
                while True:
                    importer.poll()
                    if once or not run.rest(settings.license_db_poll_seconds):
                        return
        except (Unavailable, OSError) as error:
            if once:
                raise
            log.warning("The import will be tried again", source=connector.uri, cause=str(error))
            if not run.rest(min(settings.license_db_poll_seconds, _RETRY_SECONDS)):
                return


class _Importer:
    def __init__(
        self, publisher: Publisher, connector: Connector, run: Run, settings: LicenseDbSettings, reported: set[str]
    ) -> None:
        self._publisher, self._connector, self._run, self._settings = publisher, connector, run, settings
        self._reported = reported
        self._rejects = RejectRun(settings)
        self._checkpoints: dict[str, Checkpoint] = {}
        for name, value in publisher.cursors().items():
            with suppress(ValueError):  # Another producer's.
                self._checkpoints[name] = Checkpoint.model_validate_json(value)

    def poll(self) -> None:
        for form, folder in list(self._folders()):
            if not self._run.stopping.is_set():
                self._import_folder(form, folder)
        self._run.checked()

    def _report(self, path: str, why: str) -> None:
        if (news := f"{path}: {why}") not in self._reported:
            self._reported.add(news)
            log.warning("Not imported", path=f"{self._connector.uri}/{path}", why=why)

    def _folders(self) -> Iterator[tuple[str, str]]:
        formats, purl_types = self._settings.license_db_formats, self._settings.license_db_purl_types
        found = [name for name in self._connector.folders("") if not name.startswith(".")]
        if found and not FORMATS.keys() & found:
            why = V3_NEEDS_KEY if "v3" in found else "give the folder that holds them"
            raise Refused(f"{self._connector.uri} has neither v1/ nor v2/: {why}.")
        missing = set(purl_types)
        for form in found:
            if form not in FORMATS:
                self._report(form, V3_NEEDS_KEY if form == "v3" else "it is neither v1 nor v2")
            elif not formats or form in formats:
                for folder in self._connector.folders(form):
                    if folder not in PURL_TYPES:
                        self._report(f"{form}/{folder}", f"the folder matches no purl type{_hint(folder)}")
                    elif not purl_types or PURL_TYPES[folder] in purl_types:
                        missing.discard(PURL_TYPES[folder])
                        yield form, folder
        for name in sorted(missing | (set(formats) - set(found))) if found else ["v1 or v2"]:
            self._report("", f"the source has no folder for {name}")

    def _files(self, form: str, folder: str, checkpoint: Checkpoint) -> Iterator[File]:
        suffix = FORMATS[form].suffix
        for file in self._connector.files(f"{form}/{folder}", checkpoints.first_sequence(checkpoint)):
            self._run.beat()
            if FILE_NAME.fullmatch(file.name) and file.name.lower().endswith(suffix):
                yield file
            elif not file.name.rpartition("/")[2].startswith("."):
                self._report(file.path, f"the name is not SEQUENCE/CHUNK{suffix}")

    def _import_folder(self, form: str, folder: str) -> None:
        uri, purl_type = self._connector.uri, PURL_TYPES[folder]
        name = f"{checkpoints.producer_name(uri)}/{form}/{purl_type}"
        checkpoint = self._checkpoints.get(name) or Checkpoint(
            name=name, source=uri, format=form, purl_type=purl_type, holds=FORMATS[form].holds
        )
        began = time.time_ns()
        files = list(self._files(form, folder, checkpoint))
        self._run.checked()
        due = checkpoints.due(checkpoint, files, self._connector.settled)
        # The storage's clock may be behind ours, and a file may change while the others are being listed.
        changed_ns = min(began, max((file.changed_ns for file in files), default=0))
        last_forgotten = sum(file.position <= (checkpoint.forgotten or (-1, -1)) for file in due)
        self._run.done, self._run.total = 0, len(due)
        for number, file in enumerate(due, 1):
            # The mark may move only with the last file that it made due, or a crash would hide the others.
            mark = changed_ns if number >= last_forgotten else checkpoint.changed_ns
            checkpoint = self._import_file(checkpoint.model_copy(update={"changed_ns": mark}), file)
            if self._run.stopping.is_set():
                return
            self._run.done = number
        for file in files:
            if (progress := checkpoint.files.get(file.name)) and progress.state == "waiting":
                self._report(
                    f"{file.path}:{progress.lines + 1}",
                    "the last line has no line end, so the file may be in mid-copy. Add one, or import again when "
                    f"the file has lain unchanged for {self._settings.license_db_settle_seconds:g} seconds",
                )

    def _import_file(self, checkpoint: Checkpoint, file: File) -> Checkpoint:
        connector, run, rate = self._connector, self._run, self._settings.license_db_rows_per_second
        reader = FileReader(connector.uri, file, FORMATS[checkpoint.format], connector.settled, run.beat)
        size = max(1, min(SLICE_ROWS, int(rate))) if rate else SLICE_ROWS
        parts: list[Part] = []
        run.counts["files"] += 1
        with connector.open(file, run.beat) as stream:
            began = time.monotonic()
            for part in reader.parts(stream, checkpoint.files.get(file.name), size):
                parts.append(part)
                if rate or len(parts) == _SLICES_PER_TRANSACTION or part.progress.state != "reading":
                    checkpoint = checkpoints.advanced(checkpoint, file, part.progress)
                    self._publish(parts, checkpoint)
                    run.watermark = file.path
                    if not run.rest(began + len(part.entries) / rate - time.monotonic() if rate else 0):
                        break
                    parts, began = [], time.monotonic()
        return checkpoint

    def _publish(self, parts: list[Part], checkpoint: Checkpoint) -> None:
        records = []
        for part in parts:
            for reject in part.rejects:
                self._rejects.add(reject)
                records.append(Outgoing.of_reject(reject))
            if part.entries:
                self._rejects.end()
                value = part.slice(checkpoint.purl_type).encode()
                records.append(Outgoing(Topic.IMPORTS, part.origin.encode(), value, part.origin))
        too_large = self._publisher.publish(records, checkpoint, checkpoint.name)
        self._checkpoints[checkpoint.name] = checkpoint
        rejects = [reject for part in parts for reject in part.rejects]
        if rejects:
            log.warning("Lines went to rejects", count=len(rejects), first=rejects[0].origin, reason=rejects[0].reason)
        self._run.counts.update(rows=sum(len(part.entries) for part in parts), rejected=len(rejects) + too_large)


def _hint(folder: str) -> str:
    folders = {purl_type: name for name, purl_type in PURL_TYPES.items()} | {name: name for name in PURL_TYPES}
    close = difflib.get_close_matches(folder.lower(), folders, n=1)
    return f"; did you mean {folders[close[0]]}?" if close else ""
