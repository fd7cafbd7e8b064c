"""The short form of the fault suite: one of each kill, on the servers that all tests share."""

import pytest

from tests.faults.arena import Arena
from tests.support.servers import fresh_backend
from tests.support.topics import leaf, query, transaction


def test_kills_an_abort_and_failing_registries_change_no_row(servers, backend, tmp_path):
    with fresh_backend(servers) as reference, Arena(backend, reference, tmp_path, load=300, seed=1) as arena:
        arena.begin("producer", "feeds", "stream", "sink")
        arena.check()
        arena.nuget.fail_rate = 0.02
        for name in ("producer", "feeds", "stream", "sink"):
            with arena.under_load(1.5):
                arena.kill(name)
                arena.start(name)
        with transaction(backend, abort=True) as send:
            send(*leaf("Aborted", "1.0"))
        arena.nuget.fail_rate = 0
        arena.check()

        query(backend, "UPDATE versions SET reasoning = '' WHERE ctid = (SELECT min(ctid) FROM versions)")
        with pytest.raises(AssertionError, match="2 differences"):
            arena.check(timeout=0.1)
