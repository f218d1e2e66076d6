"""Making the kernel enforce a sandbox policy on this process, for good.

Landlock decides which files it reaches, and whom it can signal or trace. A seccomp filter closes
what Landlock leaves open: sockets of every kind, starting programs, and file metadata.
"""

import ctypes
import errno
import os
import socket
import stat
from contextlib import suppress
from typing import Any

import pyseccomp as seccomp
from landlockpy import AccessFS, AccessNet, Ruleset, Scope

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

_NEVER = """
    chmod fchmod fchmodat chown fchown lchown fchownat chown32 fchown32 lchown32
    utime utimes futimesat utimensat utimensat_time64
    setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr
    ptrace process_vm_readv process_vm_writev pidfd_getfd kcmp perf_event_open bpf userfaultfd
    io_uring_setup io_uring_enter io_uring_register socketcall
    unshare setns add_key request_key keyctl syslog fanotify_init inotify_add_watch
    ipc shmget shmat shmctl msgget msgsnd msgrcv msgctl semget semop semtimedop semctl
    mq_open mq_unlink ioprio_set
"""
_ONLY_ON_ITSELF = ("prlimit64", "sched_setscheduler", "sched_setparam", "sched_setattr")
# Later calls include new ways to chmod and setxattr. Libraries fall back when told ENOSYS.
_UNREVIEWED_CALLS = range(451, 512)
# FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR and FS_IOC_ENABLE_VERITY work on a file opened for reading.
_METADATA_IOCTLS = (0x40086602, 0x401C5820, 0x40806685)
_CAPABILITY_VERSION_3 = 0x20080522
_LOW_32_BITS = 0xFFFFFFFF
_SOCKET_TYPE_BITS = 0xF


def confine(policy: dict[str, Any], scratch: str) -> None:
    """Call this before any thread starts: one that exists already would stay free."""
    _restrict_files(policy, scratch)
    _drop_root_powers()
    _restrict_system_calls(policy["granted"])


def _restrict_files(policy: dict[str, Any], scratch: str) -> None:
    read = _READ | AccessFS.EXECUTE if Capability.SYSTEM_CALL in policy["granted"] else _READ
    rules = [(path, read) for path in (*policy["read"], "/proc/self", scratch)]
    rules += [(path, AccessFS.READ_DIR) for path in policy["list"]]
    rules += [(path, _WRITE) for path in (*policy["write"], os.devnull, scratch)]
    scoped = Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET
    with Ruleset(handled_net=AccessNet.NONE, scoped=scoped) as ruleset:
        if ruleset.scoped != scoped:
            raise SystemExit("this kernel's Landlock cannot keep signals inside a sandbox")
        for path, access in rules:
            with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                is_folder = stat.S_ISDIR(os.stat(path).st_mode)
                ruleset.allow_path(path, access if is_folder else access & _OF_A_FILE)
        ruleset.restrict()


def _drop_root_powers() -> None:
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    nothing = (ctypes.c_uint32 * 6)()
    if ctypes.CDLL(None, use_errno=True).capset(header, nothing):
        raise OSError(ctypes.get_errno(), "cannot drop capabilities")


def _restrict_system_calls(granted: list[str]) -> None:
    rules = seccomp.SyscallFilter(seccomp.ALLOW)

    def refuse(call: str | int, *when: seccomp.Arg, answer: int = errno.EPERM) -> None:
        rules.add_rule(seccomp.ERRNO(answer), call, *when)

    for name in _NEVER.split():
        refuse(name)
    for name in _ONLY_ON_ITSELF:
        refuse(name, seccomp.Arg(0, seccomp.NE, 0))
    refuse("setpriority", seccomp.Arg(0, seccomp.NE, os.PRIO_PROCESS))
    refuse("setpriority", seccomp.Arg(1, seccomp.NE, 0))
    for number in _UNREVIEWED_CALLS:
        refuse(number, answer=errno.ENOSYS)
    for request in _METADATA_IOCTLS:
        refuse("ioctl", seccomp.Arg(1, seccomp.MASKED_EQ, _LOW_32_BITS, request))

    # asyncio needs a stream pair. A datagram pair could be aimed at any Unix socket.
    for kind in set(range(_SOCKET_TYPE_BITS + 1)) - {socket.SOCK_STREAM}:
        refuse("socketpair", seccomp.Arg(1, seccomp.MASKED_EQ, _SOCKET_TYPE_BITS, kind))
    refuse("socketpair", seccomp.Arg(0, seccomp.NE, socket.AF_UNIX))
    if Capability.NETWORK_ACCESS in granted:
        for family in set(range(socket.AF_INET6)) - {socket.AF_INET}:
            refuse("socket", seccomp.Arg(0, seccomp.EQ, family))
        refuse("socket", seccomp.Arg(0, seccomp.GT, socket.AF_INET6))
    else:
        refuse("socket")
    if Capability.SYSTEM_CALL not in granted:
        refuse("execve")
        refuse("execveat")
    rules.load()
