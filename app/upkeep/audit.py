"""Keeps a run's row in the `runs` table."""

from contextlib import suppress

import psycopg

from licensestream.runtime.logs import redact
from licensestream.runtime.postgres import Database, runs
from licensestream.runtime.run import Run
from licensestream.runtime.settings import StageSettings
from licensestream.services.backend import Backend


class Audit:
    """A stage works on while Postgres is down, so a failed write waits for the next."""

    def __init__(self, backend: Backend, run: Run) -> None:
        self._backend, self._run = backend, run
        self._patience, self._secrets = backend.config.get(StageSettings).unreachable_seconds, backend.config.secrets
        self._db: Database | None = None

    def record(self, status: str = "running", error: str | None = None) -> None:
        with suppress(psycopg.Error):
            if self._db is None or self._db.closed:
                self._db = self._backend.database()
                runs.name_connection(self._db, self._run)
            found = [
                one._replace(detail=redact(one.detail, self._secrets)) for one in self._run.findings(self._patience)
            ]
            runs.record(self._db, self._run, status, error and redact(error, self._secrets), found)

    def close(self) -> None:
        if self._db:
            self._db.close()
