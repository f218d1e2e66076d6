from collections.abc import Mapping
from enum import StrEnum
from typing import Any


class ErrorCode(StrEnum):
    """The host's own error codes. A plugin may answer with any other string too."""

    UNKNOWN_OPERATION = "unknown_operation"
    NOT_PERMITTED = "not_permitted"
    INVALID_ARGUMENTS = "invalid_arguments"
    NEEDS_CONFIRMATION = "needs_confirmation"
    TIMEOUT = "timeout"
    PLUGIN_ERROR = "plugin_error"
    PLUGIN_UNAVAILABLE = "plugin_unavailable"
    INVALID_OUTPUT = "invalid_output"
    INPUT_TOO_LARGE = "input_too_large"
    OUTPUT_TOO_LARGE = "output_too_large"
    OUTCOME_UNKNOWN = "outcome_unknown"
    TOOL_ERROR = "tool_error"


class PluginError(Exception):
    """A failure: what went wrong (`message`), its `code`, and what to do next (`hint`).

    `fields` maps the path of each faulty argument to its fault.
    """

    code: str = ErrorCode.PLUGIN_ERROR.value

    def __init__(
        self,
        message: object = "",
        hint: str = "",
        *,
        code: str | None = None,
        data: Any = None,
        fields: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.message = str(message)
        self.hint = hint
        self.data = data
        self.fields = dict(fields or {})
        if code is not None:
            self.code = str(code)

    def __str__(self) -> str:
        message, hint = super().__str__(), getattr(self, "hint", "")
        return f"{message} {hint}" if hint else message


class PluginTimeoutError(PluginError):
    """The call ran past its deadline."""

    code = ErrorCode.TIMEOUT.value


class PluginValidationError(PluginError):
    """The call's input was refused."""

    code = ErrorCode.INVALID_ARGUMENTS.value


class PluginPermissionError(PluginError):
    """The call lacks a grant or a confirmation, or failed a pre-flight check."""

    code = ErrorCode.NOT_PERMITTED.value


class SettingsError(PluginError):
    """A settings file, or a change to one, cannot be used."""

    code = "invalid_settings"


_CLASS_BY_CODE: dict[str, type[PluginError]] = {
    ErrorCode.TIMEOUT: PluginTimeoutError,
    ErrorCode.INVALID_ARGUMENTS: PluginValidationError,
    ErrorCode.INPUT_TOO_LARGE: PluginValidationError,
    ErrorCode.NOT_PERMITTED: PluginPermissionError,
    ErrorCode.NEEDS_CONFIRMATION: PluginPermissionError,
}


def error_for(
    code: str,
    message: str,
    hint: str = "",
    *,
    data: Any = None,
    fields: Mapping[str, str] | None = None,
) -> PluginError:
    """The exception that matches `code`."""
    kind = _CLASS_BY_CODE.get(code, PluginError)
    return kind(message, hint, code=code, data=data, fields=fields)
