"""The seccomp filters of a sandbox: the system calls that it refuses, and those it hands over.

The kernel runs every filter and takes the strictest answer, so a refusal in one always holds.
"""

import ctypes
import errno
import fcntl
import os
import socket
import stat
import struct
import sys
import termios
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import pyseccomp as seccomp

from plughost._engine.runtimes.sandbox.kernel import (
    AT_FDCWD,
    SOCKET_TYPE_BITS,
    memory_file,
    system_call,
)
from plughost.contract._capability import Capability

# The first Landlock ABI that has each of these.
_ABI_WITH_TRUNCATE, _ABI_WITH_SIGNALS = 3, 6
_ABI_OF_LINUX_5_19, _ABI_OF_LINUX_6_2 = 2, 3

_NEVER = """
    chown32 fchown32 lchown32 truncate64
    ptrace process_vm_readv process_vm_writev pidfd_getfd kcmp perf_event_open bpf userfaultfd
    io_uring_setup io_uring_enter io_uring_register socketcall
    unshare setns add_key request_key keyctl syslog fanotify_init inotify_add_watch
    ipc shmget shmat shmctl msgget msgsnd msgrcv msgctl semget semop semtimedop semctl
    mq_open mq_unlink ioprio_set
"""
_ONLY_ON_ITSELF = ("prlimit64", "sched_setscheduler", "sched_setparam", "sched_setattr")
# Libraries fall back to an older call when told ENOSYS. A filter cannot see the flags of the
# first two, and the later calls include new ways to chmod and setxattr.
_UNKNOWN = ("clone3", "openat2", "utimensat_time64", *range(451, 512))
_METADATA = """
    chmod fchmod fchmodat chown fchown lchown fchownat utime utimes futimesat utimensat
    setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr
"""
_SIGNALS = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo"
_FLAGS_OF_OPEN = {"open": 1, "openat": 2}

# Any other ioctl may change a file that is open for reading, drive a device, or aim a signal.
_IOCTLS = (
    *(termios.FIONREAD, termios.FIONBIO, termios.FIOCLEX, termios.FIONCLEX, termios.TIOCOUTQ),
    *(0x40049409, 0x4020940D),  # FICLONE and FICLONERANGE, which need a file open for writing
    *(0x80086601, 0x801C581F, 0xC020660B),  # FS_IOC_GETFLAGS, _FSGETXATTR and _FIEMAP
    *(0x8910, 0x8912, 0x8913, 0x8915, 0x8919, 0x891B),  # SIOCGIF…, which list the interfaces
    *(0x8921, 0x8927, 0x8933),
)
# FS_IOC_SETFLAGS, _FSSETXATTR and _ENABLE_VERITY: a caller should not take these as unsupported.
_METADATA_IOCTLS = (0x40086602, 0x401C5820, 0x40806685)
_NEW_USER_NAMESPACE = 0x10000000
_F_SETOWN_EX = 15
# IP_OPTIONS, IPV6_2292RTHDR, _2292PKTOPTIONS and _RTHDR send packets by way of another address.
# With TCP_FASTOPEN_CONNECT, a later send connects.
_ROUTING_OPTIONS = ((0, 4), (41, 5), (41, 6), (41, 57), (6, 30))
_FLAGS_OF_SEND = {"sendto": 3, "sendmsg": 2, "sendmmsg": 3}

_SET_MODE_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 1 << 3, 1 << 5
_LOAD_WORD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_INSTRUCTION = struct.Struct("HBBI")


class Rule(NamedTuple):
    call: str | int
    when: tuple[seccomp.Arg, ...] = ()
    answer: int | None = errno.EPERM
    """The errno, unless a supervisor takes the call. None lets the call run."""


def install(policy: dict[str, Any]) -> tuple[int, dict[int, str]] | None:
    """Return the listener for the supervisor, and the names of the calls that it will get."""
    supervised = list(_supervised(policy))
    flags = _NEW_LISTENER | (_WAIT_KILLABLE if policy["abi"] >= _ABI_OF_LINUX_5_19 else 0)
    listener = None
    try:
        listener = _load(_compiled(supervised, seccomp.NOTIFY), flags)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        if policy["gateway"]:
            raise SystemExit(
                "hosts and proxy passwords need a seccomp listener, and the one that a process "
                "can have is taken by a container or a sandbox around this one"
            ) from None
        _load(_compiled(rule for rule in supervised if rule.answer))
    _load(_only_known_ioctls())
    _load(_compiled(_refused(policy)))
    names = {_number(str(rule.call)): str(rule.call) for rule in supervised}
    return None if listener is None else (listener, names)


def _refused(policy: dict[str, Any]) -> Iterator[Rule]:
    yield from map(Rule, _NEVER.split())
    yield from (Rule(call, answer=errno.ENOSYS) for call in _UNKNOWN)
    yield from (Rule(call, (seccomp.Arg(0, seccomp.NE, 0),)) for call in _ONLY_ON_ITSELF)
    yield Rule("setpriority", (seccomp.Arg(0, seccomp.NE, os.PRIO_PROCESS),))
    yield Rule("setpriority", (seccomp.Arg(1, seccomp.NE, 0),))
    yield from (Rule("ioctl", (_equals(1, request),)) for request in _METADATA_IOCTLS)
    # In a namespace of its own, a path or a process id would mean another thing to the supervisor.
    yield Rule("clone", (_has(0, _NEW_USER_NAMESPACE),))
    # If the supervisor had gone, a listener of the plugin's own could let its calls through.
    yield Rule("seccomp", (_equals(0, _SET_MODE_FILTER), _has(1, _NEW_LISTENER)))
    if Capability.SYSTEM_CALL not in policy["granted"]:
        yield from map(Rule, ["execveat"] if policy["is_program"] else ["execve", "execveat"])
    if policy["abi"] < _ABI_WITH_SIGNALS:
        yield Rule("pidfd_send_signal", answer=errno.ENOSYS)
        for call in ("fcntl", "fcntl64"):
            yield from (Rule(call, (_equals(1, one),)) for one in (fcntl.F_SETOWN, _F_SETOWN_EX))
    yield from _refused_for_files(policy)
    yield from _refused_for_sockets(policy)


def _refused_for_files(policy: dict[str, Any]) -> Iterator[Rule]:
    for call, flags in _FLAGS_OF_OPEN.items():
        # Landlock asks nothing of an open that is neither for reading nor for writing.
        yield Rule(call, (_has(flags, os.O_ACCMODE),), errno.EACCES)
        if policy["abi"] < _ABI_WITH_TRUNCATE:
            yield Rule(call, (_equals(flags, os.O_TRUNC, os.O_TRUNC | os.O_ACCMODE),), errno.EACCES)
    for bit in (stat.S_ISUID, stat.S_ISGID):
        for call, mode in {"creat": 1, "mknod": 1, "mknodat": 2}.items():
            yield Rule(call, (_has(mode, bit),))
        for call, flags in _FLAGS_OF_OPEN.items():
            for creating in (os.O_CREAT, os.O_TMPFILE):
                yield Rule(call, (_has(flags, creating), _has(flags + 1, bit)))


def _refused_for_sockets(policy: dict[str, Any]) -> Iterator[Rule]:
    online = Capability.NETWORK_ACCESS in policy["granted"]
    families = {socket.AF_UNIX, *((socket.AF_INET, socket.AF_INET6) if online else ())}
    yield from (Rule("socket", (when,)) for when in _none_of(0, families))
    yield Rule("socketpair", (seccomp.Arg(0, seccomp.NE, socket.AF_UNIX),))
    # A datagram socket can send to any address, without connecting.
    for kind in set(range(SOCKET_TYPE_BITS + 1)) - {socket.SOCK_STREAM}:
        is_kind = _equals(1, kind, SOCKET_TYPE_BITS)
        # Rust starts programs with such a pair. Before Linux 6.2, half of one could connect anew.
        if kind != socket.SOCK_SEQPACKET or policy["abi"] < _ABI_OF_LINUX_6_2:
            yield Rule("socketpair", (is_kind,))
        is_unix = seccomp.Arg(0, seccomp.EQ, socket.AF_UNIX)
        yield Rule("socket", (is_unix, is_kind) if policy["hosts"] is None else (is_kind,))
    if policy["hosts"] is not None:
        yield from (Rule("socket", (when,)) for when in _none_of(2, {0, socket.IPPROTO_TCP}))
        for call, flags in _FLAGS_OF_SEND.items():
            yield Rule(call, (_has(flags, socket.MSG_FASTOPEN),))
        for level, option in _ROUTING_OPTIONS:
            yield Rule("setsockopt", (_equals(1, level), _equals(2, option)))


def _supervised(policy: dict[str, Any]) -> Iterator[Rule]:
    yield from map(Rule, _METADATA.split())
    if policy["is_program"] and Capability.SYSTEM_CALL not in policy["granted"]:
        yield Rule("execve")
    if policy["abi"] < _ABI_WITH_TRUNCATE:
        yield Rule("truncate", answer=errno.EACCES)
    if policy["abi"] < _ABI_WITH_SIGNALS:
        yield from map(Rule, _SIGNALS.split())

    # Only what may be the work of sem_open or shm_open, so that other files open at full speed.
    for call, flags in _FLAGS_OF_OPEN.items():
        not_through_a_link = os.O_NOFOLLOW | os.O_DIRECTORY | os.O_PATH | os.O_WRONLY
        yield Rule(call, (_equals(flags, os.O_NOFOLLOW, not_through_a_link),), None)
        yield Rule(call, (_has(flags, os.O_RDWR | os.O_EXCL),), None)
        if Capability.SYSTEM_CALL in policy["granted"]:
            # And the way in which a child in Python, Node or Go reads its own figures in /proc.
            plainly = os.O_CLOEXEC | os.O_ACCMODE | os.O_DIRECTORY | os.O_PATH | os.O_NOFOLLOW
            yield Rule(call, (_equals(flags, os.O_CLOEXEC, plainly),), None)
    yield from (Rule(call, answer=None) for call in ("link", "unlink"))
    yield from (Rule(call, (_equals(0, AT_FDCWD),), None) for call in ("linkat", "unlinkat"))

    yield Rule("socket", () if policy["gateway"] else (_equals(0, socket.AF_UNIX),))
    yield from (Rule(call, answer=None) for call in ("bind", "connect"))
    if policy["hosts"] is not None:
        yield Rule("listen")


def _only_known_ioctls() -> bytes:
    """By hand, since libseccomp cannot refuse all values of an argument but a few."""
    request = 24 if sys.byteorder == "little" else 28  # the low half of the second argument
    known = (*_IOCTLS, *_METADATA_IOCTLS)
    program = [
        (_LOAD_WORD, 0, 0, 0),
        (_JUMP_IF_EQUAL, 0, len(known) + 2, _number("ioctl")),
        (_LOAD_WORD, 0, 0, request),
        *((_JUMP_IF_EQUAL, len(known) - index, 0, one) for index, one in enumerate(known)),
        (_RETURN, 0, 0, seccomp.ERRNO(errno.ENOTTY)),
        (_RETURN, 0, 0, seccomp.ALLOW),
    ]
    return b"".join(_INSTRUCTION.pack(*instruction) for instruction in program)


def _compiled(rules: Iterable[Rule], action: int | None = None) -> bytes:
    """A program that also kills a caller of another architecture's system calls."""
    compiler = seccomp.SyscallFilter(seccomp.ALLOW)
    for call, when, answer in rules:
        compiler.add_rule(action or seccomp.ERRNO(answer), call, *when)
    with open(memory_file(b"filter"), "r+b") as file:
        compiler.export_bpf(file)
        file.seek(0)
        return file.read()


def _load(program: bytes, flags: int = 0) -> int:
    """Not through libseccomp, which lacks the flag that keeps signals from cutting a call short."""
    code = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // _INSTRUCTION.size, ctypes.addressof(code))
    return system_call(_number("seccomp"), _SET_MODE_FILTER, flags, header)


def _number(call: str) -> int:
    return int(seccomp.resolve_syscall(seccomp.Arch.NATIVE, call))


def _equals(argument: int, value: int, mask: int = 0xFFFFFFFF) -> seccomp.Arg:
    """The kernel ignores the upper half of an `int`, so a comparison must too."""
    return seccomp.Arg(argument, seccomp.MASKED_EQ, mask, value & mask)


def _has(argument: int, bits: int) -> seccomp.Arg:
    return _equals(argument, bits, bits)


def _none_of(argument: int, values: set[int]) -> Iterator[seccomp.Arg]:
    yield seccomp.Arg(argument, seccomp.GT, max(values))
    yield from (seccomp.Arg(argument, seccomp.EQ, one) for one in {*range(max(values))} - values)
