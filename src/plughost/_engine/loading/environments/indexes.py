"""Where packages come from. uv reads none of pip's settings, so they are translated for it.

Otherwise the name of a private plugin would go to the public index, where anyone may own it.
"""

import configparser
import os
import re
import sys
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from plughost._engine.base.urls import local_path, shown_url, without_credentials
from plughost._engine.base.wording import UNCHANGED
from plughost.contract._errors import PluginError
from plughost.contract._paths import expand_home

_PUBLIC = "https://pypi.org/simple"
_TRUE = ("1", "y", "yes", "t", "true", "on")


class Indexes(NamedTuple):
    variables: dict[str, str]
    """For uv. They are no options, since other users can read a command line."""
    options: list[str]
    urls: list[str]
    """Each index and each place of wheels that uv will use, with any credentials."""
    has_pips_extras: bool


def users_indexes() -> Indexes:
    try:
        return _translated(_pip_settings(), *_uv_indexes())
    except ValueError:  # its message may quote a password
        raise PluginError(
            "The URL of an index in pip's or uv's settings is not valid.",
            "Write it with no quotes or comment, and percent-encode any special characters in "
            f"its password. {UNCHANGED}",
        ) from None


def _translated(
    pip: dict[str, str], uv_default: str | None, of_uv: list[str], uv_links: list[str]
) -> Indexes:
    variables = {}

    def add(name: str, values: list[str], separator: str = " ") -> None:
        if values:
            variables[name] = separator.join(filter(None, [os.environ.get(name), *values]))

    main = _located(pip.get("index-url", _PUBLIC))
    if uv_default and not _is_among(main, [_PUBLIC, *of_uv]):
        raise PluginError(
            f"pip is set to take packages from {shown_url(main)}, "
            f"and uv from {shown_url(uv_default)}.",
            f"Set both to the same index, or name pip's among uv's indexes. {UNCHANGED}",
        )
    extra = _that_exist(pip.get("extra-index-url", ""))
    # uv takes a package from the first index that has its name, so the public one comes last.
    urls = sorted([*extra, main], key=lambda url: _is_among(url, [_PUBLIC]))
    last = uv_default or urls[-1]
    add("UV_EXTRA_INDEX_URL", [url for url in urls if not _is_among(url, [_PUBLIC, last, *of_uv])])
    if not uv_default and not _is_among(last, [_PUBLIC]):
        variables["UV_INDEX_URL"] = last
    add("UV_FIND_LINKS", links := _that_exist(pip.get("find-links", "")), ",")
    add("UV_INSECURE_HOST", pip.get("trusted-host", "").split())
    for option, name in {"cert": "SSL_CERT_FILE", "client-cert": "SSL_CLIENT_CERT"}.items():
        if option in pip and name not in os.environ:
            variables[name] = os.path.abspath(expand_home(pip[option]))
    options = ["--no-index"] if pip.get("no-index", "").lower() in _TRUE else []
    return Indexes(
        variables, options, [*urls, *of_uv, *links, *map(_located, uv_links)], bool(extra)
    )


def _is_among(url: str, others: list[str]) -> bool:
    def plain(one: str) -> str:
        return without_credentials(one).rstrip("/").lower()

    return plain(url) in map(plain, others)


def _that_exist(locations: str) -> list[str]:
    """pip passes over a folder that is not there, where uv would fail."""
    urls = map(_located, locations.split())
    return [url for url in urls if (path := local_path(url)) is None or path.exists()]


def _located(location: str) -> str:
    is_url = len(urlsplit(location).scheme) > 1  # and no drive letter
    # In quotes, a URL would be passed over as a folder that is not there.
    if re.search(r"\s[#;]", location) if is_url else "://" in location:
        raise ValueError
    return location if is_url else expand_home(location).absolute().as_uri()


def _pip_settings() -> dict[str, str]:
    """As `pip install` would have them."""
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for file in _pip_files():
        parser = configparser.RawConfigParser()
        try:
            parser.read(file, encoding="utf-8-sig")
        except (configparser.Error, UnicodeDecodeError):  # its message may quote a password
            raise PluginError(
                f"pip's settings in {file} cannot be read, and they may name a private index.",
                f"Save the file as UTF-8, and check it with `pip config list`. {UNCHANGED}",
            ) from None
        for name in sections.keys() & parser.sections():
            sections[name] |= {_option(key): value for key, value in parser.items(name)}
    variables = {_option(k[4:]): v for k, v in os.environ.items() if k.startswith("PIP_")}
    layers = (*sections.values(), variables)
    return {key: value.strip() for layer in layers for key, value in layer.items() if value.strip()}


def _option(key: str) -> str:
    return key.lower().replace("_", "-").removeprefix("--")


def _pip_files() -> Iterator[Path]:
    """A later one overrides an earlier one."""
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    if chosen == os.devnull:
        return
    name, home = "pip.ini" if sys.platform == "win32" else "pip.conf", expand_home("~")
    shared, own = _config_folders()
    users = [home / ("pip" if sys.platform == "win32" else ".pip"), own / "pip"]
    everyones = [folder / "pip" for folder in shared[:-1]] + [Path("/etc")]
    if sys.platform == "win32":
        everyones = [shared[0] / "pip"]
    elif sys.platform == "darwin":
        everyones = [Path("/Library/Application Support/pip")]
        native = home / "Library/Application Support/pip"
        users[-1] = native if native.is_dir() else users[-1]
    folders = [*everyones, *([] if os.path.exists(chosen) else users), Path(sys.prefix)]
    yield from (folder / name for folder in folders)
    yield from [Path(chosen)] if chosen else ()


def _config_folders() -> tuple[list[Path], Path]:
    """The system's, and the user's."""
    if sys.platform == "win32":
        roaming = os.environ.get("APPDATA") or expand_home("~/AppData/Roaming")
        return [Path(os.environ.get("PROGRAMDATA", "C:/ProgramData"))], Path(roaming)
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    own = os.environ.get("XDG_CONFIG_HOME") or expand_home("~/.config")
    return [*map(Path, shared), Path("/etc")], Path(own)


def _uv_indexes() -> tuple[str | None, list[str], list[str]]:
    """What the user has set for uv: the default index, all indexes, and the places of wheels."""
    links = [one for one in os.getenv("UV_FIND_LINKS", "").split(",") if one]
    defaults = [os.environ.get(name) for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL")]
    others = [url for n in ("UV_INDEX", "UV_EXTRA_INDEX_URL") for url in os.getenv(n, "").split()]
    for file in _uv_files():
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):  # uv reports it
            top = tomllib.loads(file.read_text(encoding="utf-8-sig"))
            for table in (top.get("pip", {}), top):
                defaults += [one["url"] for one in table.get("index", ()) if one.get("default")]
                defaults.append(table.get("index-url"))
                # An explicit one serves only a project's own sources.
                others += [one["url"] for one in table.get("index", ()) if not one.get("explicit")]
                links += table.get("find-links", ())
                others += table.get("extra-index-url", ())
    default = next(filter(None, defaults), None)
    return default, [_unnamed(url) for url in filter(None, [default, *others])], links


def _unnamed(index: str) -> str:
    """A variable may give an index as NAME=URL."""
    name, _, url = index.partition("=")
    return url if url and "/" not in name else index


def _uv_files() -> list[Path]:
    """The first counts most."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [Path(chosen)]
    if os.environ.get("UV_NO_CONFIG", "").lower() in _TRUE:
        return []
    shared, own = _config_folders()
    return [folder / "uv" / "uv.toml" for folder in (own, *shared)]
