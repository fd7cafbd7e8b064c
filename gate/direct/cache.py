"""Answers kept on disk, one small file each, so that builds can share the folder and CI can keep it."""

import hashlib
import json
import logging
import os
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

_UNUSED_SECONDS = 30 * 86_400


class Cache:
    """An entry that is damaged or cannot be written counts as none. With `forever`, none is too old."""

    def __init__(self, folder: Path, *, forever: bool = False, pruned: bool = True) -> None:
        self._folder, self._forever, self._pruned = folder, forever, pruned
        self._writable: bool | None = None

    def _file(self, key: object) -> Path:
        return self._folder / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:40]}.entry"

    def get(self, key: object) -> Any:
        with suppress(OSError, ValueError, TypeError):
            expires, value = json.loads(self._file(key).read_bytes())
            if self._forever or expires > time.time():
                return value
        return None

    def put(self, key: object, value: object, seconds: float) -> None:
        if self._writable is False:
            return
        try:
            if self._writable is None:
                self._folder.mkdir(parents=True, exist_ok=True)
                self._prune()
                self._writable = True
            file = self._file(key)
            draft = file.with_suffix(f".{uuid.uuid4().hex}.entry")
            with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
                stream.write(json.dumps([time.time() + seconds, value]).encode())
        except OSError as error:
            self._writable = False
            logging.getLogger(__name__).warning("Answers are not kept in %s: %s.", self._folder, error.strerror)
            return
        with suppress(OSError):  # Windows refuses while another build reads the entry.
            draft.replace(file)

    def _prune(self) -> None:
        for file in self._folder.glob("*.entry") if self._pruned else ():
            with suppress(OSError):
                if file.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                    file.unlink()
