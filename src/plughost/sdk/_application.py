from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plughost._engine import host as engine
from plughost._engine.base.identity import PACKAGE, Identity
from plughost._engine.base.version import VERSION
from plughost._engine.model.objects import Objects
from plughost.contract._errors import PluginError
from plughost.contract._extension_point import ExtensionPoint
from plughost.contract._paths import expand_home
from plughost.contract._session import Session

if TYPE_CHECKING:
    from plughost.sdk._sources import FunctionToolSource


class Application:
    """A host under a name of its own.

    The name gives the entry-point group (`NAME.plugins`), the settings folder, `NAME_HOME`, the
    project file `NAME.toml`, the logger and the command in every hint.

    `open_session(path)` returns the session for a document, or for none. `sources` are built-in
    operations. `capabilities` describes custom capabilities by name, and every plugin is given
    those in `grant` without asking the user.

    Plugins implement the `extension_points`, and call the `services`, which nobody else can.
    `object_groups` are entry-point groups of live objects, for `load_objects`. `distribution` is
    the application's own package, which installing a plugin never fetches; by default, `name`.
    """

    def __init__(
        self,
        name: str = PACKAGE,
        *,
        group: str | None = None,
        version: str = VERSION,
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
        # An application on pluggy or stevedore has often taken the usual name for its objects.
        usual = f"{name}.operations" if f"{name}.plugins" in object_groups else f"{name}.plugins"
        self._identity = Identity(name, group or usual, version, tuple(object_groups), distribution)
        self.open_session = open_session
        self.sources = tuple(sources)
        self.capabilities = dict(capabilities or {})
        self.grant = tuple(map(str, grant))
        self.extension_points = _distinct(extension_points)
        self.services = tuple(services)
        for source in self.services:
            source._as_services()  # now, so that a fault shows where it is made

    @property
    def name(self) -> str:
        return self._identity.name

    @property
    def group(self) -> str:
        return self._identity.group

    @property
    def version(self) -> str:
        return self._identity.version

    def load_objects(self, group: str, *, home: str | Path | None = None) -> Objects:
        """Import the plugins in one of the `object_groups` that the user has allowed.

        The result maps their names to what their entry points name. One that fails is logged and
        left out, and the result's `records` say why.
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


def _distinct(points: Sequence[ExtensionPoint[..., Any]]) -> tuple[ExtensionPoint[..., Any], ...]:
    by_name: dict[str, ExtensionPoint[..., Any]] = {}
    for point in points:
        if not isinstance(point, ExtensionPoint):
            raise TypeError(f"{point!r} is no extension point. Decorate it with @extension_point.")
        if by_name.setdefault(point.name, point) is not point:
            raise ValueError(f"Two extension points are named {point.name!r}. Rename one.")
    return tuple(by_name.values())
