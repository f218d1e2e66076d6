from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plughost._engine.base.identity import PACKAGE, Identity
from plughost._engine.base.version import VERSION
from plughost._engine.host import Home
from plughost.contract._errors import PluginError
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
    ) -> None:
        self._identity = Identity(name, group or f"{name}.plugins", version)
        self.open_session = open_session
        self.sources = tuple(sources)
        self.capabilities = dict(capabilities or {})
        self.grant = tuple(map(str, grant))

    @property
    def name(self) -> str:
        return self._identity.name

    @property
    def group(self) -> str:
        return self._identity.group

    @property
    def version(self) -> str:
        return self._identity.version

    def __repr__(self) -> str:
        return f"Application({self.name!r})"

    def _home(self, root: str | Path | None = None) -> Home:
        return Home(self._identity, root)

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
