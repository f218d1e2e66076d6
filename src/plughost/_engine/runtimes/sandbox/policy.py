"""What a sandboxed plugin may reach, worked out in the host from the user's settings."""

import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from importlib_metadata import distributions

from plughost._engine.base.extras import require_extra
from plughost._engine.base.files import make_private_folder
from plughost._engine.base.identity import Folders
from plughost._engine.base.packages import MODULE_PARTS, absolute_entries, recorded_files
from plughost._engine.base.secrets import settings_path
from plughost._engine.base.toml_keys import dotted
from plughost._engine.discovery.editables import editable_folders, is_inside
from plughost._engine.discovery.sources import source_files, source_roots
from plughost._engine.model.candidate import Candidate
from plughost._engine.model.settings import Settings
from plughost._engine.runtimes.sandbox.import_path import (
    code_reached_by,
    is_library,
    is_module,
)
from plughost._engine.runtimes.sandbox.paths import follow_links, is_within
from plughost._engine.runtimes.sandbox.system_files import (
    common_files,
    essential_files,
    python_files,
)
from plughost._engine.runtimes.sandbox.variables import LIBRARY_PATH
from plughost.contract._capability import Capability
from plughost.contract._errors import PluginError

LEAST_LANDLOCK_ABI = 1

_YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")


def require_sandbox() -> None:
    other_mode = 'Use isolation = "process" if containing crashes is enough.'
    if sys.platform != "linux":
        raise PluginError('isolation = "sandbox" works only on Linux.', other_mode)
    require_extra("sandbox", 'isolation = "sandbox"')
    if (abi := landlock_abi()) < LEAST_LANDLOCK_ABI:
        offered = f"ABI {abi}" if abi else "none"
        raise PluginError(
            f"The sandbox needs Landlock ABI {LEAST_LANDLOCK_ABI}, "
            f"and this kernel offers {offered}.",
            f"Use Linux 5.15 or later, with landlock in its lsm= boot option. {other_mode}",
        )


def landlock_abi() -> int:
    import landlockpy

    try:
        return landlockpy.abi_version()
    except OSError:  # a container's own filter may refuse the question
        return 0


def require_gateway() -> None:
    """The supervisor must read the address of each connection from the plugin's memory."""
    require_extra("sandbox", "A sandbox with hosts or a proxy password", also=["h11"])
    if _YAMA.exists() and (scope := int(_YAMA.read_text())) > 1:
        raise PluginError(
            "With hosts or a proxy password, the sandbox must read a plugin's memory, "
            f"which kernel.yama.ptrace_scope = {scope} forbids.",
            "Set it to 1, which lets a process read only its descendants.",
        )


class Policy:
    def __init__(
        self, candidate: Candidate, settings: Settings, folders: Folders, code: Sequence[Path] = ()
    ) -> None:
        """`code` are the files and folders of a server's program."""
        self._programs_code = _real(code)
        self._candidate = candidate
        self._settings = settings.plugin(candidate.name)
        self._folders = folders
        references = (one for plugin in settings.plugins.values() for one in plugin.references)
        secret_files = [reference["file"] for reference in references if "file" in reference]
        own = (folders.config, folders.cache, folders.state, folders.data, folders.settings_file)
        self._private = dict.fromkeys(_real(own), "the host's own folder")
        self._private |= dict.fromkeys(_real(self._in_settings(secret_files)), "the secret file")
        self._secret_files = secret_files
        boxed = (one for one in settings.plugins.values() if one.isolation == "sandbox")
        self._writable = _real(self._in_settings(path for one in boxed for path in one.write))
        """Where any sandboxed plugin could have put a link."""
        self._writable += _real(folders.of_plugins)

    def build(
        self, granted: Sequence[str], packages: Sequence[Path], document: Path | None
    ) -> dict[str, Any]:
        """`packages` are the folders and modules that the worker imports from."""
        if document and Capability.DOCUMENT_WRITE in granted:  # it may be a folder
            self._writable += _real([document])
        packages = [*packages, *self._programs_code]
        read, write = self.checked_paths(packages)
        read = read if Capability.FILE_READ in granted else []
        write = write if Capability.FILE_WRITE in granted else []
        for absent in (path for path in write if not path.exists()):
            with suppress(OSError):  # the plugin is then refused, with a hint, when it writes
                absent.mkdir(parents=True)
        own = [] if self._candidate.server else self._own_folders()
        read, write = [*read, *own], [*write, *own]
        editable = []
        for file in self._safe_to_add([document] if document else ()):
            read += [file] if Capability.DOCUMENT_READ in granted else []
            could_be_code = file.is_dir() or file.suffix in MODULE_PARTS
            is_code = could_be_code and self._code_reached_by(file, packages)
            editable += [file] if Capability.DOCUMENT_WRITE in granted and not is_code else []

        listable, modules = self._code(packages)
        needed = _real([*essential_files(), *modules])
        self._refuse_exposure(needed)
        hosts = self._settings.hosts if Capability.NETWORK_ACCESS in granted else None
        return {
            "abi": landlock_abi(),
            "granted": list(granted),
            "read": [str(path) for path in (*needed, *read)],
            "write": [str(path) for path in write],
            "document": [str(path) for path in editable],
            "list": [str(path) for path in listable],
            "program": [str(path) for path in _real([*absolute_entries(sys.path), *_script()])],
            "server_code": [str(path) for path in self._programs_code],
            "hosts": hosts,
            "pass_env": self._settings.pass_env,
            "host_cache": str(self._folders.cache),
        }

    def with_common_files(self, built: dict[str, Any]) -> dict[str, Any]:
        """Apart from `build`, since finding them is most of the work, and can refuse nothing."""
        files = common_files(built["granted"], by_host=built["hosts"] is not None)
        return built | {"read": [*map(str, self._safe_to_add(files)), *built["read"]]}

    def checked_paths(self, packages: Sequence[Path] = ()) -> tuple[list[Path], list[Path]]:
        """The `read` and `write` of its settings."""
        read, write = self._paths(self._settings.read), self._paths(self._settings.write)
        self._paths(self._secret_files)  # a link could make the host read another file as one
        for key, paths in {"write": write, "read": read}.items():
            for path in paths:
                for private, what in self._private.items():
                    if _overlap(path, private):
                        self._refuse(key, path, f"{what} {private}", "a narrower folder")
        for path in write:
            if (code := self._code_reached_by(path, packages)) and self._candidate.server:
                self._refuse("write", path, f"the code in {code}", "a folder that holds no code")
            if code:
                instead = "a folder that holds no Python code and has no module's name"
                self._refuse("write", path, f"Python code in {code}", instead)
        return read, write

    def _own_folders(self) -> list[Path]:
        """Its `data_dir` and `cache_dir`. Inside the sandbox, it could not make them."""
        own = self._folders.of_plugin(self._candidate.distribution, self._candidate.name)
        for folder in own:
            with suppress(OSError):  # a home may be read-only, and most plugins keep nothing
                make_private_folder(Path(folder))
        return _real(own)

    def _code_reached_by(self, path: Path, packages: Sequence[Path]) -> Path | None:
        entries = _real([*absolute_entries(sys.path), *packages])
        libraries = [*python_files(), *filter(self._is_library, entries)]
        libraries += [*_script(), sysconfig.get_path("scripts")]
        if LIBRARY_PATH in self._settings.pass_env:
            libraries += re.split("[:;]", os.environ.get(LIBRARY_PATH) or os.devnull)
        return code_reached_by(path, _real(libraries), entries)

    def _is_library(self, path: Path) -> bool:
        environment = self._candidate.environment
        is_own = path in self._programs_code or path == (environment and environment.resolve())
        return is_own or is_library(path)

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
        listable, python = [], _real(python_files())
        for path in _real(packages):
            # Python's own folders are readable anyway, and a rule for each module is slow to make.
            if self._is_library(path) or is_within(path, python):
                modules.append(path)
            elif path.is_dir():
                listable.append(path)
                modules += [*filter(is_module, path.iterdir()), *_installed_in(path)]
        if project := candidate.project:  # it may be a tree of links to the real files
            own = [one for one in modules if one.parent in real_projects]
            links = filter(Path.is_symlink, map(Path, source_files(own, ("",))))
            modules += [link for link in links if is_inside(link, project)]
        return listable, modules

    def _in_settings(self, texts: Iterable[str]) -> list[Path]:
        return [settings_path(text, self._folders.config) for text in texts]

    def _paths(self, texts: Iterable[str]) -> list[Path]:
        found = {path: self._resolve(path) for path in self._in_settings(texts)}
        for path, (_, link) in found.items():
            if link:
                raise PluginError(
                    f"The path {path} in the settings leads through the link {link}, which lies "
                    "where a sandboxed plugin can write, and so could point anywhere.",
                    "If you made that link, name its target in the settings. If not, remove it.",
                )
        return list(dict.fromkeys(real for real, _ in found.values()))

    def _safe_to_add(self, paths: Iterable[str | Path]) -> list[Path]:
        found = (real for real, link in map(self._resolve, map(Path, paths)) if not link)
        return [one for one in found if not any(_overlap(one, p) for p in self._private)]

    def _resolve(self, path: Path) -> tuple[Path, Path | None]:
        """The real path, and any link on the way that a plugin may have made."""
        real, links = follow_links(path)
        planted = (link for link in links if is_within(link, self._writable))
        return real, next(planted, None)

    def _refuse(self, key: str, path: Path, other: str, instead: str) -> NoReturn:
        setting = dotted(("plugin", self._candidate.name, key))
        raise PluginError(
            f"The {key} path {path} overlaps {other}, "
            "which would let the plugin out of its sandbox.",
            f"Name {instead} in {setting}, which is in {self._folders.settings_file}.",
        )

    def _refuse_exposure(self, needed: list[Path]) -> None:
        for private, what in self._private.items():
            if exposing := next((path for path in needed if is_within(private, [path])), None):
                raise PluginError(
                    f"A sandboxed plugin must read {exposing}, and {what} {private} lies inside.",
                    "Move that somewhere else.",
                )


def _script() -> list[str]:
    return list(filter(None, [getattr(sys.modules.get("__main__"), "__file__", None)]))


def _installed_in(folder: Path) -> set[Path]:
    """The top-level folders that distributions installed here, namespace packages included."""
    files = (file for one in distributions(path=[str(folder)]) for file in recorded_files(one))
    return {folder / top for file in files if (top := file.partition("/")[0]).isidentifier()}


def _real(paths: Iterable[str | Path]) -> list[Path]:
    return list(dict.fromkeys(Path(os.path.realpath(path)) for path in paths))


def _overlap(one: Path, other: Path) -> bool:
    return is_within(one, [other]) or is_within(other, [one])
