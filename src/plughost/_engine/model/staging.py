from plughost._engine.base.threads import ThreadPool
from plughost._engine.model.function import function_operation
from plughost._engine.model.operation import Operation
from plughost.contract._declaration import Declaration, OperationRegistry


class Staging(OperationRegistry):
    """What one plugin has registered so far. Nobody can call it until it is committed."""

    def __init__(self, plugin: str) -> None:
        self._plugin = plugin
        self._operations: dict[str, Operation] = {}
        self._sealed = False
        # A pool for each plugin, so that one whose handlers block cannot starve the others.
        self._threads = ThreadPool(plugin)

    def _declare(self, declaration: Declaration) -> None:
        self._stage(function_operation(self._plugin, declaration, self._threads))

    def _stage(self, operation: Operation) -> None:
        if self._sealed:
            raise RuntimeError(
                f"Too late to add {operation.name!r}: {self._plugin!r} is already registered. "
                "Declare every operation inside register(api)."
            )
        if operation.name in self._operations:
            raise ValueError(f"{self._plugin!r} registers {operation.name!r} twice. Rename one.")
        self._operations[operation.name] = operation

    def _staged(self) -> list[Operation]:
        return list(self._operations.values())

    def _seal(self) -> list[Operation]:
        self._sealed = True
        return self._staged()
