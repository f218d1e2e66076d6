from collections.abc import Iterable

from plughost._engine.model.function import Staging


class FunctionToolSource(Staging):
    """An application's own functions as operations, with no package and no allowlist.

    `name` is shown as their plugin. They hold the capabilities in `grant`, and any that the user
    grants under `[plugin.NAME]`. Decorate the functions before the workbench opens.
    """

    def __init__(self, name: str = "functions", *, grant: Iterable[str] = ()) -> None:
        super().__init__(name)
        self.name = name
        self.grant = tuple(map(str, grant))
