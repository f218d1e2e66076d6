import itertools
import json
import os
import shlex
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from pathlib import Path

import psutil

from support.docs.blocks import read_blocks
from support.model_server import ModelServer
from support.overlay import Overlay
from support.world import REPOSITORY

PATIENCE = 240
NOT_IN_A_CLONE = shutil.ignore_patterns(".*", "__pycache__", "node_modules", "build", "dist")
SAVE_SHELL_STATE = """
import json, os, sys
with open(sys.argv[1], "w") as file:
    json.dump([os.getcwd(), dict(os.environ)], file)
"""


def follow(page, root):
    """Do what the page says, under `root`. Raises `PageError` at the first block that fails."""
    blocks = read_blocks(page)
    with ExitStack() as cleanup:
        reader = Reader(root, cleanup)
        for block in blocks:
            reader.do(block)
        reader.finish()


class Reader:
    def __init__(self, root, cleanup):
        self._root, self._cleanup = root, cleanup
        self._folder, self._clone = root / "work", root / "plughost"
        self._overlay = Overlay(root / "environment")
        self._logs = (root / f"output-{number}.txt" for number in itertools.count())
        self._python = self._server = None

        shutil.copytree(REPOSITORY, self._clone, ignore=NOT_IN_A_CLONE)
        self._folder.mkdir()
        shutil.copy(self._clone / "examples" / "tower.ifc", self._folder)
        make = self._overlay.bin / "make"
        make.write_text(f'#!/bin/sh\nexec {shutil.which("make")} -n -C "{self._clone}" "$@"\n')
        make.chmod(0o755)
        self._variables = {
            **{k: v for k, v in self._overlay.variables.items() if not k.startswith("XDG_")},
            **cleanup.enter_context(ModelServer()).environment,
            "HOME": str(root / "user"),
            "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")),
            "PLUGHOST_HOME": str(root / "home"),
        }
        (root / "user").mkdir()
        self._overlay.install(self._clone / "examples" / "plugins" / "company_checks")
        allow = [self._overlay.bin / "plughost", "plugins", "allow", "company_checks"]
        subprocess.run(allow, env=self._variables, cwd=self._folder, check=True)

    def do(self, block):
        block = replace(block, text=block.text.replace("/path/to/plughost", str(self._clone)))
        if block.title:
            file = self._folder / block.title
            if not file.resolve().is_relative_to(self._root.resolve()):
                raise block.error("its file lies outside the page's folder.")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(block.text, encoding="utf-8")
        elif block.kind == "python":
            self._run_python(block)
        elif block.kind == "sh server":
            self._start_server(block)
        elif block.kind in ("sh", "sh fails"):
            self._run_shell(block)

    def finish(self):
        if self._python:
            process, requests, _, block = self._python
            requests.close()
            if self._wait(process, block) != 0:
                raise block.error(f"the page's Python ended badly.\n{process.output()}")
        self._stop_server()

    def _run_shell(self, block):
        state = self._root / "shell-state.json"
        save = [str(self._overlay.python), "-IS", "-c", SAVE_SHELL_STATE, str(state)]
        at_exit = shlex.quote(shlex.join(save))
        process = self._start(_bash(f"trap {at_exit} EXIT\n{block.text}"))
        wanted = 1 if block.kind == "sh fails" else 0
        if (code := self._wait(process, block)) != wanted:
            raise block.error(f"it exited with {code}, not {wanted}.\n{process.output()}")
        folder, self._variables = json.loads(state.read_text())
        self._folder = Path(folder)

    def _run_python(self, block):
        if self._python is None:
            (their_in, our_out), (our_in, their_out) = os.pipe(), os.pipe()
            script = Path(__file__).with_name("interpreter.py")
            command = [self._overlay.python, "-u", script, str(their_in), str(their_out)]
            process = self._start(command, pass_fds=(their_in, their_out))
            os.close(their_in)
            os.close(their_out)
            requests = self._cleanup.enter_context(open(our_out, "w"))  # noqa: SIM115
            answers = self._cleanup.enter_context(open(our_in))  # noqa: SIM115
            self._python = process, requests, answers, block
        process, requests, answers, _ = self._python
        request = asdict(block) | {"folder": str(self._folder), "variables": self._variables}
        print(json.dumps(request), file=requests, flush=True)
        if failure := json.loads(answers.readline() or '"Python died."'):
            raise block.error(f"it failed.\n{failure}\n{process.output()}")

    def _start_server(self, block):
        self._stop_server()
        process = self._start(_bash(block.text), stdin=subprocess.PIPE)
        self._server = process, block
        deadline, quiet_polls = time.monotonic() + PATIENCE, 0
        # Some servers speak only on standard input, so falling idle counts as being up too.
        while process.poll() is None and quiet_polls < 40 and not _listens(process):
            if time.monotonic() > deadline:
                raise block.error(f"the server never came up.\n{process.output()}")
            quiet_polls = quiet_polls + 1 if _is_idle(process) else 0
            time.sleep(0.05)
        self._require_running(process, block)

    def _stop_server(self):
        if self._server:
            (process, block), self._server = self._server, None
            self._require_running(process, block)
            os.killpg(process.pid, signal.SIGINT)
            process.stdin.close()
            self._wait(process, block)
            if "Traceback (most recent call last)" in process.output():
                raise block.error(f"the server printed a traceback.\n{process.output()}")

    def _require_running(self, process, block):
        if process.poll() is not None:
            raise block.error(f"the server did not stay up.\n{process.output()}")

    def _start(self, command, stdin=subprocess.DEVNULL, **options):
        process = _Process(
            command, next(self._logs), cwd=self._folder, env=self._variables, stdin=stdin, **options
        )
        self._cleanup.callback(process.end_group)
        return process

    def _wait(self, process, block):
        try:
            return process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            raise block.error(f"it did not end.\n{process.output()}") from None


class _Process(subprocess.Popen):
    """Its output goes to a file, so that a child left in the background blocks nobody."""

    def __init__(self, command, log, **options):
        self._log = log
        with log.open("wb") as file:
            super().__init__(
                command,
                stdout=file,
                stderr=file,
                start_new_session=True,
                # A background job ignores Ctrl-C, and a server would inherit that.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
                **options,
            )

    def output(self):
        return self._log.read_text(encoding="utf-8", errors="replace")

    def end_group(self):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()
        if self.stdin:
            self.stdin.close()


def _bash(script):
    return ["bash", "-e", "-c", script]


def _family(process):
    first = psutil.Process(process.pid)
    return [first, *first.children(recursive=True)]


def _listens(process):
    with suppress(psutil.Error):
        sockets = (socket for one in _family(process) for socket in one.net_connections())
        return any(socket.status == psutil.CONN_LISTEN for socket in sockets)


def _is_idle(process):
    with suppress(psutil.Error):
        threads = (thread for one in _family(process) for thread in one.threads())
        return all(psutil.Process(t.id).status() == psutil.STATUS_SLEEPING for t in threads)
