from collections.abc import Iterable
from dataclasses import replace

from plughost._engine.model.function import Staging
from plughost._engine.model.operation import Operation
from plughost.contract._declaration import Declaration


class FunctionToolSource(Staging):
    """A source offers an application's own functions as operations.

    The functions need no package and no entry in the allowlist. Decorate them with the source's
    `tool` or `implements`, which are the same as those of `api.registry`. Then pass the source to
    `Workbench.open` or `Application`. Decorate every function before the workbench opens.

    Args:
        name: The plugin name under which the operations appear.
        grant: The capabilities that the functions have. The user can grant more under
            `[plugin.NAME]` in the settings.
    """

    def __init__(self, name: str = "functions", *, grant: Iterable[str] = ()) -> None:
        super().__init__(name)
        self.name = name
        self.grant = tuple(map(str, grant))
        self._without_capabilities: list[str] = []

    def _declare(self, declaration: Declaration) -> None:
        super()._declare(declaration)
        if declaration.required_capabilities is None:
            self._without_capabilities.append(self._staged()[-1].name)

    def _as_services(self) -> list[Operation]:
        if name := next(iter(self._without_capabilities), None):
            raise ValueError(
                f"The service {name!r} must state the capabilities that a plugin needs to call it. "
                "If every plugin may, write required_capabilities=[]."
            )
        return [one if one.point else replace(one, service=True) for one in self._staged()]
