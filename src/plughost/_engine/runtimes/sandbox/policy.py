"""What a sandboxed plugin may reach, worked out in the host from the user's settings."""

import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from importlib_metadata import distributions

from plughost._engine.base.extras import require_extra
from plughost._engine.base.identity import Folders
from plughost._engine.base.packages import IMPORTABLE, absolute_entries, recorded_files
from plughost._engine.base.secrets import config_values, is_reference, settings_path
from plughost._engine.base.toml_keys import dotted
from plughost._engine.discovery.editables import editable_folders, is_inside
from plughost._engine.discovery.sources import source_files, source_roots
from plughost._engine.model.candidate import Candidate
from plughost._engine.model.settings import Settings
from plughost.contract._capability import Capability
from plughost.contract._errors import PluginError

LEAST_LANDLOCK_ABI = 6

_SYSTEM = """
    /lib /lib64 /usr/lib /usr/lib64 /usr/local/lib /etc/ld.so.cache
    /etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies
    /etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/openssl.cnf /usr/share/crypto-policies
    /usr/share/ca-certificates /usr/local/share/ca-certificates
    /etc/localtime /usr/share/zoneinfo /usr/share/locale /etc/mime.types
    /dev/null /dev/zero /dev/random /dev/urandom
    /proc/cpuinfo /proc/meminfo /sys/devices/system/cpu
"""
_BY_GRANT: dict[str, str] = {
    Capability.NETWORK_ACCESS: """
        /etc/hosts /etc/resolv.conf /etc/nsswitch.conf /etc/gai.conf /etc/host.conf
        /etc/services /etc/protocols
    """,
    Capability.SYSTEM_CALL: "/bin /sbin /usr/bin /usr/sbin /usr/local/bin /usr/libexec",
}
_MODULE_PARTS = (*IMPORTABLE, ".dist-info", ".egg-info", ".libs", ".pth")


def require_sandbox() -> None:
    other_mode = 'Use isolation = "process" if containing crashes is enough.'
    if sys.platform != "linux":
        raise PluginError('isolation = "sandbox" works only on Linux.', other_mode)
    require_extra("sandbox", 'isolation = "sandbox"')
    import landlockpy

    try:
        abi = landlockpy.abi_version()
    except OSError:  # a container's own filter may refuse the question
        abi = 0
    if abi < LEAST_LANDLOCK_ABI:
        offered = f"ABI {abi}" if abi else "none"
        raise PluginError(
            f"The sandbox needs Landlock ABI {LEAST_LANDLOCK_ABI} (Linux 6.12), "
            f"and this kernel offers {offered}.",
            f"Enable Landlock on a newer kernel. {other_mode}",
        )


class Policy:
    def __init__(self, candidate: Candidate, settings: Settings, folders: Folders) -> None:
        self._candidate = candidate
        self._settings = settings.plugin(candidate.name)
        self._folders = folders
        references = [v for p in settings.plugins.values() for v in config_values(p.config)]
        secret_files = [ref["file"] for ref in references if is_reference(ref) and "file" in ref]
        own = (folders.config, folders.cache, folders.state, folders.data, folders.settings_file)
        self._private = dict.fromkeys(_real(own), "the host's own folder")
        self._private |= dict.fromkeys(self._paths(secret_files), "the secret file")

    def build(
        self, granted: Sequence[str], packages: Sequence[Path], document: Path | None
    ) -> dict[str, Any]:
        """`packages` are the folders and modules that the worker imports from."""
        read, write, code = self.checked_paths(packages)
        read = read if Capability.FILE_READ in granted else []
        write = write if Capability.FILE_WRITE in granted else []
        for absent in (path for path in write if not path.exists()):
            with suppress(OSError):  # the plugin is then refused, with a hint, when it writes
                absent.mkdir(parents=True)
        for file in _real([document] if document else ()):
            if not any(_overlap(file, private) for private in self._private):
                read += [file] if Capability.DOCUMENT_READ in granted else []
                could_be_code = file.is_dir() or file.suffix in _MODULE_PARTS
                is_code = could_be_code and any(_overlap(file, folder) for folder in code)
                write += [file] if Capability.DOCUMENT_WRITE in granted and not is_code else []

        listable, modules = self._code(packages)
        system = " ".join([_SYSTEM, *(_BY_GRANT.get(capability, "") for capability in granted)])
        certificates = filter(None, map(os.environ.get, ("SSL_CERT_FILE", "SSL_CERT_DIR")))
        # A Python from conda has time zones of its own.
        zones = filter(None, str(sysconfig.get_config_var("TZPATH") or "").split(os.pathsep))
        needed = _real([*system.split(), *certificates, *zones, *_python(), *modules])
        self._refuse_exposure(needed)
        return {
            "granted": list(granted),
            "read": [str(path) for path in (*needed, *read)],
            "write": [str(path) for path in write],
            "list": [str(path) for path in listable],
        }

    def checked_paths(
        self, packages: Sequence[Path] = ()
    ) -> tuple[list[Path], list[Path], Iterable[Path]]:
        """The `read` and `write` of its settings, and the code that it must never write to."""
        read, write = self._paths(self._settings.read), self._paths(self._settings.write)
        code = dict.fromkeys(
            _real([*absolute_entries(sys.path), *packages, *_python()]), "Python code in"
        )
        self._refuse_overlap("write", write, self._private | code)
        self._refuse_overlap("read", read, self._private)
        return read, write, code

    def _code(self, packages: Sequence[Path]) -> tuple[list[Path], list[Path]]:
        """The folders that may only be listed, and the code that may be read.

        A project folder on `sys.path` also holds files such as `.env`, so of such a folder only
        the modules and packages are readable.
        """
        candidate = self._candidate
        projects = editable_folders(candidate)
        modules = [root for root in source_roots(candidate) if root not in projects]
        # The rest of its namespace package, which has no __init__.py to show what it is.
        real_projects = _real(projects)
        modules += [folder / candidate.package for folder in real_projects]
        listable = []
        for path in _real(packages):
            is_library = path.name in ("site-packages", "dist-packages") or _is_module(path)
            if is_library or path == (candidate.environment and candidate.environment.resolve()):
                modules.append(path)
            elif path.is_dir():
                listable.append(path)
                modules += [*filter(_is_module, path.iterdir()), *_installed_in(path)]
        if project := candidate.project:  # it may be a tree of links to the real files
            own = [one for one in modules if one.parent in real_projects]
            links = filter(Path.is_symlink, map(Path, source_files(own, ("",))))
            modules += [link for link in links if is_inside(link, project)]
        return listable, modules

    def _paths(self, texts: Iterable[str]) -> list[Path]:
        return _real(settings_path(text, self._folders.config) for text in texts)

    def _refuse_overlap(self, key: str, paths: list[Path], forbidden: dict[Path, str]) -> None:
        for path in paths:
            for other, what in forbidden.items():
                if _overlap(path, other):
                    setting = dotted(("plugin", self._candidate.name, key))
                    raise PluginError(
                        f"The {key} path {path} overlaps {what} {other}, "
                        "which would let the plugin out of its sandbox.",
                        f"Name a narrower folder in {setting}.",
                    )

    def _refuse_exposure(self, needed: list[Path]) -> None:
        for private, what in self._private.items():
            if exposing := next((path for path in needed if private.is_relative_to(path)), None):
                raise PluginError(
                    f"A sandboxed plugin must read {exposing}, and {what} {private} lies inside.",
                    "Move that somewhere else.",
                )


def _python() -> Iterator[str | Path]:
    yield from (sysconfig.get_path(name) for name in ("stdlib", "platstdlib"))
    yield from (Path(sys.base_prefix, "lib"), Path(sys.prefix, "pyvenv.cfg"), sys.executable)


def _installed_in(folder: Path) -> set[Path]:
    """The top-level folders that distributions installed here, namespace packages included."""
    files = (file for one in distributions(path=[str(folder)]) for file in recorded_files(one))
    return {folder / top for file in files if (top := file.partition("/")[0]).isidentifier()}


def _is_module(path: Path) -> bool:
    return path.name.endswith((*_MODULE_PARTS, ".zip")) or os.path.exists(path / "__init__.py")


def _real(paths: Iterable[str | Path]) -> list[Path]:
    return list(dict.fromkeys(Path(os.path.realpath(path)) for path in paths))


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)
