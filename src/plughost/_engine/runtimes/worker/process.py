"""A worker as the operating system sees it: started, watched, and ended with all its children."""

import io
import json
import logging
import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

from plughost._engine.base.leases import Lease
from plughost._engine.base.secrets import Secrets
from plughost._engine.runtimes.sandbox.advice import Advice
from plughost._engine.runtimes.sandbox.reports import Audit, Reports
from plughost._engine.runtimes.worker.channel import socket_pair
from plughost._engine.runtimes.worker.forking import can_fork
from plughost._engine.runtimes.worker.launch import Launch

if sys.platform == "win32":
    from plughost._engine.runtimes.worker.windows import ProcessTree, fault_named

    start_afresh = ProcessTree
else:
    from plughost._engine.runtimes.worker.posix import ProcessTree, fault_named

    start_afresh = ProcessTree.afresh

_BOOT = Path(__file__).with_name("boot.py")
# On Windows an abort exits with an ordinary code, so only the fault handler's line tells of it.
_ABORTED, _CODE_OF_ABORT = "Fatal Python error: Aborted", 3
_LONGEST_LINE = 64 * 1024
_MEMORY_POLL_SECONDS = 0.02
_POLLS_PER_CENSUS = 12


class WorkerProcess:
    def __init__(self, launch: Launch, secrets: Secrets) -> None:
        self.kill_reason: str | None = None
        """Why the host ended it, if it did."""
        self._launch = launch
        self._secrets = secrets
        self._last_error_line = ""
        self._has_aborted = False
        self._ended = threading.Event()
        self._gateway: socket.socket | None
        """The line to its sandbox's gateway, if it has one."""
        with ExitStack() as if_failed, ExitStack() as their_ends:

            def new_line() -> tuple[socket.socket, socket.socket]:
                ours, theirs = socket_pair()
                return if_failed.enter_context(ours), their_ends.enter_context(theirs)

            # Or an upgrade could remove modules that it has yet to import.
            environment = launch.plan["environment"]
            self._lease = Lease(Path(environment)) if environment else None
            self.socket, channel = new_line()
            self._gateway, control = (None, None) if launch.upstreams is None else new_line()
            self._tree = self._spawn(channel, control)
            if_failed.pop_all()
        self._readers = [
            self._in_background(self._read_output, self._tree.root.stdout),
            self._in_background(self._forward, self._tree.root.stderr, logging.WARNING),
        ]
        if launch.memory_mb:
            self._in_background(self._watch_memory, launch.memory_mb)

    def sandbox_reports(self, in_flight: Callable[[], int], audit: Audit) -> Reports:
        reports = Reports(Advice.of(self._launch.plan), in_flight, audit)
        if self._gateway and self._launch.upstreams is not None:
            reports.listen(self._gateway, self._launch.upstreams)
        return reports

    def kill(self, kill_reason: str) -> None:
        self.kill_reason = self.kill_reason or kill_reason
        self._tree.kill()

    def wait(self, *, quote: bool) -> str:
        """End what is left of it, and say how it ended. `quote` adds its last line of errors."""
        code = self._tree.wait()
        self._ended.set()
        if self._lease:
            self._lease.release()
        for reader in self._readers:
            reader.join(timeout=1)
        if self.kill_reason:
            return self.kill_reason
        if fault := fault_named(code):
            return f"it was ended by {fault}"
        if self._has_aborted and code == _CODE_OF_ABORT:
            return "it was ended by an abort"
        saying = f", saying: {self._last_error_line}" if quote and self._last_error_line else ""
        return f"it exited with code {code}{saying}"

    def _spawn(self, channel: socket.socket, control: socket.socket | None) -> ProcessTree:
        plan: dict[str, Any] = self._launch.plan | {"scratch": None}
        variables = self._launch.variables
        if plan["sandbox"]:
            plan["scratch"] = scratch = os.path.realpath(tempfile.mkdtemp(prefix="sandbox-"))
            plan["control"] = control and control.fileno()
            variables = variables | {"HOME": scratch, "TMPDIR": scratch}
        # -I ignores PYTHONUTF8, and a plugin must read a text file as it would in the host.
        flags = ["-I", "-S", "-u", "-X", f"utf8={sys.flags.utf8_mode}"]
        flags += ["-B"] if sys.dont_write_bytecode or plan["sandbox"] else []
        arguments, folder = [*flags, str(_BOOT)], self._launch.folder
        if sys.platform == "linux" and can_fork(plan, variables):
            lines = [channel, control] if control else [channel]
            root = self._launch.fork_servers.fork(arguments, plan, variables, lines)
            tree = ProcessTree(root, {"variables": variables, "folder": str(folder)})
        else:
            tree = start_afresh(
                [*arguments, plan["name"]],
                channel,
                **({"pass_fds": [control.fileno()]} if control else {}),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=variables,
                cwd=folder if folder.is_dir() else None,
            )
        assert tree.root.stdin is not None
        with suppress(OSError), tree.root.stdin as stdin:  # if it is dead, the channel will tell
            stdin.write(json.dumps(plan | tree.plan).encode() + b"\n")
        return tree

    def _read_output(self, stream: IO[bytes]) -> None:
        self._forward(stream, logging.INFO)

    def _forward(self, stream: IO[bytes], level: int) -> None:
        with io.TextIOWrapper(stream, "utf-8", "replace", newline="\n") as lines:
            rest = ""
            while text := rest + (piece := lines.readline(_LONGEST_LINE)):
                is_whole = len(piece) < _LONGEST_LINE or piece.endswith("\n")
                cut = len(text) if is_whole else self._secrets.safe_cut(text)
                text, rest = self._secrets.mask(text[:cut]).rstrip(), text[cut:]
                if text:
                    self._note(text, level)

    def _note(self, text: str, level: int) -> None:
        if level == logging.WARNING:
            self._last_error_line = text
            self._has_aborted |= text == _ABORTED
        self._launch.log.log(level, "%s", text)

    def _watch_memory(self, most_mb: int) -> None:
        # Resident memory, not RLIMIT_AS: threads and BLAS reserve far more than they ever use.
        import psutil

        family: list[int] = []
        most, polls = most_mb * 1024 * 1024, 0
        while not self._ended.wait(_MEMORY_POLL_SECONDS):
            with suppress(psutil.Error):
                if not family or polls % _POLLS_PER_CENSUS == 0:
                    family = self._tree.members()
            # The quick sum counts the pages that forked children share once for each of them.
            if _bytes_used(family, exact=False) > most and _bytes_used(family, exact=True) > most:
                self.kill(f"it went over its memory limit (memory_mb = {most_mb})")
                return
            polls += 1

    def _in_background(self, function: Any, *arguments: Any) -> threading.Thread:
        name = f"worker {self._launch.plan['name']}"
        thread = threading.Thread(target=function, args=arguments, name=name, daemon=True)
        thread.start()
        return thread


def _bytes_used(processes: list[int], *, exact: bool) -> int:
    import psutil

    used = 0
    for pid in processes:
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            resident = process.memory_info().rss
            if sys.platform == "linux" and exact and len(processes) > 1:
                with suppress(psutil.AccessDenied):
                    resident = process.memory_full_info().pss
            used += resident
    return used
