import logging
from collections.abc import Iterator
from contextlib import contextmanager

from plughost.contract._errors import PluginError
from plughost.sdk._application import Application


@contextmanager
def failures_told_once(app: Application) -> Iterator[list[str]]:
    """Hold back the engine's log of plugins that fail, since the command may report them itself.

    It adds what it prints to the list. Failures that are not in there are logged at the end.
    """
    log = app._identity.log
    printed: list[str] = []
    held: list[tuple[logging.LogRecord, PluginError]] = []

    def passes(record: logging.LogRecord) -> bool:
        match record.args:
            case (PluginError() as failure,):
                held.append((record, failure))
                return False
        return True

    log.addFilter(passes)
    try:
        yield printed
    finally:
        log.removeFilter(passes)
        for record, failure in held:
            if not any(failure.message in text for text in printed):
                log.handle(record)
