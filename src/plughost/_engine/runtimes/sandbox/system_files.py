"""The files of the system that every program reads, and that hold nothing of the user's."""

import os
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from glob import glob
from pathlib import Path

from plughost.contract._capability import Capability

CERTIFICATE_VARIABLES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
)

_LIBRARIES = "/lib /lib64 /usr/lib /usr/lib64 /usr/local/lib /etc/ld.so.cache"
_DATA = """
    /usr/share /usr/local/share /usr/share/zoneinfo /usr/share/locale /usr/share/ca-certificates
    /etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies
    /etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/openssl.cnf
    /etc/localtime /etc/timezone /etc/locale.alias /etc/magic /etc/os-release
    /etc/mime.types /etc/apache*/mime.types /etc/httpd/mime.types /etc/httpd/conf/mime.types
    /usr/local/etc/mime.types /usr/local/etc/httpd/conf/mime.types
    /etc/debian_version /etc/fonts /var/cache/fontconfig /etc/passwd /etc/group /etc/python3*
    /dev/null /dev/zero /dev/random /dev/urandom
    /proc/cpuinfo /proc/meminfo /proc/stat /proc/vmstat /proc/loadavg /proc/uptime /proc/version
    /proc/filesystems /proc/sys/vm/overcommit_memory
    /sys/devices/system/cpu /sys/devices/system/node /sys/fs/cgroup
    /sys/kernel/mm/transparent_hugepage
"""
_BY_GRANT: dict[str, str] = {
    Capability.NETWORK_ACCESS: "/etc/gai.conf /etc/services /etc/protocols",
    Capability.SYSTEM_CALL: """
        /bin /sbin /usr/bin /usr/sbin /usr/local/bin /usr/local/sbin /usr/libexec /usr/local/libexec
        /usr/include /usr/local/include /etc/ld.so.conf /etc/ld.so.conf.d
        /etc/gitconfig /etc/gitattributes /etc/perl /etc/java* /etc/ImageMagick-* /etc/terminfo
        /etc/wgetrc /etc/inputrc /etc/papersize /etc/ghostscript /etc/texmf /etc/xml /etc/R
    """,
}
# Without these, the C library sends every name to the sandbox's own name server.
_RESOLVER = "/etc/hosts /etc/resolv.conf /etc/nsswitch.conf /etc/host.conf"


def python_files() -> Iterator[str | Path]:
    yield from (sysconfig.get_path(name) for name in ("stdlib", "platstdlib"))
    yield from (Path(sys.base_prefix, "lib"), Path(sys.prefix, "pyvenv.cfg"), sys.executable)


def essential_files() -> list[str | Path]:
    """No worker starts without these."""
    return [*_LIBRARIES.split(), *python_files()]


def common_files(granted: Sequence[str], *, by_host: bool) -> Iterator[str]:
    lists = [_DATA, *(_BY_GRANT.get(capability, "") for capability in granted)]
    lists += [_RESOLVER] if Capability.NETWORK_ACCESS in granted and not by_host else []
    yield from (path for pattern in " ".join(lists).split() for path in glob(pattern))
    yield from filter(None, map(os.environ.get, CERTIFICATE_VARIABLES))
    # A Python from conda has time zones of its own.
    yield from filter(None, str(sysconfig.get_config_var("TZPATH") or "").split(os.pathsep))
    if Capability.SYSTEM_CALL in granted and sys.prefix != sys.base_prefix:
        yield sysconfig.get_path("scripts")
