"""What `hosts` costs a plugin's requests, beside the same plugin without a sandbox."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from harness.figures import Figure, at_most_times
from harness.installation import Installation
from harness.options import BENCHMARKS, Options
from harness.timing import expect, medians

from plughost import Workbench

_SIZES = {"small": 1000, "large": 100_000_000}
_REQUESTS = 100
_CERTIFY = """
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem
    -out certificate.pem -subj /CN=localhost -addext subjectAltName=DNS:localhost
"""


def measure(options: Options) -> Iterator[Figure]:
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    source = {"fetching": (BENCHMARKS / "programs" / "fetching.py").read_text("utf-8")}
    with _web_server() as ports, ExitStack() as stack:
        hosts = [f"{host}:{port}" for host in ("localhost", "127.0.0.1") for port in ports.values()]
        terms = {"isolation": "sandbox", "grant": ["network_access"], "hosts": hosts}
        installations = {
            "direct": Installation("direct", source, isolation="process"),
            "by host": Installation("by-host", source, **terms),
        }
        installations["direct"].activate()
        workbenches = {
            name: stack.enter_context(Workbench.open(home=one.home))
            for name, one in installations.items()
        }

        def seconds(scheme: str, file: str, times: int, rounds: int) -> tuple[float, float]:
            url = f"{scheme}://localhost:{ports[scheme]}/{file}"
            trials = {name: partial(_fetch, wb, url, times) for name, wb in workbenches.items()}
            medians(trials, 1)  # it opens the connections
            took = medians(trials, options.size(rounds, quick=1))
            return took["by host"], took["direct"]

        for scheme in ports:
            ours, direct = (one * 1e6 for one in seconds(scheme, "small", _REQUESTS, 41))
            measured = f"{scheme.upper()}: a kept-alive request"
            yield Figure(measured, "µs", ours, direct, "direct", at_most_times(1.5))
            ours, direct = (one * 1e3 for one in seconds(scheme, "large", 1, 11))
            measured = f"{scheme.upper()}: a download of 100 MB"
            yield Figure(measured, "ms", ours, direct, "direct", at_most_times(2))


def _fetch(workbench: Workbench, url: str, times: int) -> float:
    seconds, size = workbench.call("fetch", url=url, times=times).unwrap()
    expect(size, _SIZES[url.rpartition("/")[2]])
    return seconds


@contextmanager
def _web_server() -> Iterator[dict[str, int]]:
    """nginx, so that the server's own time hides as little as it can. It gives its ports."""
    for name, size in _SIZES.items():
        Path(name).write_bytes(os.urandom(size))
    subprocess.run(_CERTIFY.split(), check=True, capture_output=True)
    os.environ["SSL_CERT_FILE"] = os.path.abspath("certificate.pem")
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        ports = {"http": one.getsockname()[1], "https": two.getsockname()[1]}
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    Path("nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} http { access_log off;"
        + "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        + f"server {{ listen 127.0.0.1:{ports['http']}; listen 127.0.0.1:{ports['https']} ssl;"
        "ssl_certificate certificate.pem; ssl_certificate_key key.pem; sendfile on; root .;"
        "keepalive_requests 1000000; } }"
    )
    with subprocess.Popen(
        ["nginx", "-p", os.getcwd(), "-c", "nginx.conf", "-e", "stderr"]
    ) as nginx:
        try:
            while not os.path.exists("nginx.pid") and nginx.poll() is None:
                time.sleep(0.01)
            yield ports
        finally:
            nginx.terminate()
