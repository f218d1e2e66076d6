"""The first code of a worker. It runs as a script, under `python -I -S`.

In order: start the worker and stay behind as its guardian, except on Windows; confine the worker;
only then let `.pth` files run; and serve. The plan arrives as a line of JSON on standard input.

A fork server starts here too, with a plan of its own. Each of its children then goes on from there.
"""

import json
import os
import signal
import sys
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from typing import Any

_IMPORTS_VARIABLE = "_PLUGHOST_WORKER_IMPORTS"
_SUFFIXES = (*EXTENSION_SUFFIXES, ".py", ".pyc")


class PackageFinder:
    """Finds a few named packages of the host's, and nothing else that lies beside them."""

    def __init__(self, folders: dict[str, str], metadata: list[str]) -> None:
        self._folders = folders
        self._metadata = metadata

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._folders:
            return None
        # Not by PathFinder, which lists the folder. A sandbox may read only the package itself.
        place = os.path.join(self._folders[name], name)
        for stem, inside in ((os.path.join(place, "__init__"), [place]), (place, None)):
            for file in filter(os.path.isfile, (stem + suffix for suffix in _SUFFIXES)):
                return spec_from_file_location(name, file, submodule_search_locations=inside)
        # A namespace package, of which the plugin may have brought other parts.
        others = PathFinder.find_spec(name)
        if (others and others.origin) or not os.path.isdir(place):
            return others
        parts = others.submodule_search_locations if others else None
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [*(parts or ()), place]
        return spec

    def find_distributions(self, context: Any = None) -> list[Any]:
        """An application often reads its own version as it is imported."""
        if not self._metadata or getattr(context, "path", sys.path) is not sys.path:
            return []
        # Not the backport, whose import would rearrange the finders that are being asked.
        from importlib.metadata import Distribution  # noqa: TID251

        from plughost._engine.base.packages import normalized

        name = getattr(context, "name", None)
        return [
            Distribution.at(folder)
            for folder in self._metadata
            if not name
            or normalized(os.path.basename(folder).partition("-")[0]) == normalized(name)
        ]


def main() -> None:
    write_utf8()
    plan = json.loads(sys.stdin.buffer.readline())
    find_hosts_packages(plan["imports"])
    if sys.platform == "linux" and "requests" in plan:
        plan = fork_for_each_request(plan)
    if sys.platform != "win32":
        if plan["guardian"]:
            from plughost._engine.runtimes.worker.guardian import start_under_guard

            start_under_guard(plan)
        signal.pthread_sigmask(signal.SIG_SETMASK, set())
    if plan["sandbox"]:
        from plughost._engine.runtimes.sandbox.confine import confine

        confine(plan["sandbox"], plan["scratch"], plan["supervisor"])
    if plan["server"]:
        from plughost._engine.runtimes.worker import server_boot

        server_boot.begin(plan)

    sys.path += [entry for entry in plan["path"] if entry not in sys.path]
    sys.path.sort(key=lambda entry: plan["path"].index(entry) if entry in plan["path"] else 0)
    run_site(plan["imports"])
    pass_on_imports(plan)
    if plan["server"]:
        server_boot.run_in_python(plan["server"])

    from plughost._engine.runtimes.worker.serving import serve

    serve(plan)


def fork_for_each_request(own_plan: dict[str, Any]) -> dict[str, Any]:
    """Return only in a child, with its plan."""
    from plughost._engine.runtimes.worker.fork_server import serve_forks, settle_in

    given = serve_forks(own_plan)
    plan: dict[str, Any] = json.loads(sys.stdin.buffer.readline()) | given
    settle_in(plan)
    sys.argv.append(plan["name"])
    sys.meta_path[:] = [one for one in sys.meta_path if not isinstance(one, PackageFinder)]
    find_hosts_packages(plan["imports"])
    return plan


def write_utf8() -> None:
    """The host reads lines of UTF-8, whatever the locale."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.reconfigure(  # type: ignore[union-attr]
            encoding="utf-8", errors="backslashreplace", line_buffering=True
        )


def find_hosts_packages(imports: dict[str, Any]) -> None:
    # Under -S they are not the virtual environment's, and `sysconfig` reads them only once.
    sys.prefix, sys.exec_prefix = imports["prefixes"]
    sys.meta_path.insert(0, PackageFinder(*imports["own"]))
    sys.meta_path.append(PackageFinder(*imports["fallback"]))


def run_site(imports: dict[str, Any]) -> None:
    """What -S has put off, for the plugin's folders alone."""
    import site

    site.setquit()
    for folder in imports["site"]:
        site.addsitedir(folder)


def pass_on_imports(plan: dict[str, Any]) -> None:
    """A Python that the plugin starts must find its packages, as joblib's helpers do."""
    import subprocess

    os.environ[_IMPORTS_VARIABLE] = json.dumps(plan["imports"])
    if private := plan["environment"]:
        os.environ["PYTHONPATH"] = private
    # multiprocessing and loky copy this worker's flags, and -I and -S would hide every package.
    flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    flags = ["-P" if flag == "-I" else flag for flag in flags if private or flag != "-S"]
    subprocess._args_from_interpreter_flags = flags.copy  # type: ignore[attr-defined]


if __name__ == "__main__":
    main()
elif __name__ == "__mp_main__" and _IMPORTS_VARIABLE in os.environ:
    # A child that `multiprocessing` has spawned gets the worker's path, and not its finders.
    write_utf8()
    imports = json.loads(os.environ[_IMPORTS_VARIABLE])
    find_hosts_packages(imports)
    run_site(imports)
