from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plughost._engine import host as engine
from plughost._engine.base.identity import PACKAGE, Identity
from plughost._engine.model.objects import Objects
from plughost.contract._errors import PluginError
from plughost.contract._extension_point import ExtensionPoint
from plughost.contract._paths import expand_home
from plughost.contract._session import Session

if TYPE_CHECKING:
    from plughost.sdk._sources import FunctionToolSource


class Application:
    """An application gives the plugin host your program's name, and defines what plugins can do.

    Pass it as `app` to `Workbench.open`, or to `plughost.cli.main`.

    Args:
        name: The program's name. It names the folders, the variables `NAME_HOME` and
            `NAME_TOKEN`, the project file `NAME.toml`, the logger and the command in hints.
        group: The entry-point group of the plugins. The default is `NAME.plugins`, or
            `NAME.operations` if `NAME.plugins` is among the `object_groups`.
        version: What `--version` prints. The default is plughost's version. A different version
            empties the catalog, which is the cache of what each plugin registered.
        open_session: A function that returns the session for a document. It receives a `Path`,
            or `None` if no document is open.
        sources: The application's built-in operations.
        capabilities: Custom capabilities, each with the words that explain it to the user.
        grant: Capabilities that every plugin has without the user's consent.
        extension_points: The extension points that plugins may implement.
        services: Operations that only plugins can call. Each function must state
            `required_capabilities`, even if the list is empty.
        object_groups: The entry-point groups that `load_objects` may load.
        distribution: The application's own package, which `plugins install` never fetches. The
            default is `name`.

    Raises:
        ValueError: Two extension points have the same name, or a service does not state its
            capabilities.
    """

    def __init__(
        self,
        name: str = PACKAGE,
        *,
        group: str | None = None,
        version: str | None = None,
        open_session: Callable[[Path | None], Any] = Session,
        sources: Sequence["FunctionToolSource"] = (),
        capabilities: Mapping[str, str] | None = None,
        grant: Iterable[str] = (),
        extension_points: Sequence[ExtensionPoint[..., Any]] = (),
        services: Sequence["FunctionToolSource"] = (),
        object_groups: Sequence[str] = (),
        distribution: str | None = None,
    ) -> None:
        if isinstance(object_groups, str):
            raise TypeError(f"object_groups is a list: pass [{object_groups!r}].")
        # An application that uses pluggy or stevedore often has its objects in NAME.plugins.
        usual = f"{name}.operations" if f"{name}.plugins" in object_groups else f"{name}.plugins"
        self._identity = Identity(name, group or usual, version, tuple(object_groups), distribution)
        self.open_session = open_session
        self.sources = checked_sources("sources", sources)
        self.capabilities = dict(capabilities or {})
        self.grant = tuple(map(str, grant))
        self.extension_points = _distinct(extension_points)
        self.services = checked_sources("services", services)
        for source in self.services:
            source._as_services()  # Check now, so that the traceback shows the faulty line.

    @property
    def name(self) -> str:
        """The program's name."""
        return self._identity.name

    @property
    def group(self) -> str:
        """The entry-point group of the plugins that register operations."""
        return self._identity.group

    @property
    def version(self) -> str:
        """The program's version."""
        return self._identity.version

    def load_objects(self, group: str, *, home: str | Path | None = None) -> Objects:
        """Import the allowed plugins of an entry-point group, and return their objects.

        Use it for plugins that are ordinary Python objects, such as those of pluggy or stevedore.
        The allowlist and pins apply. Grants, config and timeouts do not, and nothing is written to
        the audit log. The `plugins` commands cover these plugins too, and `plugins doctor` imports
        each in a child process.

        The imports run on the caller's thread, and need neither a workbench nor pydantic. A plugin
        that fails is logged and left out. So is a plugin whose settings ask for isolation.

        Args:
            group: One of the application's `object_groups`.
            home: A folder for the settings, in place of the user's.

        Returns:
            A mapping from each plugin's name to the object that its entry point names. Its
            `records` say why any plugin was left out.

        Raises:
            ValueError: `group` is not among the `object_groups`.
        """
        if group not in self._identity.object_groups:
            raise ValueError(
                f"{group!r} is not among the object_groups of {self!r}, so its users could not "
                "allow these plugins. Add it there."
            )
        return engine.load_objects(engine.HomeView(self._identity, home), group)

    def __repr__(self) -> str:
        return f"Application({self.name!r})"

    def _home(self, root: str | Path | None = None) -> "engine.Home":
        return engine.Home(self._identity, root)

    def _session_for(self, path: str | Path | None) -> Any:
        if path is None:
            return self.open_session(None)
        if isinstance(path, Application):
            raise TypeError(
                "The first argument is a document's path. Pass the application as app=."
            )
        document = expand_home(path).absolute()
        if not document.exists():
            raise FileNotFoundError(
                f"Cannot open {document}: there is no such file. Check the path."
            )
        try:
            return self.open_session(document)
        except PluginError:
            raise
        except Exception as error:
            raise PluginError(
                f"{self.name} cannot open {document}: {type(error).__name__}: {error}",
                "Check that it is the right kind of file.",
                code="cannot_open",
            ) from error


def checked_sources(
    option: str, sources: Iterable["FunctionToolSource"]
) -> tuple["FunctionToolSource", ...]:
    # Not `isinstance`, since importing the class would import pydantic.
    if hasattr(sources, "_as_services"):
        raise TypeError(f"{option} is a list: pass [source].")
    for source in (listed := tuple(sources)):
        if not hasattr(source, "_as_services"):
            raise TypeError(
                f"{option} must hold FunctionToolSource objects, not {type(source).__name__}. "
                "Make one, and add each function to it with @source.tool."
            )
    return listed


def _distinct(points: Sequence[ExtensionPoint[..., Any]]) -> tuple[ExtensionPoint[..., Any], ...]:
    by_name: dict[str, ExtensionPoint[..., Any]] = {}
    for point in points:
        if not isinstance(point, ExtensionPoint):
            raise TypeError(f"{point!r} is no extension point. Decorate it with @extension_point.")
        if by_name.setdefault(point.name, point) is not point:
            raise ValueError(f"Two extension points are named {point.name!r}. Rename one.")
    return tuple(by_name.values())
