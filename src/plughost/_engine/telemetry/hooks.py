import inspect
import logging
from typing import Any

from plughost._engine.base.deadlines import within
from plughost._engine.base.explaining import explain
from plughost._engine.base.failures import is_interrupt
from plughost._engine.base.secrets import Secrets
from plughost._engine.base.wording import did_you_mean, sentences
from plughost._engine.model.events import EVENTS, Hook

HOOK_SECONDS = 10


class Events:
    """The one event bus. A hook can watch, but its failure changes nothing."""

    def __init__(self, log: logging.Logger, secrets: Secrets) -> None:
        self.hooks: dict[str, list[tuple[int, Hook]]] = {}
        self._log = log
        self._secrets = secrets

    def on(self, event: str, hook: Hook, priority: int = 50) -> None:
        if not callable(hook):
            raise TypeError(f"The hook for {event!r} must be callable, not {type(hook).__name__}.")
        if event not in EVENTS:
            self._log.warning(
                "%s", sentences(f"No event is named {event!r}.", did_you_mean(event, EVENTS))
            )
        hooks = [*self.hooks.get(event, ()), (priority, hook)]
        self.hooks[event] = sorted(hooks, key=lambda entry: -entry[0])

    def off(self, event: str, hook: Hook) -> None:
        # Equality, because `obj.method` is a new object each time it is written.
        if kept := [entry for entry in self.hooks.pop(event, ()) if entry[1] != hook]:
            self.hooks[event] = kept

    async def emit(self, event: str, /, **details: Any) -> None:
        for _, hook in self.hooks.get(event, ()):
            try:
                await within(HOOK_SECONDS, _run(hook, details))
            except BaseException as error:
                if is_interrupt(error):
                    raise
                self._log.error("A %s hook failed: %s", event, self._secrets.mask(explain(error)))


async def _run(hook: Hook, details: dict[str, Any]) -> None:
    if inspect.isawaitable(result := hook(**details)):
        await result
