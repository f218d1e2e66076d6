"""What every command shares: options, safe output, and how a failure ends the program."""

import errno
import json
import logging
import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

from plughost._engine.base.files import cure_for, reporting_broken_pipe, working_folder
from plughost._engine.base.secrets import mask_all
from plughost.cli._windows import lost_quotes_advice, use_utf8_output
from plughost.contract._errors import ErrorCode, PluginError
from plughost.sdk._application import Application

BuildFlag = Annotated[
    bool, typer.Option("--build", help="Also accept source packages. Building one runs its code.")
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document, for scripts.")]
OpenOption = Annotated[
    Path | None,
    typer.Option(
        "--open",
        metavar="PATH",
        help="Open this file or folder as the document that operations work on.",
    ),
]
ReloadFlag = Annotated[
    bool, typer.Option("--reload", help="Apply changes to plugins and settings while running.")
]
HostOption = Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")]
PortOption = Annotated[
    int,
    typer.Option(min=0, max=65535, metavar="N", help="The port to listen on; 0 picks a free one."),
]
AllowHostOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME",
        help="Also accept requests for this host name, such as a proxy's. May be repeated.",
    ),
]
LoadTimeoutOption = Annotated[
    float,
    typer.Option(
        metavar="SECONDS",
        help="The time that a plugin gets for each of importing, registering and starting.",
    ),
]
SaveOption = Annotated[
    Path | None,
    typer.Option(
        "--save",
        metavar="FOLDER",
        help="Save the files that results contain in this folder. Nothing is overwritten.",
    ),
]
StreamFlag = Annotated[
    bool,
    typer.Option("--stream", help="Print each item as it arrives, as one JSON envelope per line."),
]
YesFlag = Annotated[
    bool, typer.Option("--yes", "-y", help="Answer yes instead of being asked for confirmation.")
]

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def check_timeout(seconds: float) -> None:
    if not 0 < seconds < math.inf:
        raise typer.BadParameter("It must be a number of seconds above 0.", param_hint="--timeout")


def as_text(value: object) -> str:
    """Escape the control characters in untrusted text, so that no terminal obeys them."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(value))


class Output:
    """A command's own standard output, which no plugin can write to."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def line(self, text: object = "") -> None:
        self._print(as_text(text))

    def json(self, document: Any, indent: int | None = 2) -> None:
        self._print(json.dumps(document, indent=indent))

    def _print(self, text: str) -> None:
        try:
            with reporting_broken_pipe():
                print(text, file=self.stream, flush=True)
        except BrokenPipeError:  # a reader such as `head` has stopped, which needs no message
            raise
        except OSError as error:
            raise unwritable_output(error) from None


def unwritable_output(error: OSError) -> PluginError:
    return PluginError(
        f"Cannot write to standard output: {error.strerror}.",
        "Send it to a place with room. What the command did before this is done.",
        code="os_error",
    )


def note(text: object) -> None:
    """Print a message for the user on standard error."""
    with suppress(OSError):  # there is nowhere left to say so
        print(as_text(text), file=sys.stderr, flush=True)


def note_error(error: PluginError) -> None:
    note_failure(f"Error: {error.message}", error.hint)


def note_failure(*lines: str) -> None:
    note("\n".join(filter(None, [*lines, lost_quotes_advice()])).rstrip())


def as_plugin_error(error: PluginError | OSError) -> PluginError:
    if isinstance(error, PluginError):
        return error
    if error.errno == errno.ENOENT and not os.path.isabs(error.filename or ""):
        try:
            working_folder()
        except PluginError as deleted:
            return deleted
    if not error.strerror:
        return PluginError(error, code="os_error")
    subject = f"Cannot use {error.filename}" if error.filename else "The system refused"
    hint = f"{cure_for(error, 'Fix that')}, and try again."
    return PluginError(f"{subject}: {error.strerror.rstrip('.')}.", hint, code="os_error")


@contextmanager
def command(app: Application, *, as_json: bool = False) -> Iterator[Output]:
    """Wrap a command's body, and turn a `PluginError` into a message and exit code 1."""
    if sys.stderr is None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        sys.stderr = open(2, "w", closefd=False)  # noqa: SIM115
    if sys.stdout is None:
        hint = f"To discard the output, redirect it to {os.devnull}."
        note_error(PluginError("Standard output is closed, so nothing was done.", hint))
        raise typer.Exit(1)
    use_utf8_output()  # again, since an application may have mounted this in its own program
    with _logging_to_stderr(app), _private_stdout() as stream:
        output = Output(stream)
        try:
            yield output
        except BrokenPipeError:
            raise
        except (PluginError, OSError) as raised:
            error = as_plugin_error(raised)
            if as_json:
                # The default code would blame a plugin for, say, a file that is not there.
                code = "command_failed" if error.code == ErrorCode.PLUGIN_ERROR else error.code
                cause = {"code": code, "message": error.message, "hint": error.hint}
                with suppress(PluginError):  # writing the output may be what failed
                    output.json({"ok": False, "error": cause})
            note_error(error)
            raise typer.Exit(1) from None


@contextmanager
def _private_stdout() -> Iterator[TextIO]:
    """Send what plugins print, from Python, C or a child process, to standard error."""
    original = sys.stdout
    encoding = original.encoding
    original.flush()
    sys.stdout = sys.stderr
    if original is not sys.__stdout__:  # another program runs us in its process, and captures this
        try:
            yield original
        finally:
            sys.stdout = original
        return
    # This is never undone, since a plugin's thread or exit handler may print after the command.
    stream = open(os.dup(1), "w", encoding=encoding, errors="backslashreplace")  # noqa: SIM115
    os.dup2(2, 1)
    try:
        yield stream
    except KeyboardInterrupt:
        # Closing would otherwise wait for a stalled reader to take the rest of a line.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        raise
    finally:
        with suppress(OSError):  # every line was flushed, and any failure reported then
            stream.close()


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            note(mask_all(self.format(record)))
        except Exception:
            self.handleError(record)


@contextmanager
def _logging_to_stderr(app: Application) -> Iterator[None]:
    """Handle the root logger, so that what plugins and asyncio log is masked and escaped too."""
    log = app._identity.log
    if log.hasHandlers():  # the application has set up logging of its own
        yield
        return
    handler = _NoteHandler()
    # Some libraries, Dask among them, turn their own INFO records on.
    handler.addFilter(lambda one: one.levelno > logging.INFO or one.name.startswith(f"{log.name}."))
    logging.root.addHandler(handler)
    log.getChild("plugin").setLevel(logging.INFO)  # what an isolated plugin prints
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
