import types
from collections.abc import Coroutine, Generator
from contextvars import copy_context
from typing import Any, TypeVar

Result = TypeVar("Result")


@types.coroutine
def in_own_context(work: Coroutine[Any, Any, Result]) -> Generator[Any, Any, Result]:
    """Await `work` in a copy of the context, so that calls in one task share no variable."""
    run = copy_context().run
    try:
        awaited = run(work.send, None)
        while True:
            try:
                yield awaited
            except BaseException as thrown:
                awaited = run(work.throw, thrown)
            else:
                awaited = run(work.send, None)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
