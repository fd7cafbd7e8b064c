"""Time limits for asking about health. A frozen server keeps its connections open, so no client's own timeout ends."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

import psycopg

from licensestream.runtime.postgres import Database
from licensestream.services.backend import Backend

POSTGRES_SECONDS = 8

T = TypeVar("T")


def within(seconds: float, work: Callable[[], T]) -> T:
    """Raises TimeoutError, and leaves `work` to end by itself."""
    result: Future[T] = Future()

    def call() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    if not wait([result], seconds).done:
        raise TimeoutError(f"No answer came within {seconds:g} s.")
    return result.result()


def in_postgres(backend: Backend, work: Callable[[Database], T]) -> T:
    """On a connection of its own. Raises `psycopg.OperationalError` also when the time is up."""

    def call() -> T:
        with backend.database() as db:
            db.execute("SELECT set_config('statement_timeout', %s, false)", [f"{POSTGRES_SECONDS * 1000:.0f}"])
            return work(db)

    try:
        return within(POSTGRES_SECONDS, call)
    except TimeoutError:
        raise psycopg.OperationalError(f"no answer within {POSTGRES_SECONDS:g} s") from None
