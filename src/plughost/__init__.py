"""A plugin host for Python.

Every public name is imported on first use, so that `import plughost` costs next to nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from plughost._engine.version import VERSION

if TYPE_CHECKING:
    from plughost._engine.discovery.record import PluginRecord
    from plughost._engine.selection.selector import Match
    from plughost.contract.api import OperationPlugin, PluginAPI
    from plughost.contract.capability import Capability, PermissionType
    from plughost.contract.context import ConfirmationRequest, ExecutionContext
    from plughost.contract.envelope import Envelope, ErrorInfo
    from plughost.contract.errors import (
        ErrorCode,
        PluginError,
        PluginPermissionError,
        PluginTimeoutError,
        PluginValidationError,
        SettingsError,
    )
    from plughost.contract.manifest import PluginManifest
    from plughost.contract.session import Session
    from plughost.sdk.application import Application
    from plughost.sdk.async_workbench import AsyncWorkbench
    from plughost.sdk.sources import FunctionToolSource
    from plughost.sdk.tool import Tool
    from plughost.sdk.workbench import Workbench

__version__ = VERSION

__all__ = [
    "Application",
    "AsyncWorkbench",
    "Capability",
    "ConfirmationRequest",
    "Envelope",
    "ErrorCode",
    "ErrorInfo",
    "ExecutionContext",
    "FunctionToolSource",
    "Match",
    "OperationPlugin",
    "PermissionType",
    "PluginAPI",
    "PluginError",
    "PluginManifest",
    "PluginPermissionError",
    "PluginRecord",
    "PluginTimeoutError",
    "PluginValidationError",
    "Session",
    "SettingsError",
    "Tool",
    "Workbench",
]

_MODULES = {
    "_engine.discovery.record": "PluginRecord",
    "_engine.selection.selector": "Match",
    "contract.api": "OperationPlugin PluginAPI",
    "contract.capability": "Capability PermissionType",
    "contract.context": "ConfirmationRequest ExecutionContext",
    "contract.envelope": "Envelope ErrorInfo",
    "contract.errors": (
        "ErrorCode PluginError PluginPermissionError "
        "PluginTimeoutError PluginValidationError SettingsError"
    ),
    "contract.manifest": "PluginManifest",
    "contract.session": "Session",
    "sdk.application": "Application",
    "sdk.async_workbench": "AsyncWorkbench",
    "sdk.sources": "FunctionToolSource",
    "sdk.tool": "Tool",
    "sdk.workbench": "Workbench",
}

if not TYPE_CHECKING:  # a visible __getattr__ would hide misspelt imports from type checkers

    def __getattr__(name: str) -> Any:
        for module, names in _MODULES.items():
            if name in names.split():
                value = globals()[name] = getattr(import_module(f"{__name__}.{module}"), name)
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
