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
    """The first four set up the host. The rest are the keys of `[plugin.NAME]` in the settings."""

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
    """The type of the `load_plugin` fixture."""

    def __call__(self, plugin: object, /, **options: Unpack[Options]) -> "Workbench": ...


@contextmanager
def open_plugin(plugin: object, /, **options: Unpack[Options]) -> Iterator["Workbench"]:
    """A workbench with settings of its own, in which `plugin` is allowed and loaded.

    `plugin` is the name of an installed plugin, or a class, an instance or a module; with `mcp`,
    it is the name to give that server. The plugins in `alongside`, such as those that it requires,
    are loaded too, with default settings. If any fails to load, this raises `PluginError` with the
    cause.
    """
    from plughost.testing._workbench import opened

    with opened(plugin, options, Options.__annotations__) as (workbench, _):
        yield workbench


def assert_contract(plugin: object, /, *, strict: bool = True, **options: Unpack[Options]) -> None:
    """Fail unless `plugin` loads and passes the rules of `plugins check`.

    Its warnings count too, unless `strict` is false. No operation is called.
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
