"""What a worker starts with: its import path, its environment and its sandbox."""

import logging
import os
import site
import sys
from collections.abc import Collection, Iterable
from dataclasses import astuple, dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from plughost._engine.base.identity import PACKAGE, Folders, Identity
from plughost._engine.base.interpreter import require_interpreter
from plughost._engine.base.packages import IMPORTABLE, absolute_entries
from plughost._engine.calling.grants import Grants
from plughost._engine.discovery.application import application_names, contents_of, requirements_of
from plughost._engine.discovery.editables import editable_folders
from plughost._engine.model.candidate import Candidate
from plughost._engine.model.runtime import HostContext
from plughost._engine.model.settings import Settings
from plughost._engine.runtimes.sandbox.import_path import is_module
from plughost._engine.runtimes.sandbox.policy import Policy, require_gateway, require_sandbox
from plughost._engine.runtimes.sandbox.variables import sandbox_variables
from plughost._engine.runtimes.worker.forking import PRELOADED, ForkServers
from plughost.contract._capability import Capability

# No secret, even if a config refers to one, and programs fail without them.
_NEVER_WITHHELD = {"PATH", "HOME", "SYSTEMROOT", "USERPROFILE"}

# What a worker itself imports. A private environment that lacks one uses the host's.
WORKER_PACKAGES = (
    *PRELOADED,
    "cachetools",
    "h11",
    "importlib_metadata",
    "packaging",
    "psutil",
    "zipp",
)


@dataclass(frozen=True)
class Launch:
    plan: dict[str, Any] = field(repr=False)
    """For `boot.py`."""
    variables: dict[str, str]
    folder: Path
    memory_mb: int | None
    output_bytes: int
    log: logging.Logger
    upstreams: dict[str, str] | None = field(repr=False)
    """The user's proxies, if its sandbox has a gateway. They are not for the worker to see."""
    fork_servers: ForkServers


class ServerLaunch(NamedTuple):
    """What differs if the worker is to become an MCP server."""

    plan: dict[str, Any]
    inherited: Collection[str]
    """The variables that it gets outside a sandbox."""
    code: list[Path]
    import_path: list[Path]
    """Folders of which only the modules are code."""


def plan_launch(
    candidate: Candidate,
    settings: Settings,
    folders: Folders,
    start: Path,
    context: HostContext,
    grants: Grants,
    server: ServerLaunch | None,
    fork_servers: ForkServers,
    *,
    only_check: bool,
) -> Launch:
    """`start` is its working folder. `only_check` is for a caller that will not start it."""
    name, identity = candidate.name, context.identity
    in_process = identity.command("plugins", "allow", name, "--isolation", "none")
    needs_worker = candidate.environment or server
    trusting = "" if needs_worker else f"Or, if you trust the plugin, run: {in_process}"
    require_interpreter(f"The isolated plugin {name!r}", trusting)
    own, fallback = _locations([PACKAGE]), _locations(WORKER_PACKAGES)
    is_sandboxed = settings.plugin(name).isolation == "sandbox"
    # Any other worker finds the application as the host does.
    is_apart = (candidate.environment or is_sandboxed) and not server
    application = application_names(identity) if is_apart else []
    of_application = contents_of(application)
    path: list[str]
    if candidate.environment:
        path, site_folders = [], [str(candidate.environment)]
        # The plugin imports the application, which was never installed there.
        if of_application:
            needs = requirements_of([*application, PACKAGE])
            fallback += contents_of([PACKAGE, *(needed.name for needed in needs)])
            # Python would find the plugin's part of a namespace package, and look no further.
            own += [*of_application, *(one for one in fallback if not is_module(one))]
    elif server:
        path, site_folders = [], []
    else:
        path = absolute_entries(sys.path)
        path += map(str, editable_folders(candidate))
        site_folders = [
            f for f in (site.getusersitepackages(), *site.getsitepackages()) if f in path
        ]

    sandbox = upstreams = None
    variables = _without(withheld_variables(settings, identity))
    if server:
        variables = {key: value for key, value in variables.items() if key in server.inherited}
    if is_sandboxed:
        require_sandbox()
        granted = [c.value for c in Capability if grants.allows(name, c)]
        # Without -P, the first entry is the program's own folder, or the working folder.
        script = None if sys.flags.safe_path else next(iter(absolute_entries(sys.path[:1])), None)
        path = [entry for entry in path if entry != script or Path(entry) == candidate.root]
        packages = [*map(Path, path + site_folders), *own, *fallback, *of_application]
        document = getattr(context.documents.default, "path", None)
        code = []
        if server:
            packages, document = [*packages, *server.import_path], None
            code = [*server.code, *map(Path, site_folders)]
        policy = Policy(candidate, settings, folders, code)
        sandbox = policy.build(granted, packages, document)
        sandbox = sandbox if only_check else policy.with_common_files(sandbox)
        sandbox["is_program"] = bool(server and not server.plan["in_python"])
        passable = _without(withheld_variables(settings, identity, but_for=name))
        online = Capability.NETWORK_ACCESS in granted
        variables, later, upstreams = sandbox_variables(passable, settings.plugin(name), online)
        sandbox |= {"variables": later, "gateway": upstreams is not None}
        if sandbox["gateway"]:
            require_gateway()

    log = identity.log.getChild(f"plugin.{name}")
    plan = {
        "name": name,
        "identity": astuple(identity),
        "folders": folders.of_plugin(candidate.distribution, name),
        "path": path,
        "environment": candidate.environment and str(candidate.environment),
        "imports": {
            "prefixes": [sys.prefix, sys.exec_prefix],
            "own": _for_finder(own),
            "fallback": _for_finder(fallback),
            "site": site_folders,
        },
        "sandbox": sandbox,
        "server": server and server.plan,
        "log_level": min(log.getEffectiveLevel(), logging.INFO),
    }
    limits = settings.plugin(name).memory_mb, settings.limits.output_bytes
    return Launch(plan, variables, start, *limits, log, upstreams, fork_servers)


def withheld_variables(settings: Settings, identity: Identity, but_for: str = "") -> set[str]:
    """The host's token, and every variable that holds the secret of a plugin but one."""
    others = (plugin for name, plugin in settings.plugins.items() if name != but_for)
    secret = {one["env"] for plugin in others for one in plugin.references if "env" in one}
    secret.add(identity.variable("TOKEN"))
    if sys.platform == "win32":  # names ignore case there, and os.environ lists them in capitals
        secret = set(map(str.upper, secret))
    return secret - _NEVER_WITHHELD


def _without(withheld: set[str]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in withheld}


def _locations(packages: Iterable[str]) -> list[Path]:
    origins = (Path(spec.origin) for spec in map(find_spec, packages) if spec and spec.origin)
    return [file.parent if file.stem == "__init__" else file for file in origins]


def _for_finder(places: list[Path]) -> tuple[dict[str, str], list[str]]:
    """The folder that each module lies in, and the folders of metadata."""
    modules = (one for one in places if one.name.isidentifier() or one.name.endswith(IMPORTABLE))
    folders = {module.name.partition(".")[0]: str(module.parent) for module in modules}
    return folders, [str(place) for place in places if place.suffix == ".dist-info"]
