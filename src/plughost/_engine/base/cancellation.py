"""Telling a caller's cancellation from one that a plugin aims at its own task."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

Result = TypeVar("Result")

GaveUp = Callable[[], bool]
"""Says whether the caller has stopped waiting."""


class CancelledFromWithin(Exception):
    """The task was cancelled, and not by its caller."""


async def contained(work: Awaitable[Result], gave_up: GaveUp) -> Result:
    """Await `work` in a task that serves only this caller, and leave that task fit for use.

    asyncio does not say who cancelled a task, so in a task that others may cancel, as an
    application's own is, the two cannot be told apart.
    """
    task = asyncio.current_task()
    assert task is not None
    try:
        return await work
    except asyncio.CancelledError as error:
        if gave_up():
            raise
        raise CancelledFromWithin from error
    finally:
        if task.cancelling() and not gave_up():
            with suppress(asyncio.CancelledError):  # one that is still to be delivered
                await asyncio.sleep(0)
            while task.cancelling():
                task.uncancel()
