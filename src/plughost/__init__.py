"""A plugin host for Python.

Every public name is imported on first use, so that `import plughost` costs next to nothing.
"""

from typing import TYPE_CHECKING

from plughost._engine.base.lazy import lazy_names
from plughost._engine.base.version import VERSION

if TYPE_CHECKING:
    from plughost._engine.model.match import Match
    from plughost._engine.model.record import PluginRecord
    from plughost.classes._base import BasePlugin
    from plughost.classes._config import PluginConfig
    from plughost.classes._enums import CostTier, PluginPriority, PluginStatus
    from plughost.classes._metadata import PluginMetadata, SchemaProperty
    from plughost.classes._sanitizer import InputSanitizer
    from plughost.classes._types import (
        PLUGIN_TYPE_MAP,
        ActionPlugin,
        ProcessingPlugin,
        RetrievalPlugin,
        ToolPlugin,
    )
    from plughost.contract._answer import Answer
    from plughost.contract._api import OperationPlugin, PluginAPI
    from plughost.contract._capability import Capability, PermissionType
    from plughost.contract._context import ConfirmationRequest, ExecutionContext
    from plughost.contract._envelope import Envelope, ErrorInfo
    from plughost.contract._errors import (
        ErrorCode,
        PluginError,
        PluginPermissionError,
        PluginTimeoutError,
        PluginValidationError,
        SettingsError,
    )
    from plughost.contract._extension_point import extension_point
    from plughost.contract._file import File
    from plughost.contract._manifest import PluginManifest
    from plughost.contract._session import Session
    from plughost.manager._guard import PermissionGuard
    from plughost.manager._loader import PluginLoader
    from plughost.manager._manager import PluginManager
    from plughost.manager._observability import PluginObservability
    from plughost.manager._registry import PluginRegistry
    from plughost.manager._sandbox import ExecutionSandbox
    from plughost.manager._selector import AIPluginSelector
    from plughost.sdk._application import Application
    from plughost.sdk._async_workbench import AsyncWorkbench
    from plughost.sdk._sources import FunctionToolSource
    from plughost.sdk._tool import Tool
    from plughost.sdk._workbench import Workbench

__version__ = VERSION

__all__ = [
    "PLUGIN_TYPE_MAP",
    "AIPluginSelector",
    "ActionPlugin",
    "Answer",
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
    "File",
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
    "extension_point",
]

_MODULES = {
    "_engine.model.record": "PluginRecord",
    "_engine.model.match": "Match",
    "classes._base": "BasePlugin",
    "classes._config": "PluginConfig",
    "classes._enums": "CostTier PluginPriority PluginStatus",
    "classes._metadata": "PluginMetadata SchemaProperty",
    "classes._sanitizer": "InputSanitizer",
    "classes._types": "PLUGIN_TYPE_MAP ActionPlugin ProcessingPlugin RetrievalPlugin ToolPlugin",
    "contract._answer": "Answer",
    "contract._api": "OperationPlugin PluginAPI",
    "contract._capability": "Capability PermissionType",
    "contract._context": "ConfirmationRequest ExecutionContext",
    "contract._envelope": "Envelope ErrorInfo",
    "contract._errors": (
        "ErrorCode PluginError PluginPermissionError "
        "PluginTimeoutError PluginValidationError SettingsError"
    ),
    "contract._extension_point": "extension_point",
    "contract._file": "File",
    "contract._manifest": "PluginManifest",
    "contract._session": "Session",
    "manager._guard": "PermissionGuard",
    "manager._loader": "PluginLoader",
    "manager._manager": "PluginManager",
    "manager._observability": "PluginObservability",
    "manager._registry": "PluginRegistry",
    "manager._sandbox": "ExecutionSandbox",
    "manager._selector": "AIPluginSelector",
    "sdk._application": "Application",
    "sdk._async_workbench": "AsyncWorkbench",
    "sdk._sources": "FunctionToolSource",
    "sdk._tool": "Tool",
    "sdk._workbench": "Workbench",
}

if not TYPE_CHECKING:  # a visible __getattr__ would hide misspelt imports from type checkers
    __getattr__ = lazy_names(__name__, _MODULES)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
