"""Telling a caller's cancellation from one that a plugin aims at its own task.

asyncio does not say who cancelled a task. So the two can be told apart only in a task that serves
one caller, by asking that caller.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

GaveUp = Callable[[], bool]
"""Says whether the caller has stopped waiting."""


class CancelledFromWithin(Exception):
    """The task was cancelled, and not by its caller."""


def contained(error: BaseException, gave_up: GaveUp | None) -> BaseException:
    """`error`; but a cancellation that the caller did not ask for becomes an exception."""
    if isinstance(error, asyncio.CancelledError) and gave_up and not gave_up():
        return CancelledFromWithin()
    return error


async def clear_cancellations(gave_up: GaveUp) -> None:
    """Leave the current task fit for further use, unless its caller has given up."""
    loop = asyncio._get_running_loop()  # a closed host answers without one
    task = asyncio.current_task(loop) if loop else None
    if task and task.cancelling() and not gave_up():
        with suppress(asyncio.CancelledError):  # one that is still to be delivered
            await asyncio.sleep(0)
        while task.cancelling():
            task.uncancel()
