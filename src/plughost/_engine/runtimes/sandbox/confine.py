"""Making the kernel enforce a sandbox policy on this process, for good.

Landlock decides which files it reaches, and whom it can trace. Seccomp filters close what Landlock
leaves open, and hand the calls that neither can judge to the supervisor.
"""

import json
import os
import socket
import stat
import sys
from importlib import import_module
from typing import Any

from landlockpy import AccessFS, AccessNet, Ruleset, Scope
from landlockpy.flags import fs_for_abi, scope_for_abi

from plughost._engine.runtimes.sandbox import filters
from plughost._engine.runtimes.sandbox.kernel import drop_root_powers, open_real, path_of
from plughost.contract._capability import Capability

_READ = AccessFS.READ_FILE | AccessFS.READ_DIR
_WRITE = (
    AccessFS.WRITE_FILE
    | AccessFS.TRUNCATE
    | AccessFS.MAKE_REG
    | AccessFS.MAKE_DIR
    | AccessFS.MAKE_SYM
    | AccessFS.MAKE_FIFO
    | AccessFS.REMOVE_FILE
    | AccessFS.REMOVE_DIR
    | AccessFS.REFER
)
_OF_A_FILE = AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE | AccessFS.EXECUTE


def confine(policy: dict[str, Any], scratch: str, supervisor: socket.socket) -> None:
    """Call this before any thread starts: one that exists already would stay free."""
    _restrict_files(policy, scratch)
    drop_root_powers()
    with supervisor:
        if supervised := filters.install(policy):
            listener, names = supervised
            # Not `send_fds`, which may import a module. Until this is sent, opening one would hang.
            rights = socket.SOL_SOCKET, socket.SCM_RIGHTS, listener.to_bytes(4, sys.byteorder)
            supervisor.sendmsg([json.dumps(names).encode()], [rights])
            # With it, the plugin could answer its own calls.
            os.close(listener)
    # Only now, so that a variable such as LD_PRELOAD acts on nothing outside the sandbox.
    os.environ.update(policy["variables"])
    if sys.version_info >= (3, 14) and Capability.SYSTEM_CALL not in policy["granted"]:
        _fork_by_default()


def _fork_by_default() -> None:
    """The usual default starts a Python, even for the locks of a ThreadPool."""
    default = import_module("multiprocessing.context")._default_context
    # Not `set_start_method`, which the plugin could then no longer call.
    default._default_context = default.get_context("fork")


def _restrict_files(policy: dict[str, Any], scratch: str) -> None:
    may_execute = policy["is_program"] or Capability.SYSTEM_CALL in policy["granted"]
    read = _READ | AccessFS.EXECUTE if may_execute else _READ
    rules = [(path, read) for path in (*policy["read"], f"/proc/{os.getpid()}", scratch)]
    rules += [(path, AccessFS.READ_DIR) for path in (*policy["list"], "/proc")]
    writable = (*policy["write"], *policy["document"], os.devnull, scratch)
    rules += [(path, _WRITE) for path in writable]
    with Ruleset(
        handled_fs=fs_for_abi(policy["abi"]),
        handled_net=AccessNet.NONE,
        scoped=scope_for_abi(policy["abi"]) & (Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET),
        best_effort=False,
    ) as ruleset:
        for path, access in rules:
            try:
                file = open_real(path)
            except OSError:  # it is absent, or no longer what the host has checked
                continue
            is_folder = stat.S_ISDIR(os.fstat(file).st_mode)
            ruleset.allow_path(path_of(file), access if is_folder else access & _OF_A_FILE)
            # A rule holds for an inode, and /proc makes new ones for files that are not in use.
            if path.startswith("/proc/"):
                os.set_inheritable(file, policy["is_program"])
            else:
                os.close(file)
        ruleset.restrict()
