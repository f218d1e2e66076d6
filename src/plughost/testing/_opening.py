"""Every pytest run imports this module, so the host is imported only inside its functions."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypedDict, Unpack

if TYPE_CHECKING:
    from plughost.contract._context import ConfirmCallback
    from plughost.sdk._application import Application
    from plughost.sdk._workbench import Workbench


class Options(TypedDict, total=False):
    """The first four options set up the host. The others are keys of `[plugin.NAME]`."""

    app: "Application"
    document: str | Path
    confirm: "ConfirmCallback"
    alongside: Sequence[object]
    config: Mapping[str, Any]
    grant: Sequence[str]
    isolation: Literal["none", "process", "sandbox"]
    timeout: float
    memory_mb: int
    max_workers: int
    idle_seconds: float
    read: Sequence[str | Path]
    write: Sequence[str | Path]
    hosts: Sequence[str]
    pass_env: Sequence[str]
    operations: Sequence[str]
    mcp: Mapping[str, Any]


class LoadPlugin(Protocol):
    """This is the type of the `load_plugin` fixture, for annotating a test's parameter."""

    def __call__(self, plugin: object, /, **options: Unpack[Options]) -> "Workbench":
        """Load a plugin as `open_plugin` does. The workbench closes after the test."""


@contextmanager
def open_plugin(plugin: object, /, **options: Unpack[Options]) -> Iterator["Workbench"]:
    """Open a throwaway workbench in which `plugin` is allowed and loaded.

    Use it in a `with` statement, outside pytest or in a fixture of wider scope. The workbench has
    settings of its own, so a test uses the real call path and never touches the user's settings.

    The options from `config` on are the keys of `[plugin.NAME]` in the settings. Relative paths
    start at the working folder.

    Args:
        plugin: An installed plugin's name, or a class, an instance or a module. A worker must
            import an isolated plugin, so that cannot be an instance or a class inside a function.
            With `mcp`, this is the name to give the server.
        app: The application that the plugin is written for.
        document: The file to open.
        confirm: The callback for calls that need confirmation.
        alongside: More plugins to load with default settings, such as those that it requires.
        config: The plugin's configuration.
        grant: The capabilities to grant.
        isolation: Where the plugin runs.
        timeout: The time limit for each call, in seconds.
        memory_mb: The memory limit of a worker.
        max_workers: How many workers the plugin may have.
        idle_seconds: How long an idle worker is kept.
        read: The paths that a sandboxed plugin may read.
        write: The paths that a sandboxed plugin may write.
        hosts: The hosts that a sandboxed plugin may reach.
        pass_env: More environment variables for a sandboxed plugin.
        operations: The only operations to offer.
        mcp: The table of an MCP server to test, such as `{"command": ["mcp-server-git"]}`.

    Raises:
        PluginError: One of the plugins failed to load. The message gives the cause.
        TypeError: An option is unknown.
    """
    from plughost.testing._workbench import opened

    with opened(plugin, options, Options.__annotations__) as (workbench, _):
        yield workbench


def assert_contract(plugin: object, /, *, strict: bool = True, **options: Unpack[Options]) -> None:
    """Assert that `plugin` loads and passes the rules of `plugins check`.

    No operation is called. `plugin` and the other options are those of `open_plugin`.

    Args:
        strict: Whether warnings fail the assertion too.

    Raises:
        AssertionError: The plugin breaks a rule. The message lists every finding that failed.
        PluginError: The plugin failed to load.
    """
    __tracebackhide__ = True
    from plughost.authoring._findings import review
    from plughost.authoring._registered import Registered
    from plughost.testing._workbench import opened

    with opened(plugin, options, Options.__annotations__) as (workbench, name):
        [manifest] = [r.manifest for r in workbench.plugins() if r.name == name and r.manifest]
        registered = workbench._on_loop(lambda: Registered.by(name, workbench._host))
    findings = review(workbench.app, manifest, registered)
    if faults := [str(finding) for finding in findings if finding.fails(strict=strict)]:
        raise AssertionError("\n".join([f"The plugin {name!r} has faults:", *faults]))
