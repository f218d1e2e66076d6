"""Shortening the stack dump that Python prints when a worker crashes."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from plughost.sdk._application import Application

_HEADINGS = ("Fatal Python error: ", "Windows fatal exception: ")
_BODY = re.compile(r"  \S|(Current thread|Thread|Stack|Extension modules:)[ ']")


class _Position(threading.local):
    """Where a worker's output is in a dump. Each worker's output is logged by its own thread."""

    in_dump = False
    before_crash_site = False


@contextmanager
def brief_crash_dumps(app: Application, plugin: str) -> Iterator[None]:
    """Log only the cause and the place of each crash, and each of them only once.

    A batch runs a crashing row several times, so whole dumps would bury its summary.
    """
    position, shown = _Position(), set[str]()

    def passes(record: logging.LogRecord) -> bool:
        line = record.getMessage()
        if line.startswith(_HEADINGS):
            position.in_dump = True
        elif not (position.in_dump and _BODY.match(line)):
            position.in_dump = False
            return True
        elif position.before_crash_site and line.startswith("  File "):
            position.before_crash_site = False
        else:
            position.before_crash_site |= line.startswith(("Current thread 0x", "Stack "))
            return False
        is_new = line not in shown
        shown.add(line)
        return is_new

    log = app._identity.log.getChild(f"plugin.{plugin}")
    log.addFilter(passes)
    try:
        yield
    finally:
        log.removeFilter(passes)
