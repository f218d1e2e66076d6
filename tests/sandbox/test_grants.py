import http.server
import os
import socket
import sys
import threading

import pytest

from plughost._engine.runtimes.sandbox import policy
from support.functions import record_of
from support.sandboxes import ATTEMPT, EVERYTHING, boxed, refusal, value

pytestmark = pytest.mark.usefixtures("abi")


@pytest.fixture
def web():
    class Hello(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(204)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Hello) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


def test_without_grants_the_kernel_refuses_and_the_hint_names_the_grant(world, outside, web):
    file, address = str(outside / "file"), ("127.0.0.1", web)
    with boxed(world, read=[str(outside)], write=[str(outside)]) as wb:
        for code, grant in {
            f"open({file!r}).read()": "file_read",
            f"os.listdir({str(outside)!r})": "file_read",
            f"open({str(world.settings_file)!r}).read()": "file_read",
            f"open({file + '2'!r}, 'w')": "file_write",
            f"os.truncate({file!r}, 0)": "file_write",
            f"os.unlink({file!r})": "file_write",
            "open(__file__, 'a')": "file_write",
            f"socket.create_connection({address})": "network_access",
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {address})": "network_access",
            f"socket.socket(proto=262).connect({address})": "network_access",
            "subprocess.run(['/bin/true'])": "system_call",
            "os.execv(sys.executable, ['python'])": "system_call",
            "os.posix_spawn(sys.executable, ['python'], {})": "system_call",
        }.items():
            assert f"--grant {grant}" in refusal(wb, code), code
    assert [path.read_text() for path in outside.iterdir()] == ["private"]


def test_each_grant_opens_what_it_names_and_no_more(world, outside, web):
    reports = world.root / "reports"
    (outside / "link").symlink_to(world.settings_file)
    with boxed(world, grant=EVERYTHING, read=[str(outside)], write=[str(reports)]) as wb:
        assert value(wb, f"open('{outside}/file').read()") == "private"
        assert value(wb, f"pathlib.Path('{reports}/new').write_text('x')") == 1
        assert (
            value(
                wb,
                f"import httpx; httpx.get('http://127.0.0.1:{web}', trust_env=False).status_code",
            )
            == 204
        )
        assert value(wb, "subprocess.check_output(['echo', 'hi'])") == "hi\n"
        assert value(wb, f"subprocess.run(['cat', '{world.settings_file}']).returncode") == 1
        refusal(wb, f"open('{outside}/link').read()")
        assert "plugin.boxed.write" in refusal(wb, f"open('{outside}/file', 'w')")


def test_whatever_is_granted_it_cannot_reach_the_host_or_unix_sockets(world, outside, monkeypatch):
    monkeypatch.setenv("HOST_ONLY", "x")
    host, bus = os.getpid(), str(outside / "bus")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(bus)
        listener.listen()
        with boxed(world, grant=EVERYTHING, read=[str(outside)], write=[str(outside)]) as wb:
            assert "Unix sockets" in refusal(wb, f"socket.socket(socket.AF_UNIX).connect({bus!r})")
            for code in (
                "socket.socketpair(type=socket.SOCK_DGRAM)",
                f"os.kill({host}, 0)",
                "os.kill(os.getppid(), 0)",
                f"open('/proc/{host}/environ').read()",
                f"import resource; resource.prlimit({host}, resource.RLIMIT_NOFILE)",
                f"os.chmod({str(world.settings_file)!r}, 0o666)",
                f"os.utime({str(world.settings_file)!r})",
            ):
                refusal(wb, code)
            ptrace_seize = 0x4206
            assert value(wb, f"ctypes.CDLL(None).ptrace({ptrace_seize}, {host}, 0, 0)") == -1
            assert "HOST_ONLY" not in value(wb, "open('/proc/self/environ').read()")


def test_ordinary_work_needs_no_grant(world):
    with boxed(world) as wb:
        assert value(wb, "import numpy; float((numpy.eye(200) @ numpy.eye(200)).sum())") == 200
        database = "import sqlite3; db = sqlite3.connect(tempfile.mktemp())"
        database += "; db.execute('create table t(x)')"
        assert value(wb, f"{database}; db.execute('select count(*) from t').fetchone()") == [0]
        threads = "from concurrent.futures import ThreadPoolExecutor as Pool"
        assert value(wb, f"{threads}; list(Pool(4).map(abs, [-1, -2]))") == [1, 2]
        assert value(wb, "import ssl; ssl.create_default_context().cert_store_stats()['x509']") > 0
        scratch = value(wb, "tempfile.gettempdir()")
        assert os.path.isdir(scratch)
    assert not os.path.exists(scratch)


def test_only_the_open_document_is_readable(world, outside):
    (outside / "neighbour").write_text("no")
    with boxed(world, outside / "file") as wb:
        assert value(wb, "api.core.session.path.read_text()") == "private"
        refusal(wb, "api.core.session.path.write_text('x')")
        refusal(wb, "api.core.session.path.with_name('neighbour').read_text()")


def test_of_a_project_folder_on_the_path_only_code_is_readable(world, outside):
    (outside / "module.py").write_text("X = 1")
    sys.path.append(str(outside))
    with boxed(world) as wb:
        assert value(wb, "import module; module.X") == 1
        refusal(wb, f"open('{outside}/file').read()")


@pytest.mark.parametrize(
    ("key", "place"),
    [("read", "home/cache"), ("read", "."), ("write", "site-packages/x"), ("read", "outside")],
)
def test_a_path_that_would_lead_out_is_refused_at_load(world, outside, key, place):
    world.set("plugin.other.config.key", {"file": str(outside / "file")})
    with boxed(world, grant=EVERYTHING, **{key: [str(world.root / place)]}) as wb:
        assert "overlaps" in record_of(wb, "boxed").error


def test_a_changed_grant_restarts_the_worker(world, web):
    connect = f"socket.create_connection(('127.0.0.1', {web})).close()"
    with boxed(world, grant=["network_access"]) as wb:
        value(wb, connect)
        world.allow("boxed", grant=[])
        wb.reload()
        refusal(wb, connect)


def test_it_never_falls_back_in_silence(world, monkeypatch):
    boxed(world).close()
    monkeypatch.setattr(policy, "LEAST_LANDLOCK_ABI", 999)
    with world.open() as wb:
        assert "needs Landlock ABI 999" in record_of(wb, "boxed").error
        assert wb.tools() == []


def test_pth_files_run_only_inside_the_sandbox(world, outside):
    world.plugin("boxed", ATTEMPT, isolation="sandbox")
    line = f"import os, sys; sys.pth_ran = True; open('{outside}/escaped', 'w')"
    (world.site / "sneaky.pth").write_text(line)
    program = """
        import os, site
        from plughost import Workbench
        site.USER_SITE = os.environ["PYTHONPATH"]
        print(Workbench.open().call("attempt", code="sys.pth_ran").data)
    """
    assert world.python(program).stdout == "True\n"
    assert not (outside / "escaped").exists()


def test_opening_a_folder_of_code_does_not_make_it_writable(world, outside):
    sys.path.append(str(outside))
    with boxed(world, outside, grant=["document_write"]) as wb:
        refusal(wb, f"open('{outside}/planted.py', 'w')")
