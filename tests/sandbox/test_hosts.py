"""With `hosts`, a plugin reaches those and nothing else."""

import errno
import socket
import socketserver
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from plughost._engine.runtimes.worker import process
from support import network
from support.functions import record_of
from support.network import PASSWORD, PUBLIC, TOKEN, USER, serving
from support.sandboxes import boxed, command_in, failure, follow, refusal, require_programs, value
from support.world import eventually

ONLINE = ["network_access", "system_call"]
HELLO = "hello\n"

CLIENTS = {
    "urllib": "import urllib.request; urllib.request.urlopen(URL).read().decode()",
    "requests": "import requests; requests.get(URL).text",
    "httpx": "import httpx; httpx.get(URL).text",
    "httpx, async": "import httpx; asyncio.run(httpx.AsyncClient().get(URL)).text",
    "httpx, blind to proxies": "import httpx, ssl"
    "; httpx.get(URL, trust_env=False, verify=ssl.create_default_context()).text",
    "curl": "subprocess.check_output(['curl', '-sS', URL], text=True)",
    "curl, blind to proxies": "subprocess.check_output(['curl', '-sS', '--noproxy', '*', URL]"
    ", text=True)",
    "node": "subprocess.check_output(['node', '-e', 'fetch(process.argv[1]).then(r => r.text())"
    ".then(text => process.stdout.write(text))', URL], text=True)",
    "git": "folder = tempfile.mkdtemp(); url = URL.replace('hello.txt', 'repo.git')"
    "; subprocess.run(['git', 'clone', '-q', url, folder], check=True)"
    "; pathlib.Path(folder, 'hello.txt').read_text()",
}


def get(client, url):
    return CLIENTS[client].replace("URL", repr(url))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    require_programs("curl", "git", "node")
    folder = tmp_path_factory.mktemp("site")
    (folder / "hello.txt").write_text(HELLO)
    for command in (
        "init -q",
        "add hello.txt",
        "-c user.name=a -c user.email=a@example.test commit -qm first",
        "clone -q --bare . repo.git",
        "-C repo.git update-server-info",
    ):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    return folder


@pytest.fixture
def net(world, files, monkeypatch):
    """An HTTP and an HTTPS server at the public address, and `local` on the first one's port."""
    log, boot = world.root / "look-ups", world.root / "boot.py"
    log.touch()
    stub = {"log": str(log), "names": network.NAMES, "public": PUBLIC, "boot": str(process._BOOT)}
    boot.write_text(network.BOOT_WITH_STUB_RESOLVER.format(**stub))
    monkeypatch.setattr(process, "_BOOT", boot)
    certificate, site = network.write_certificate(world.root / "tests.pem"), network.site_of(files)
    for name in "SSL_CERT_FILE REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO".split():  # noqa: SIM905
        monkeypatch.setenv(name, str(certificate))
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(certificate))
    with (
        network.serving_on_both(site) as (local, plain),
        serving(site, PUBLIC, certificate=certificate) as secure,
    ):
        yield SimpleNamespace(
            local=local,
            plain=plain,
            secure=secure,
            certificate=certificate,
            looked_up=lambda: set(log.read_text().split()),
            entries=lambda host: [f"{host}:{plain.port}", f"{host}:{secure.port}"],
            urls=lambda host: [
                f"http://{host}:{plain.port}/hello.txt",
                f"https://{host}:{secure.port}/hello.txt",
            ],
        )


def refused_hosts(world):
    return {entry["host"] for entry in world.audit() if "host" in entry}


@pytest.mark.parametrize("abi", [1, None], indirect=True)
@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_reaches_a_listed_host_and_no_other(world, net, client, abi):
    with boxed(world, grant=ONLINE, hosts=net.entries("api.example.test")) as wb:
        for url in net.urls("other.test"):
            error = failure(wb, get(client, url))
            assert error.code == "not_permitted", error
            assert command_in(error.hint)[:4] == ["plugins", "allow", "boxed", "--host"]
            assert command_in(error.hint)[4].partition(":")[0] == "other.test"
        assert (net.plain.connections, net.secure.connections) == (0, 0)
        for url in net.urls("api.example.test"):
            assert value(wb, get(client, url)) == HELLO
    assert net.looked_up() == {"api.example.test"}
    assert {host.partition(":")[0] for host in refused_hosts(world)} == {"other.test"}


@pytest.mark.parametrize("chained", [True, False])
def test_a_refusal_that_a_client_wraps_in_its_own_error_names_the_host(world, net, chained):
    source = f"""
        @tool
        def connect():
            import socket
            try:
                socket.socket().connect(("127.0.0.1", {net.local.port}))
            except OSError as error:  # as aiohttp does
                raise OSError(error.errno, "Cannot connect") from {"error" if chained else None}
    """
    world.plugin("boxed", source, isolation="sandbox", grant=ONLINE, hosts=[])
    with world.open() as wb:
        hint = wb.call("connect").error.hint
    assert command_in(hint)[-2:] == ["--host", f"127.0.0.1:{net.local.port}"]


def test_one_command_mends_a_refusal(world, net):
    with boxed(world) as wb:
        for host in ("api.example.test", "other.test", "127.0.0.2"):
            for url in net.urls(host):
                follow(world, wb, failure(wb, get("urllib", url)).hint)
                assert value(wb, get("urllib", url)) == HELLO
        address = f"http://127.0.0.1:{net.local.port}/hello.txt"
        assert failure(wb, get("urllib", address)).code == "not_permitted"


def test_an_entry_covers_its_port_and_a_wildcard_every_name_below(world, net):
    with boxed(world, grant=ONLINE, hosts=[f"*.Example.Test.:{net.plain.port}"]) as wb:
        plain, secure = net.urls("deep.cdn.example.test")
        assert value(wb, get("urllib", plain)) == HELLO
        for client in ("urllib", "httpx, blind to proxies"):
            hint = failure(wb, get(client, secure)).hint
            assert hint.endswith(f"--host deep.cdn.example.test:{net.secure.port}")
        for host in ("example.test", "badexample.test"):
            assert failure(wb, get("urllib", net.urls(host)[0])).code == "not_permitted"
    assert net.secure.connections == 0


def test_nothing_gets_past_the_list(world, net, abi):
    port = net.plain.port
    local, listed = ("127.0.0.1", port), ("api.example.test", port)
    with (
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        boxed(world, grant=ONLINE, hosts=net.entries("api.example.test")) as wb,
    ):
        udp.bind((PUBLIC, port))
        udp.setblocking(False)
        assert "--host" in refusal(wb, f"socket.create_connection({(PUBLIC, port)})")
        value(wb, f"socket.create_connection({listed}).close()")
        for code in (
            f"socket.create_connection({local})",
            f"socket.socket(socket.AF_INET6).connect(('::ffff:127.0.0.1', {port}))",
            f"socket.socket().connect(('0.0.0.0', {port}))",
            f"socket.socket(proto=262).connect({local})",
            f"socket.socket().sendto(b'x', socket.MSG_FASTOPEN, {local})",
            f"socket.socket().sendmsg([b'x'], [], socket.MSG_FASTOPEN, {local})",
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {(PUBLIC, port)})",
            "socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_TCP)",
            "socket.socket().bind(('127.0.0.1', 0))",
            "socket.socket().listen()",
            "socket.socket().setsockopt(socket.IPPROTO_IP, socket.IP_OPTIONS, b'')",
            "socket.socket().setsockopt(socket.IPPROTO_TCP, 30, 1)",
        ):
            refusal(wb, code)
        for code in ("socket.gethostbyname('secret.other.test')", "socket.getaddrinfo('a.b', 80)"):
            assert failure(wb, code).code == "not_permitted"
        # To connect to "no address" would free a connected socket for another.
        again = f"s = socket.create_connection({listed}); errno_of(libc.connect(s.fileno(), "
        assert value(wb, again + "bytes(16), 16))") == errno.EPERM
        with pytest.raises(BlockingIOError):
            udp.recv(1)
    assert net.local.connections == 0
    assert net.looked_up() == {"api.example.test"}
    assert {f"127.0.0.1:{port}", "secret.other.test"} <= refused_hosts(world)


def test_an_address_that_changes_during_the_call_leads_nowhere_else(world, net):
    race = f"""
import threading
good, bad = (b"\\2\\0" + ({net.plain.port}).to_bytes(2) + socket.inet_aton(host) + bytes(8)
             for host in ({PUBLIC!r}, "127.0.0.1"))
address, outcomes, done = ctypes.create_string_buffer(good), set(), threading.Event()
def flip():
    while not done.is_set():
        ctypes.memmove(address, bad, 16)
        ctypes.memmove(address, good, 16)
threading.Thread(target=flip).start()
for attempt in range(5000):
    with socket.socket() as s:
        outcomes.add(errno_of(libc.connect(s.fileno(), address, 16)))
    if attempt > 200 and len(outcomes) > 1:
        break
done.set(); sorted(outcomes)"""
    with boxed(world, grant=ONLINE, hosts=net.entries(PUBLIC)) as wb:
        assert value(wb, race) == [0, errno.EPERM]
    assert net.local.connections == 0


def test_names_are_still_its_own_if_it_may_read_the_systems_resolver_file(world, net):
    terms = {"read": ["/etc/resolv.conf"], "hosts": net.entries("api.example.test")}
    with boxed(world, grant=[*ONLINE, "file_read"], **terms) as wb:
        assert value(wb, "socket.gethostbyname('api.example.test')") == PUBLIC


def test_a_connection_keeps_its_options_and_its_own_errors(world, net):
    with socket.socket() as closed:
        closed.bind((PUBLIC, 0))
        hosts = [*net.entries(PUBLIC), f"{PUBLIC}:{closed.getsockname()[1]}", "gone.test"]
        with boxed(world, grant=ONLINE, hosts=hosts) as wb:
            option = "socket.SOL_SOCKET, socket.SO_KEEPALIVE"
            code = f"s = socket.socket(); s.setsockopt({option}, 1)"
            code += f"; s.connect({(PUBLIC, net.plain.port)})"
            code += f"; s.getsockopt({option}), s.getpeername(), s.get_inheritable()"
            assert value(wb, code) == [1, [PUBLIC, net.plain.port], False]
            error = failure(wb, f"socket.create_connection({closed.getsockname()}, 5)")
            assert (error.code, "ConnectionRefusedError" in error.message) == ("plugin_error", True)
            # Some clients learn how it went by connecting again.
            for address, outcome in {
                closed.getsockname(): errno.ECONNREFUSED,
                (PUBLIC, net.plain.port): errno.EISCONN,
            }.items():
                code = "import select; s = socket.socket(); s.setblocking(False)"
                code += f"; s.connect_ex({address}); select.select([], [s], [])"
                assert (value(wb, f"{code}; s.connect_ex({address})") or errno.EISCONN) == outcome
            assert failure(wb, "socket.getaddrinfo('gone.test', 80)").code == "plugin_error"
    assert refused_hosts(world) == set()


def test_a_listed_name_leads_inside_only_if_its_address_is_listed_too(world, net):
    port = net.local.port
    with boxed(world, grant=ONLINE, hosts=net.entries("*.example.test")) as wb:
        for url in reversed(net.urls("inside.example.test")):
            error = failure(wb, get("requests", url))
            assert (error.code, "127.0.0.1 is not public" in error.message) == (
                "not_permitted",
                True,
            )
        assert value(wb, get("requests", net.urls("mixed.example.test")[0])) == HELLO
        assert net.local.connections == 0
        assert error.hint.endswith(f"--host 127.0.0.1:{port}")
        follow(world, wb, error.hint)
        assert value(wb, get("requests", url)) == HELLO


def test_a_refusal_is_not_laid_to_another_call(world, net):
    swallowed = "subprocess.run(['curl', '-s', 'https://other.test/']); "
    with boxed(world, grant=ONLINE, hosts=[]) as wb, ThreadPoolExecutor() as threads:
        error = failure(wb, swallowed + "1 / 0")
        assert (error.code, "--host other.test" in error.hint) == ("plugin_error", True)
        assert "other.test" not in failure(wb, "subprocess.check_call(['false'])").hint

        flag = "pathlib.Path(tempfile.gettempdir(), 'flag')"
        wait = f"while not {flag}.exists(): time.sleep(0.01); subprocess.check_call(['false'])"
        bystander = threads.submit(failure, wb, wait)
        eventually(lambda: wb.health()["boxed"]["in_flight"])
        value(wb, f"{swallowed}{flag}.touch()")
        assert bystander.result().code == "plugin_error"
    assert [entry["host"] for entry in world.audit() if "host" in entry] == ["other.test:443"]


def test_many_connections_at_once_are_all_served(world, net):
    code = f"""
import httpx
async def fetch_all():
    async with httpx.AsyncClient(timeout=None) as client:
        urls = {net.urls("api.example.test")} * 20
        return {{one.text for one in await asyncio.gather(*map(client.get, urls))}}
; list(asyncio.run(fetch_all()))"""
    with boxed(world, grant=ONLINE, hosts=net.entries("api.example.test")) as wb:
        assert value(wb, code) == [HELLO]


@pytest.mark.parametrize("size", [1, 20_000_000])
def test_a_tunnel_passes_on_what_is_sent_early_and_after_half_a_close(world, net, size):
    class Echo(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"first ")
            self.wfile.write(self.rfile.read())

    with (
        serving(Echo, PUBLIC) as echo,
        boxed(world, grant=ONLINE, hosts=[f"api.example.test:{echo.port}"]) as wb,
    ):
        request = f"CONNECT api.example.test:{echo.port} HTTP/1.1\r\nHost: x\r\n\r\n".encode()
        code = "s = socket.create_connection(os.environ['https_proxy'][7:].split(':'))"
        code += f"; sent = os.urandom({size}); s.sendall({request!r} + sent); s.shutdown(1)"
        code += "; s.makefile('rb').read().partition(b'\\r\\n\\r\\n')[2] == b'first ' + sent"
        assert value(wb, code) is True


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_hosts_without_a_sandbox_stop_the_plugin(world, isolation):
    world.plugin("loose", "tool(name='hi')(lambda: 1)", hosts=["a.test"], isolation=isolation)
    with world.open() as wb:
        record = record_of(wb, "loose")
        assert "only a sandbox" in record.error
        assert (wb.tools(), world.journal()) == ([], [])
        follow(world, wb, record.hint.splitlines()[0])
        assert wb.call("hi").data == 1


@pytest.fixture
def proxy(net, monkeypatch):
    with serving(network.HttpProxy, "127.0.0.1") as server:
        server.token = TOKEN
        url = f"http://{USER}:{quote(PASSWORD, safe='')}@127.0.0.1:{server.port}"
        monkeypatch.setenv("http_proxy", url)
        monkeypatch.setenv("HTTPS_PROXY", url)
        yield server


# The pieces are joined only while comparing, or the search would find its own text.
SEARCH_MEMORY = """
found = False
for line in open("/proc/self/maps").readlines():
    if line.split()[1].startswith("rw"):
        start, end = (int(one, 16) for one in line.split()[0].split("-"))
        with open("/proc/self/mem", "rb", 0) as memory:
            try:
                content = os.pread(memory.fileno(), end - start, start)
            except OSError:
                continue
        found |= any(rest[:3] == b"ret" for rest in content.split(b"s3c")[1:])
; found"""


@pytest.mark.parametrize("by_host", [True, False])
def test_the_users_proxy_is_used_and_its_password_stays_outside(world, net, proxy, by_host):
    settings = {"hosts": net.entries("*.example.test")} if by_host else {}
    with boxed(world, grant=ONLINE, pass_env=["http_proxy", "HTTPS_PROXY"], **settings) as wb:
        assert value(wb, SEARCH_MEMORY) is False
        # Only the proxy knows the second name.
        for client, host in (("requests", "api.example.test"), ("curl", "remote.example.test")):
            assert value(wb, get(client, net.urls(host)[0])) == HELLO
        for client in ("urllib", "httpx", "git"):
            assert value(wb, get(client, net.urls("api.example.test")[1])) == HELLO
        assert {line.split()[0] for line in proxy.seen} == {"GET", "CONNECT"}

        base = f"http://api.example.test:{net.plain.port}"
        post = f"import httpx; c = httpx.Client(); [c.post('{base}/', content=x).text for x in "
        before = proxy.connections
        assert value(wb, post + "('abc', 'x' * 10**6 + 'y')]") == ["cba", "y" + "x" * 10**6]
        assert proxy.connections == before + 1
        for page, answer in {
            "broken": [503, ""],
            "broken.gz": [503, ""],
            "gone": [404, True],
        }.items():
            code = f"import requests; r = requests.get('{base}/{page}')"
            assert value(wb, f"{code}; r.status_code, r.text and 'not found' in r.text") == answer
        for method in ("TRACE", "connect"):
            code = f"import urllib.request as u; u.urlopen(u.Request('{base}/', method='{method}'))"
            assert "does not pass on" in failure(wb, code).message
        seen = value(wb, "str(os.environ) + open('/proc/self/environ').read()")
        assert not any(secret in seen for secret in (PASSWORD[:6], TOKEN[:8], TOKEN[-8:]))
        value(wb, f"os.environ.update(planted={PASSWORD!r})")
        assert value(wb, SEARCH_MEMORY) is True


def test_the_users_proxy_is_no_way_around_the_list(world, net, proxy):
    listed, other = net.urls("api.example.test")[0], net.urls("other.test")[0]
    with boxed(world, grant=ONLINE, hosts=net.entries("*.example.test")) as wb:
        for url in (*net.urls("other.test"), *net.urls("inside.example.test")):
            assert failure(wb, get("requests", url)).code == "not_permitted"
        refusal(wb, f"socket.create_connection(('127.0.0.1', {proxy.port}))")
        two = "".join(f"GET {url} HTTP/1.1\r\nHost: other.test\r\n\r\n" for url in (listed, other))
        code = "host, port = os.environ['http_proxy'][7:].split(':')"
        code += f"; s = socket.create_connection((host, port)); s.sendall({two.encode()!r})"
        answer = value(wb, f"{code}; s.makefile().read()")
        assert HELLO in answer
        assert "refused a connection to other.test" in answer
    assert proxy.seen == [f"GET {listed}"]


def test_no_proxy_is_honoured_and_a_wrong_password_is_told(world, net, proxy, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "api.example.test")
    proxy.token = "another"
    with boxed(world, grant=ONLINE, hosts=net.entries("*.example.test")) as wb:
        for url in net.urls("api.example.test"):
            assert value(wb, get("requests", url)) == HELLO
        assert proxy.seen == []
        error = failure(wb, get("urllib", net.urls("deep.cdn.example.test")[1]))
        assert f"the proxy 127.0.0.1:{proxy.port} answered 407" in error.message


def test_a_proxy_without_a_password_is_passed_on_as_it_is(world, net, proxy, monkeypatch):
    proxy.token, url = None, f"http://127.0.0.1:{proxy.port}"
    monkeypatch.setenv("http_proxy", url)
    monkeypatch.delenv("HTTPS_PROXY")
    with boxed(world, grant=ONLINE) as wb:
        assert value(wb, "os.environ['http_proxy']") == url
        assert value(wb, get("urllib", net.urls("api.example.test")[0])) == HELLO


@pytest.mark.parametrize("scheme", ["socks5", "https"])
def test_the_users_proxy_may_speak_socks_or_tls(world, net, monkeypatch, scheme):
    kind = (
        (network.SocksProxy, None) if scheme == "socks5" else (network.HttpProxy, net.certificate)
    )
    with serving(kind[0], "127.0.0.1", certificate=kind[1]) as proxy:
        proxy.token = TOKEN
        url = f"{scheme}://{USER}:{quote(PASSWORD, safe='')}@127.0.0.1:{proxy.port}"
        monkeypatch.setenv("ALL_PROXY", url)
        with boxed(world, grant=ONLINE, hosts=net.entries("api.example.test")) as wb:
            for url in net.urls("api.example.test"):
                assert value(wb, get("requests", url)) == HELLO
    assert len(proxy.seen) == 2


@pytest.mark.parametrize("url", ["socks4://ann:s3cret@a.test", "http://ann:s3/cret@a.test:1"])
def test_a_proxy_that_cannot_be_used_stops_the_plugin(world, monkeypatch, url):
    monkeypatch.setenv("https_proxy", url)
    with boxed(world, grant=ONLINE) as wb:
        record = record_of(wb, "boxed")
    assert "cannot use the proxy in https_proxy" in record.error
    assert "cret" not in record.error + record.hint
