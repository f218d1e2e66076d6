"""Web servers, proxies and a resolver for the tests of `hosts`. All are on loopback."""

import base64
import datetime
import gzip
import http.client
import http.server
import ipaddress
import socket
import socketserver
import ssl
import threading
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import quote, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PUBLIC = "127.0.0.2"
"""The stub resolver's stand-in for an address on the internet."""
NAMES = {
    "api.example.test": [PUBLIC],
    "deep.cdn.example.test": [PUBLIC],
    "other.test": [PUBLIC],
    "inside.example.test": ["127.0.0.1"],
    "mixed.example.test": ["127.0.0.1", PUBLIC],
}
USER, PASSWORD = "ann", "s3cret/Pass+word"
TOKEN = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()

# It stands in for the worker's first script, and changes only the guardian.
BOOT_WITH_STUB_RESOLVER = """
import os, runpy, sys

def install():
    import socket
    from plughost._engine.runtimes.sandbox.gateway import destinations

    def resolve(host):
        with open({log!r}, "a") as log:
            print(host, file=log)
        if host not in {names!r}:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return {names!r}[host]

    destinations.resolve = resolve
    destinations.is_public = lambda address: address == {public!r}

def install_in_guardian():
    if sys._getframe(1).f_code.co_name == "_fork_under_supervisor":
        install()

os.register_at_fork(after_in_parent=install_in_guardian)
runpy.run_path({boot!r}, run_name="__main__")
"""


def write_certificate(path):
    """One file with the key and a self-signed certificate for every name above."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "tests")])
    hosts = [*map(x509.DNSName, NAMES)]
    hosts += [x509.IPAddress(ipaddress.ip_address(one)) for one in (PUBLIC, "127.0.0.1")]
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName(hosts), critical=False)
    builder = builder.add_extension(x509.BasicConstraints(True, None), critical=True)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    return path


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    context = None

    def finish_request(self, request, address):
        self.connections += 1
        with suppress(OSError):
            if self.context:
                request = self.context.wrap_socket(request, server_side=True)
            with request:
                super().finish_request(request, address)


@contextmanager
def serving(handler, host, port=0, certificate=None):
    """The server counts its `connections`, and its handler may add to `seen`."""
    with _Server((host, port), handler) as server:
        server.port, server.connections, server.seen = server.server_address[1], 0, []
        if certificate:
            server.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            server.context.load_cert_chain(certificate)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@contextmanager
def serving_on_both(handler):
    """Two servers on one port: at 127.0.0.1, and at the public address."""
    for _ in range(20):
        with ExitStack() as servers:
            local = servers.enter_context(serving(handler, "127.0.0.1"))
            try:
                public = servers.enter_context(serving(handler, PUBLIC, local.port))
            except OSError:  # another test has, or has just had, that port at this address
                continue
            yield local, public
            return
    raise OSError(f"No port is free at both 127.0.0.1 and {PUBLIC}.")


class _Quiet(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def answer(self, status, body):
        self.send_response(status)
        if self.path.endswith(".gz"):
            body = gzip.compress(body)
            self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))


def site_of(folder):
    class Site(_Quiet):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=folder)

        def do_POST(self):
            self.server.seen.append(dict(self.headers))
            self.answer(200, self.body()[::-1])

    return Site


def _relay(client, host, port):
    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    with socket.create_connection((NAMES.get(host, [PUBLIC])[-1], port)) as server:
        threading.Thread(target=copy, args=(client, server), daemon=True).start()
        copy(server, client)


class HttpProxy(_Quiet):
    """It wants the password if `server.token` is set. Its error page quotes the request."""

    def parse_request(self):
        if not super().parse_request():
            return False
        self.server.seen.append(f"{self.command} {self.path}")
        sent = self.headers.get("Proxy-Authorization")
        if sent != (self.server.token and f"Basic {self.server.token}"):
            self.answer(407, b"")
        elif "/broken" in self.path:
            self.answer(503, f"Failed: {self.headers} {quote(str(self.headers))}".encode())
        else:
            return True
        return False

    def do_CONNECT(self):
        host, port = self.path.split(":")
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.close_connection = True
        _relay(self.connection, host, int(port))

    def do_GET(self):
        url = urlsplit(self.path)
        server = http.client.HTTPConnection(PUBLIC, url.port)
        server.request(self.command, url.path, self.body())
        response = server.getresponse()
        self.answer(response.status, response.read())
        server.close()

    do_POST = do_GET


class SocksProxy(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        def counted():
            return self.rfile.read(self.rfile.read(1)[0]).decode()

        self.rfile.read(1)
        assert "\2" in counted()
        self.wfile.write(b"\5\2")
        self.rfile.read(1)
        assert (counted(), counted()) == (USER, PASSWORD)
        self.wfile.write(b"\1\0")
        assert self.rfile.read(4) == b"\5\1\0\3"
        host, port = counted(), int.from_bytes(self.rfile.read(2))
        self.server.seen.append(f"{host}:{port}")
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        _relay(self.connection, host, port)
