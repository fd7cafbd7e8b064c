"""Runs a producer's coroutines until one ends or the stage is asked to stop."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any

from licensestream.runtime.run import Run

Work = Coroutine[Any, Any, object]


async def first_of(*works: Work) -> None:
    """Ends when any of `works` does, cancelling the rest. Raises what that one raised."""
    await _until(asyncio.FIRST_COMPLETED, works)


async def all_of(*works: Work) -> None:
    """Ends when all have, or when one raises, which cancels the rest."""
    await _until(asyncio.FIRST_EXCEPTION, works)


async def _until(end: str, works: Iterable[Work]) -> None:
    tasks = [asyncio.create_task(work) for work in works]
    try:
        done, _ = await asyncio.wait(tasks, return_when=end)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


def run_until_stopped(run: Run, work: Work) -> None:
    async def stopped() -> None:
        while not run.stopping.is_set():
            await asyncio.sleep(0.1)

    asyncio.run(first_of(work, stopped()))
