"""A plugin's processes can work with each other, and with no others."""

import errno
import os
import signal
import socket
import subprocess
from multiprocessing.shared_memory import SharedMemory

import psutil
import pytest

from support.sandboxes import ATTEMPT, EVERYTHING, boxed, failure, refusal, value
from support.world import eventually

pytestmark = pytest.mark.usefixtures("abi")


@pytest.fixture
def bystander():
    with subprocess.Popen(["sleep", "3600"], process_group=0) as process:
        yield process
        process.kill()


def test_no_signal_leaves_the_sandbox(world, bystander):
    pid, term = bystander.pid, int(signal.SIGTERM)
    with boxed(world, grant=EVERYTHING) as wb:
        assert str(pid) in refusal(wb, f"os.kill({pid}, {term})")
        refusal(wb, f"os.killpg({pid}, {term})")
        refusal(wb, "os.killpg(os.getppid(), 0)")
        failure(wb, f"import signal; signal.pidfd_send_signal(os.pidfd_open({pid}), {term})")
        number = "import pyseccomp; number = lambda name: pyseccomp.resolve_syscall(0, name)"
        for call in (
            f"libc.tgkill({pid}, {pid}, {term})",
            f"libc.sigqueue({pid}, {term}, 0)",
            f"libc.syscall(number('tkill'), {pid}, {term})",
            f"libc.syscall(number('kill'), ctypes.c_long({pid + 2**32}), {term})",
        ):
            assert value(wb, f"{number}; errno_of({call})") == errno.EPERM, call
        # The kernel signals the owner of a socket when data arrives.
        for own in (f"fcntl(a, fcntl.F_SETOWN, {pid})", f"ioctl(a, 0x8901, ctypes.c_int({pid}))"):
            pair = "import fcntl; a, b = socket.socketpair()"
            code = f"{pair}; fcntl.{own}; fcntl.fcntl(a, fcntl.F_SETFL, os.O_ASYNC); b.send(b'x')"
            wb.call("attempt", code=code)
    bystander.kill()
    assert bystander.wait() == -signal.SIGKILL


def test_signals_reach_itself_and_its_children(world):
    start = "p = subprocess.Popen(['sleep', '3600'], start_new_session=True)"
    with boxed(world, grant=["system_call"]) as wb:
        assert value(wb, f"{start}; p.terminate(); p.wait()") == -signal.SIGTERM
        assert value(wb, f"{start}; os.killpg(p.pid, 9); p.wait()") == -signal.SIGKILL
        assert value(wb, "subprocess.call(['sh', '-c', 'kill -USR1 $$'])") == -signal.SIGUSR1
        assert (
            "ProcessLookupError"
            in failure(wb, f"{start}; p.kill(); p.wait(); os.kill(p.pid, 0)").message
        )
        group = "['bash', '-c', 'trap : USR1 && kill -USR1 0'], start_new_session=True"
        assert value(wb, f"subprocess.call({group})") == 0
        assert "SIGABRT" in failure(wb, "os.abort()").message


def test_a_child_reads_its_own_figures_and_no_strangers(world, bystander):
    def read(path):
        return f"subprocess.run([sys.executable, '-S', '-c', 'open(\"{path}\").read()']).returncode"

    with boxed(world, grant=["system_call"]) as wb:
        assert value(wb, read("/proc/self/statm")) == 0
        assert value(wb, read(f"/proc/{bystander.pid}/cmdline")) == 1
        refusal(wb, f"open('/proc/{bystander.pid}/cmdline')")
        refusal(wb, "open(f'/proc/{os.getppid()}/maps')")


def test_semaphores_and_shared_memory_are_the_plugins_own(world):
    name = f"plughost-test-{os.getpid()}"
    semaphore = f"import _multiprocessing as m; m.SemLock(1, 1, 1, '/{name}', False) and 1"
    shared = f"import _posixshmem as p; p.shm_open('/{name}', os.O_RDWR)"
    world.plugin("second", ATTEMPT.replace("def attempt", "def second"), isolation="sandbox")
    hosts_own = SharedMemory(name, create=True, size=8)
    try:
        with boxed(world) as wb:
            value(wb, semaphore)
            assert "FileExistsError" in failure(wb, semaphore).message
            assert wb.call("second", code=semaphore).ok
            assert not os.path.exists(f"/dev/shm/sem.{name}")
            assert "FileNotFoundError" in failure(wb, shared).message
            for code in (f"open('/dev/shm/{name}')", f"os.unlink('/dev/shm/{name}')"):
                failure(wb, code)
        with boxed(world, grant=EVERYTHING, read=[f"/dev/shm/{name}"]) as wb:
            assert value(wb, f"len(open('/dev/shm/{name}').read())") == 8
    finally:
        hosts_own.close()
        hosts_own.unlink()


@pytest.mark.parametrize("network", [{}, {"hosts": []}], ids=["any host", "by host"])
def test_unix_sockets_join_its_own_processes_and_no_others(world, outside, abi, network):
    unix, own = "socket.socket(socket.AF_UNIX)", "tempfile.gettempdir()"
    abstract = f"\0plughost-test-{os.getpid()}"
    paths = {"read": [str(outside)], "write": [str(outside)]}
    with (
        socket.socket(socket.AF_UNIX) as bus,
        socket.socket(socket.AF_UNIX) as hidden,
        boxed(world, grant=EVERYTHING, **paths, **network) as wb,
    ):
        (outside / "run").mkdir()
        for server, name in ((bus, str(outside / "run/bus")), (hidden, abstract)):
            server.bind(name)
            server.listen()
            server.setblocking(False)
            refusal(wb, f"{unix}.connect({name!r})")
        for name in (str(outside / "new"), abstract + "-2"):
            refusal(wb, f"{unix}.bind({name!r})")

        serve = f"s = {unix}; p = tempfile.mkdtemp(); s.bind(p + '/bus'); s.listen()"
        talk = f"c = {unix}; c.connect(p + '/bus'); c.send(b'hi'); s.accept()[0].recv(2).decode()"
        assert value(wb, f"{serve}; {talk}") == "hi"
        if abi > 1:
            swap = f"os.rename(p, {own} + '/old'); os.rename('{outside}/run', p)"
            assert value(wb, f"{serve}; {swap}; {talk}") == "hi"
        for server in (bus, hidden):
            with pytest.raises(BlockingIOError):
                server.accept()


def test_it_can_take_over_neither_the_listener_nor_a_namespace(world):
    number = "import pyseccomp; number = lambda name: pyseccomp.resolve_syscall(0, name)"
    with boxed(world) as wb:
        links = "[os.path.realpath(f'/proc/self/fd/{n}') for n in range(200)]"
        assert "seccomp" not in value(wb, f"str({links})").replace("pyseccomp", "")
        for call in ("number('seccomp'), 1, 8, None", "number('clone'), 0x10000011, 0, 0, 0, 0"):
            assert value(wb, f"{number}; errno_of(libc.syscall({call}))") == errno.EPERM


def test_a_plugin_that_uses_up_the_supervisors_files_is_still_cleaned_up(world):
    fill = """
import _posixshmem, itertools
child = subprocess.Popen(["sleep", "3600"], start_new_session=True)
try:
    for n in itertools.count():
        os.close(_posixshmem.shm_open(f"/{n}", os.O_CREAT | os.O_RDWR))
except OSError as error:
    answer = error.errno
; answer, child.pid, tempfile.gettempdir()"""
    with boxed(world, grant=["system_call"]) as wb:
        guardian = psutil.Process(value(wb, "tempfile.gettempdir(); os.getppid()"))
        guardian.rlimit(psutil.RLIMIT_NOFILE, (100, guardian.rlimit(psutil.RLIMIT_NOFILE)[1]))
        answer, child, scratch = value(wb, fill)
    assert answer == errno.EMFILE
    eventually(lambda: not psutil.pid_exists(child))
    assert not os.path.exists(scratch)


def test_where_the_listener_is_taken_what_needs_one_is_refused(world, abi):
    world.plugin("boxed", ATTEMPT, isolation="sandbox")
    world.plugin("online", isolation="sandbox", grant=["network_access"], hosts=[])
    program = f"""
        import pyseccomp
        from plughost import Workbench
        from plughost._engine.runtimes.sandbox import policy

        policy.landlock_abi = lambda: {abi}
        around = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
        around.add_rule(pyseccomp.NOTIFY, "acct")
        around.load()
        with Workbench.open() as wb:
            for code in (
                "os.unlink(tempfile.mkstemp()[1])",
                "os.chmod(tempfile.mkstemp()[1], 0o600)",
                "socket.socket(socket.AF_UNIX)",
                "os.kill(os.getppid(), 0)",
            ):
                print(wb.call("attempt", code=code).ok)
            print([record.error for record in wb.plugins()])
    """
    result = world.python(program)
    assert result.stdout.split()[:4] == ["True", "False", "False", "False"], result.text
    assert "need a seccomp listener" in result.stdout
