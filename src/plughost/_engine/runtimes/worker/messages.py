"""All that a host and its worker say to each other.

Each message travels with a number. A request brings a new one, and whatever belongs to that
request repeats it: its progress, its items, its cancellation, and its one `Answer` or `Failure`.
Each side numbers its own requests, and the kind of a message says whose request it belongs to.

What a plugin or a caller has made travels as a `payload` of JSON, which the channel does not read.
So a value that cannot be read fails its own request and no other.
"""

from typing import Any, NamedTuple


class Open(NamedTuple):
    """Import the plugin. The payload is its config."""

    entry: dict[str, Any]
    session: list[Any]
    secrets: list[str]
    only_import: bool
    """For a plugin that is a live object, and so has no manifest."""
    payload: bytes


class Step(NamedTuple):
    """Take a later step of the `Runtime`, by the name of its method."""

    name: str


class Invoke(NamedTuple):
    """Run an operation. The payload is its arguments."""

    name: str
    session: list[Any]
    context: str
    timeout: float
    output_bytes: int
    document_version: str | None
    safe_mode: bool
    native: bool
    retry: bool
    skip_backoff: bool
    only_validate: bool
    depth: int
    trace: dict[str, str]
    payload: bytes


class Cancel(NamedTuple):
    """The request is answered once its work has stopped."""


class Started(NamedTuple):
    """The worker has got as far as this request. It says so now and then, to show it is alive."""


class Progress(NamedTuple):
    done: float
    total: float | None
    text: str


class Item(NamedTuple):
    """One of a generator's. It is sent before the generator goes on, so no crash can lose it."""

    payload: bytes


class Taken(NamedTuple):
    """How many items have been read so far, and their size. A worker may be only so far ahead."""

    items: int
    size: int


class Answer(NamedTuple):
    """After a generator's last item, the payload is empty."""

    payload: bytes


class Failure(NamedTuple):
    """The payload is its data, if it has any."""

    declared: bool
    """Whether the handler returned it, and did not raise."""
    code: str
    message: str
    hint: str
    record_text: str
    fields: dict[str, str]
    in_validation: bool
    """Whether the arguments were refused, so that the handler was never started."""
    is_unclear: bool
    """Whether a sandbox may be its cause, though the worker cannot tell."""
    payload: bytes


class Nested(NamedTuple):
    """The worker's own request: call an operation. The payload is its arguments.

    It names no caller, since that is the plugin at the other end of the link.
    """

    outer: int
    """The number of the `Invoke` that it is made within."""
    name: str
    payload: bytes


class Withdraw(NamedTuple):
    """Cancel a `Nested` request, which then gets no `Reply`, unless that is already on its way."""


class Reply(NamedTuple):
    """To a `Nested` request. The payload is an envelope."""

    payload: bytes


class HandlerState(NamedTuple):
    """What a class-style plugin can change about its operation. It belongs to no request."""

    operation: str
    available: bool
    timeout: float | None


class Log(NamedTuple):
    """It belongs to no request."""

    level: int
    text: str


ToWorker = Open | Step | Invoke | Cancel | Taken | Reply
ToHost = Started | Progress | Item | Answer | Failure | Nested | Withdraw | HandlerState | Log
Message = ToWorker | ToHost

NO_REQUEST = -1
# Beside a result, a message may hold an error's text or a plugin's schemas.
SPARE_BYTES = 16 * 1024 * 1024
