"""The environment of a sandboxed plugin, and what becomes of the user's proxy variables."""

import os
from collections.abc import Mapping
from contextlib import suppress
from getpass import getuser
from typing import NamedTuple
from urllib.parse import urlsplit

from plughost._engine.model.settings import PluginSettings
from plughost._engine.runtimes.sandbox.addresses import PROXY
from plughost._engine.runtimes.sandbox.system_files import CERTIFICATE_VARIABLES
from plughost.contract._errors import PluginError

LIBRARY_PATH = "LD_LIBRARY_PATH"

ALWAYS_PASSED = (
    "PATH",
    "USER",
    "LOGNAME",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "TZ",
    *CERTIFICATE_VARIABLES,
)
_PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
# The C library then asks for names over TCP, and as they were given.
_OWN_NAME_SERVER = {"RES_OPTIONS": "use-vc", "LOCALDOMAIN": ""}


class Variables(NamedTuple):
    at_start: dict[str, str]
    """Those of the worker and of its guardian."""
    when_confined: dict[str, str]
    upstreams: dict[str, str] | None
    """The user's proxies by scheme, for the gateway. None if there is to be no gateway."""


def sandbox_variables(
    inherited: Mapping[str, str], settings: PluginSettings, online: bool
) -> Variables:
    """`inherited` is the host's environment, less all that is not for this plugin to see."""
    passed = {
        name: inherited[name]
        for name in settings.pass_env
        if name in inherited and is_passable(name)
    }
    at_start = {name: inherited[name] for name in ALWAYS_PASSED if name in inherited}
    if LIBRARY_PATH in passed:  # it is read only when a program starts
        at_start[LIBRARY_PATH] = passed[LIBRARY_PATH]
    with suppress(KeyError, OSError):  # the sandbox cannot ask a directory service
        at_start.setdefault("USER", getuser())
    network, upstreams = _network(by_host=settings.hosts is not None) if online else ({}, None)
    return Variables(at_start, passed | network, upstreams)


def is_passable(name: str) -> bool:
    """The sandbox sets the others itself."""
    return name not in ("HOME", "TMPDIR") and name.lower() not in _PROXY_VARIABLES


def _network(*, by_host: bool) -> tuple[dict[str, str], dict[str, str] | None]:
    own = {name: url for name in _PROXY_VARIABLES if (url := _in_either_case(name))}
    bypass = {"no_proxy": hosts} if own and (hosts := _in_either_case("no_proxy")) else {}
    if not by_host and not any("@" in url for url in own.values()):
        return _in_both_cases(own | bypass), None
    upstreams = {}
    for scheme in ("http", "https"):
        if name := next((one for one in (f"{scheme}_proxy", "all_proxy") if one in own), None):
            upstreams[scheme] = _checked_proxy(name, own[name])
    # Programs with a resolver of their own, as in Go, get through only by way of a proxy.
    schemes = {*upstreams, "https"} if by_host else upstreams
    proxies = {f"{scheme}_proxy": "http://{}:{}".format(*PROXY) for scheme in schemes}
    return _in_both_cases(proxies | bypass) | (_OWN_NAME_SERVER if by_host else {}), upstreams


def _checked_proxy(name: str, url: str) -> str:
    url = url if "://" in url else f"http://{url}"
    with suppress(ValueError):
        parts = urlsplit(url)
        # After a bare "/" or "#" in a password, the rest would be taken for a path.
        is_whole = url.count("@") == parts.netloc.count("@")
        if parts.scheme in _PROXY_SCHEMES and parts.hostname and parts.port != 0 and is_whole:
            return url
    raise PluginError(
        f"The sandbox cannot use the proxy in {name} or {name.upper()}.",
        "Write it as SCHEME://USER:PASSWORD@HOST:PORT, with special characters percent-encoded. "
        f"The schemes are {', '.join(_PROXY_SCHEMES)}.",
    )


def _in_either_case(name: str) -> str:
    return os.environ.get(name, os.environ.get(name.upper(), "")).strip()


def _in_both_cases(variables: dict[str, str]) -> dict[str, str]:
    return variables | {name.upper(): value for name, value in variables.items()}
