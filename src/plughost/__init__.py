"""A plugin host for Python.

Every public name is imported on first use, so that `import plughost` costs next to nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from plughost._engine.version import VERSION

if TYPE_CHECKING:
    from plughost._engine.discovery.record import PluginRecord
    from plughost._engine.selection.selector import Match
    from plughost.classes.base import BasePlugin
    from plughost.classes.config import PluginConfig
    from plughost.classes.enums import CostTier, PluginPriority, PluginStatus
    from plughost.classes.metadata import PluginMetadata, SchemaProperty
    from plughost.classes.sanitizer import InputSanitizer
    from plughost.classes.types import (
        PLUGIN_TYPE_MAP,
        ActionPlugin,
        ProcessingPlugin,
        RetrievalPlugin,
        ToolPlugin,
    )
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
    from plughost.manager.guard import PermissionGuard
    from plughost.manager.loader import PluginLoader
    from plughost.manager.manager import PluginManager
    from plughost.manager.observability import PluginObservability
    from plughost.manager.registry import PluginRegistry
    from plughost.manager.sandbox import ExecutionSandbox
    from plughost.manager.selector import AIPluginSelector
    from plughost.sdk.application import Application
    from plughost.sdk.async_workbench import AsyncWorkbench
    from plughost.sdk.sources import FunctionToolSource
    from plughost.sdk.tool import Tool
    from plughost.sdk.workbench import Workbench

__version__ = VERSION

__all__ = [
    "PLUGIN_TYPE_MAP",
    "AIPluginSelector",
    "ActionPlugin",
    "Application",
    "AsyncWorkbench",
    "BasePlugin",
    "Capability",
    "ConfirmationRequest",
    "CostTier",
    "Envelope",
    "ErrorCode",
    "ErrorInfo",
    "ExecutionContext",
    "ExecutionSandbox",
    "FunctionToolSource",
    "InputSanitizer",
    "Match",
    "OperationPlugin",
    "PermissionGuard",
    "PermissionType",
    "PluginAPI",
    "PluginConfig",
    "PluginError",
    "PluginLoader",
    "PluginManager",
    "PluginManifest",
    "PluginMetadata",
    "PluginObservability",
    "PluginPermissionError",
    "PluginPriority",
    "PluginRecord",
    "PluginRegistry",
    "PluginStatus",
    "PluginTimeoutError",
    "PluginValidationError",
    "ProcessingPlugin",
    "RetrievalPlugin",
    "SchemaProperty",
    "Session",
    "SettingsError",
    "Tool",
    "ToolPlugin",
    "Workbench",
]

_MODULES = {
    "_engine.discovery.record": "PluginRecord",
    "_engine.selection.selector": "Match",
    "classes.base": "BasePlugin",
    "classes.config": "PluginConfig",
    "classes.enums": "CostTier PluginPriority PluginStatus",
    "classes.metadata": "PluginMetadata SchemaProperty",
    "classes.sanitizer": "InputSanitizer",
    "classes.types": "PLUGIN_TYPE_MAP ActionPlugin ProcessingPlugin RetrievalPlugin ToolPlugin",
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
    "manager.guard": "PermissionGuard",
    "manager.loader": "PluginLoader",
    "manager.manager": "PluginManager",
    "manager.observability": "PluginObservability",
    "manager.registry": "PluginRegistry",
    "manager.sandbox": "ExecutionSandbox",
    "manager.selector": "AIPluginSelector",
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
