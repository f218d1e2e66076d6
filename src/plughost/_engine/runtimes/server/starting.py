"""Starting or reaching a server, and explaining its failures with what it has said."""

import asyncio
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plughost._engine.base.extras import require_extra
from plughost._engine.base.failures import host_error
from plughost._engine.base.files import write_atomically
from plughost._engine.base.shell import toml_argument
from plughost._engine.base.threads import in_thread
from plughost._engine.discovery.launchers import fetching_warning
from plughost._engine.model.candidate import Candidate
from plughost._engine.model.runtime import HostContext, OnChange
from plughost._engine.runtimes.sandbox.advice import DENIED
from plughost._engine.runtimes.sandbox.reports import Audit, Reports
from plughost._engine.runtimes.server.process import ServerProcess, most_message_bytes
from plughost._engine.runtimes.worker.launch import Launch
from plughost.contract._errors import ErrorCode, PluginError

if TYPE_CHECKING:
    from plughost._engine.runtimes.server.connection import Connection
    from plughost._engine.runtimes.server.peer import Peer

_MOST_CHARACTERS_READ = 10_000
_TOKEN = toml_argument(["Bearer ", {"env": "NAME"}])
_QUOTED = re.compile(r"""(?<=['"])[\w.][^\s'"]*(?=['"])""")
_LACKS_A_NAME = re.compile(r"cannot import name|\b(ModuleNotFound|Attribute|Type)Error\b")
_OLDER_SDK = (
    "Its package may have been written for an older library than it has got. To install the "
    'older SDK with it, run its add-mcp command again with one more option: --package "mcp<2"'
)
_MAY_BE_DENIED = re.compile(
    "could not be obtained|cannot create|unable to create|readonly", re.IGNORECASE
)


class Starter:
    def __init__(
        self,
        candidate: Candidate,
        launch: Launch | None,
        headers: Mapping[str, str],
        output_bytes: int,
        handshake_note: Path,
        context: HostContext,
        audit_refusal: Audit,
    ) -> None:
        """`launch` is for a command, and `headers` are for a URL.

        The file `handshake_note` exists if this very program knows only the older handshake.
        """
        assert candidate.server is not None
        self.name, self.version, self.secrets = candidate.name, candidate.version, context.secrets
        self.is_local = launch is not None
        self._server = candidate.server
        self._launch = launch
        self._headers = headers
        self._output_bytes = output_bytes
        self._handshake_note = handshake_note
        self._identity = context.identity
        self._audit_refusal = audit_refusal
        self._process: ServerProcess | None = None
        self._reports: Reports | None = None
        self._connection: Connection | None = None

    @property
    def may_probe(self) -> bool:
        """Whether to ask for the newest protocol, before falling back to the older handshake."""
        has_rejected = self._process and self._process.rejects_discovery
        return not has_rejected and not self._handshake_note.exists()

    def handshake_ended(self, *, succeeded: bool) -> None:
        if (process := self._process) is None:
            return
        process.is_probed = False
        with suppress(OSError):  # it is only a cache
            if process.rejects_discovery:
                write_atomically(self._handshake_note, b"", durable=False)
            elif not succeeded:
                self._handshake_note.unlink()

    async def connect(
        self, on_change: OnChange, on_new_tools: Callable[[], None], probe: bool
    ) -> "Connection":
        require_extra("mcp", f"The MCP server {self.name!r}", also=["jsonschema_rs"])
        inbox = self._spawn(self._launch, probe) if self._launch else None
        await in_thread(import_module, f"{__package__}.calls")

        from plughost._engine.runtimes.server.connection import Connection
        from plughost._engine.runtimes.server.http import HttpPeer
        from plughost._engine.runtimes.server.stdio import StdioPeer

        peer: Peer
        if self._process and inbox:
            peer = StdioPeer(self._process, inbox)
        else:
            key = ("plugin", self.name, "mcp", "headers", "Authorization")
            set_key = self._identity.settings_command("set", key, _TOKEN)
            most_bytes = most_message_bytes(self._output_bytes)
            peer = HttpPeer(str(self._server.url), self._headers, most_bytes, set_key)
        self._connection = Connection(peer, self._identity, on_change, on_new_tools, probe=probe)
        return self._connection

    async def abandon(self) -> None:
        """End a process that no connection has taken over."""
        if process := self._process:
            process.stop_delivering()
            process.kill("it was stopped")
            process.socket.close()
            await in_thread(lambda: process.wait(quote=False))

    def warn(self, text: str) -> None:
        self._identity.log.warning("%r: %s", self.name, self.secrets.mask(text))

    def failure(self, what: str, error: Exception) -> PluginError:
        """For a step that has raised."""
        from plughost._engine.runtimes.server.connection import ServerLost

        assert self._connection is not None
        cause = error if isinstance(error, ServerLost) else self._connection.peer.described(error)
        return self.explained(f"The server {self.name!r} {what}: {cause}.")

    def explained(
        self, message: str, hint: str = "", code: str = ErrorCode.PLUGIN_ERROR, since: float = 0
    ) -> PluginError:
        """With its last words, which are kept from the records: they may quote an argument."""
        words = self._process.last_words() if self._process else ""
        hints = [self._connection.peer.hint if self._connection else "", hint]
        if not any(hints):
            show = self._identity.command("plugins", "show", self.name)
            hints = [f"Check its {'command' if self.is_local else 'URL'}, which this shows: {show}"]
            if warning := fetching_warning(self._identity, self.name, self._server.command):
                hints.append(warning)
            if self.version and _LACKS_A_NAME.search(words):
                hints.append(_OLDER_SDK)
        whole = f"{message} Its last words were:\n{words}" if words else message
        error = host_error(code, whole, "\n".join(filter(None, hints)), record=message)
        return self.with_sandbox_advice(error, since, is_unclear=not since)

    def with_sandbox_advice(
        self, error: PluginError, since: float, *, is_unclear: bool = False
    ) -> PluginError:
        """A server tells of a refusal only in its own words, so the cause is a guess.

        `since` is when the call began, or 0 if the server has failed to start.
        """
        if not (self._reports and self._process and (launch := self._launch)):
            return error
        lines = error.message[-_MOST_CHARACTERS_READ:].splitlines()
        denials = [line for line in lines if DENIED.search(line)]
        # A server may keep the cause to its log, and name a path as it was given.
        denials = denials or self._process.denials_since(since)
        denials += [_QUOTED.sub(lambda path: f"{launch.folder / path[0]}", one) for one in denials]
        advice = self._reports.advice
        guess = advice.guess_program(denials) or advice.guess_path(denials)
        guess_from_words = advice.guess_unread if since else advice.guess_missing_program
        if guess := guess or guess_from_words(lines):
            error.hint = "\n".join(filter(None, (error.hint, guess)))
        is_unclear = is_unclear or bool(denials) or any(map(_MAY_BE_DENIED.search, lines))
        return self._reports.explain(error, since, is_unclear and not guess)

    def _spawn(self, launch: Launch, probe: bool) -> asyncio.Queue[dict[str, Any] | None]:
        inbox: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()
        loop = asyncio.get_running_loop()

        def deliver(message: dict[str, Any] | None) -> None:
            loop.call_soon_threadsafe(inbox.put_nowait, message)

        try:
            self._process = ServerProcess(launch, self.secrets, deliver)
        except OSError as error:
            raise PluginError(
                f"Cannot start the server {self.name!r}: {error}.",
                "Check the system's limits on processes and files.",
            ) from None
        self._process.is_probed = probe
        if launch.plan["sandbox"]:
            self._reports = self._process.sandbox_reports(self._in_flight, self._audit_refusal)
        return inbox

    def _in_flight(self) -> int:
        return self._connection.in_flight if self._connection else 1
