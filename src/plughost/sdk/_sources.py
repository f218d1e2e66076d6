from collections.abc import Iterable
from dataclasses import replace

from plughost._engine.model.function import Staging
from plughost._engine.model.operation import Operation
from plughost.contract._declaration import Declaration


class FunctionToolSource(Staging):
    """An application's own functions as operations, with no package and no allowlist.

    `name` is shown as their plugin. They hold the capabilities in `grant`, and any that the user
    grants under `[plugin.NAME]`. Decorate the functions before the workbench opens.
    """

    def __init__(self, name: str = "functions", *, grant: Iterable[str] = ()) -> None:
        super().__init__(name)
        self.name = name
        self.grant = tuple(map(str, grant))
        self._unstated: list[str] = []
        """The operations that do not say which capabilities they require."""

    def _declare(self, declaration: Declaration) -> None:
        super()._declare(declaration)
        if declaration.required_capabilities is None:
            self._unstated.append(self._staged()[-1].name)

    def _as_services(self) -> list[Operation]:
        if name := next(iter(self._unstated), None):
            raise ValueError(
                f"The service {name!r} must state the capabilities that a plugin needs to call it. "
                "If every plugin may, write required_capabilities=[]."
            )
        return [one if one.point else replace(one, service=True) for one in self._staged()]
