"""Whatever a plugin raises, turned into a failure with its cause and its place.

A failure has two texts. Its message is for the caller, and may quote the call's arguments. Its
record text is for the audit log and the error journal, and is built only from what cannot: the
host's own words, the exception's type and place, and literals in the plugin's source code.
"""

import asyncio
import traceback
from collections.abc import Callable, Mapping
from itertools import islice

from plughost._engine.base.cancellation import CancelledFromWithin
from plughost._engine.base.deadlines import DeadlineExpired
from plughost._engine.base.explaining import explain, outline
from plughost._engine.base.remedies import remedy_for
from plughost._engine.base.secrets import Secrets
from plughost._engine.base.threads import is_main_thread
from plughost._engine.base.toml_keys import dotted
from plughost._engine.base.wording import clipped, encodable
from plughost.contract._errors import ErrorCode, PluginError, error_for

INVALID_CONFIG = "invalid_config"
"""The code of a failure to load that is the fault of the plugin's config."""

_MOST_CHARACTERS = 16_000
_MOST_FIELDS = 100
_HOSTS_CODES = tuple(ErrorCode)


def host_error(
    code: str,
    message: str,
    hint: str = "",
    *,
    record: str | None = None,
    fields: Mapping[str, str] | None = None,
) -> PluginError:
    """A failure in the host's own words. Give `record` if the message may quote an argument."""
    return recorded_as(error_for(code, message, hint, fields=fields), record or message)


def unavailable(message: str, hint: str = "") -> PluginError:
    return host_error(ErrorCode.PLUGIN_UNAVAILABLE, message, hint)


def recorded_as(error: PluginError, text: str) -> PluginError:
    vars(error)["_record_text"] = text
    return error


def record_text(error: PluginError) -> str:
    return vars(error).get("_record_text") or outline(error)


def is_interrupt(error: BaseException) -> bool:
    """Whether this is the caller's cancellation or Ctrl-C, which must never become a value."""
    if isinstance(error, KeyboardInterrupt):
        return is_main_thread()
    return isinstance(error, asyncio.CancelledError | GeneratorExit)


def as_failure(
    name: str, error: BaseException, plugin: str | None = None, author: str = "the plugin's"
) -> PluginError:
    """The failure of the operation `name`. A `PluginError` already is one.

    `plugin` is its plugin, where that has another name.
    """
    # A subclass may have skipped __init__, or have another use for the name `fields`.
    if isinstance(error, PluginError) and isinstance(getattr(error, "fields", None), dict):
        return error
    code, report = ErrorCode.PLUGIN_ERROR, f"report this to {author} author."
    if isinstance(error, DeadlineExpired):
        setting = dotted(("plugin", plugin or name, "timeout"))
        failure = host_error(
            ErrorCode.TIMEOUT,
            f"{name!r} {error}.",
            f"It may have done part of its work. If it needs longer, raise {setting}.",
        )
    elif isinstance(error, CancelledFromWithin):
        failure = host_error(code, f"{name!r} cancelled its own task.", report.capitalize())
    else:
        failure = host_error(
            code,
            f"{name!r} failed: {explain(error)}",
            remedy_for(error) or f"If the input was right, {report}",
            record=f"{name!r} failed: {outline(error)}",
        )
    failure.__cause__ = error
    return failure


def without_secrets(error: PluginError, secrets: Secrets) -> PluginError:
    """`error` itself if it is fit to show, or else a masked copy with no chain of causes."""
    text = "".join(traceback.format_exception(error)) if secrets.values else ""
    if secrets.mask(text) == text:
        return error
    return _rewritten(error, secrets.mask)


def shown(error: PluginError, secrets: Secrets) -> PluginError:
    """A masked copy, of bounded size, that holds on to no frames."""
    return _rewritten(error, lambda text: encodable(clipped(secrets.mask(text), _MOST_CHARACTERS)))


def _rewritten(error: PluginError, rewrite: Callable[[str], str]) -> PluginError:
    fields = islice(error.fields.items(), _MOST_FIELDS)
    copy = error_for(
        str(error.code) if error.code in _HOSTS_CODES else rewrite(str(error.code)),
        rewrite(str(error.message) or type(error).__name__),
        rewrite(str(error.hint or "")),
        data=error.data,
        fields={rewrite(str(key)): rewrite(str(text)) for key, text in fields},
    )
    return recorded_as(copy, rewrite(record_text(error)))
