"""Which files a checkpoint still lacks, and how it moves."""

import hashlib
from collections.abc import Callable, Iterable

from licensestream.producers.license_db.files import File, position_of
from licensestream.schema.imports import CHECKPOINT_PREFIX, Checkpoint, FileProgress

REMEMBERED_FILES = 32
"""A checkpoint is written again with every file, so it cannot list them all."""


def producer_name(uri: str) -> str:
    return CHECKPOINT_PREFIX + hashlib.sha256(uri.encode(errors="replace")).hexdigest()[:16]


def first_sequence(checkpoint: Checkpoint) -> int:
    """Where a listing must begin."""
    unfinished = [position_of(name) for name, progress in checkpoint.files.items() if progress.state != "whole"]
    return min([checkpoint.position or (0, 0), *unfinished])[0]


def due(checkpoint: Checkpoint, files: Iterable[File], settled: Callable[[File], bool]) -> list[File]:
    """In order: the files that are new or unfinished, and those that changed or appeared behind the checkpoint."""

    def is_due(file: File) -> bool:
        progress = checkpoint.files.get(file.name)
        if progress is None and checkpoint.forgotten and file.position <= checkpoint.forgotten:
            return file.changed_ns > checkpoint.changed_ns
        if progress is None or progress.size != file.size:
            return True
        return progress.state == "reading" or (progress.state == "waiting" and settled(file))

    return sorted(filter(is_due, files), key=lambda file: file.position)


def advanced(checkpoint: Checkpoint, file: File, progress: FileProgress) -> Checkpoint:
    files = checkpoint.files | {file.name: progress}
    position, forgotten = checkpoint.position, checkpoint.forgotten
    if progress.state == "whole":
        position = max(position or file.position, file.position)
    whole = sorted((name for name in files if files[name].state == "whole"), key=position_of)
    for name in whole[:-REMEMBERED_FILES]:
        del files[name]
        forgotten = max(forgotten or (0, 0), position_of(name))
    return checkpoint.model_copy(update={"files": files, "position": position, "forgotten": forgotten})
