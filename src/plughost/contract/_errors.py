from collections.abc import Mapping
from enum import StrEnum
from typing import Any


class ErrorCode(StrEnum):
    """These are the host's error codes. A plugin may also use codes of its own."""

    UNKNOWN_OPERATION = "unknown_operation"
    """No operation has that name."""
    NOT_PERMITTED = "not_permitted"
    """A capability is not granted, or a check or the sandbox refused the call."""
    INVALID_ARGUMENTS = "invalid_arguments"
    """An argument is unknown, missing or of the wrong type, or no document is open."""
    NEEDS_CONFIRMATION = "needs_confirmation"
    """The call needs confirmation, and nobody approved it."""
    TIMEOUT = "timeout"
    """The call ran past its deadline."""
    PLUGIN_ERROR = "plugin_error"
    """The handler raised an exception or exited."""
    PLUGIN_UNAVAILABLE = "plugin_unavailable"
    """The plugin is not loaded or has crashed, or the host is closed."""
    INVALID_OUTPUT = "invalid_output"
    """The result is not JSON data, or does not fit its declared type."""
    INPUT_TOO_LARGE = "input_too_large"
    """The arguments are too large or too deeply nested."""
    OUTPUT_TOO_LARGE = "output_too_large"
    """The result is too large."""
    OUTCOME_UNKNOWN = "outcome_unknown"
    """The call was interrupted, and may or may not have taken effect."""
    TOOL_ERROR = "tool_error"
    """An MCP server marked its result as an error."""


class PluginError(Exception):
    """This is the base class of plughost's exceptions.

    `unwrap()` raises it for a failed call. A handler may raise it too, and the caller then gets
    the same code, message and hint.

    Args:
        message: What went wrong.
        hint: What to do next.
        code: An `ErrorCode`, or a string of your own. The default is the class's code, which is
            `plugin_error` here.
        data: Details for the caller, such as a partial result.
        fields: The problem with each invalid argument, by the argument's path.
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
    """The call ran past its deadline. The code is `timeout`."""

    code = ErrorCode.TIMEOUT.value


class PluginValidationError(PluginError):
    """The call's input was refused. The code is `invalid_arguments` or `input_too_large`."""

    code = ErrorCode.INVALID_ARGUMENTS.value


class PluginPermissionError(PluginError):
    """The call was not allowed. The code is `not_permitted` or `needs_confirmation`."""

    code = ErrorCode.NOT_PERMITTED.value


class SettingsError(PluginError):
    """A settings file, or a change to one, cannot be used. The code is `invalid_settings`."""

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
    """Make the exception whose class matches `code`."""
    kind = _CLASS_BY_CODE.get(code, PluginError)
    return kind(message, hint, code=code, data=data, fields=fields)
