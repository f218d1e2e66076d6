"""A package index on loopback, and the variables that keep uv from every other."""

import base64
import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Index:
    """It serves the wheels in a folder, under /PREFIX/simple."""

    def __init__(self, folder, port, prefix):
        self.folder, self.requests = folder, []
        self.address = f"127.0.0.1:{port}"
        self.url = f"http://{self.address}{prefix}/simple"
        self._prefix = prefix
        self._hashes = {}

    def answer(self, path):
        kind, _, name = path.removeprefix(self._prefix).strip("/").partition("/")
        if kind == "files" and (self.folder / name).is_file():
            return (self.folder / name).read_bytes()
        wheels = sorted(self.folder.glob(f"{name.replace('-', '_')}-*.whl"))
        if kind != "simple" or not wheels:
            return None
        link = '<a href="{0}/files/{1}#sha256={2}">{1}</a>'
        return "".join(link.format(self._prefix, w.name, self._hash(w)) for w in wheels).encode()

    def _hash(self, wheel):
        return hashlib.sha256(wheel.read_bytes()).hexdigest()


@contextmanager
def serving(folder, *, login=None, prefix=""):
    """`login` is USER:PASSWORD."""
    folder.mkdir(exist_ok=True)
    expected = login and f"Basic {base64.b64encode(login.encode()).decode()}"

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            index.requests.append(self.path)
            is_refused = expected and self.headers["Authorization"] != expected
            body = None if is_refused else index.answer(self.path)
            self.send_response(401 if is_refused else 404 if body is None else 200)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            self.wfile.write(body if body and self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        index = Index(folder, server.server_port, prefix)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield index
        finally:
            server.shutdown()


def only_loopback(monkeypatch):
    """Any other index is asked through a proxy that is not there."""
    for name in ("UV_NO_CACHE", "UV_NO_SYSTEM_CONFIG"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    for name in ("https_proxy", "HTTPS_PROXY"):
        monkeypatch.setenv(name, "http://127.0.0.1:9")
