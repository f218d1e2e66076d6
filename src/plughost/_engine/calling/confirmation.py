import copy
from typing import Any

from plughost._engine.base.failures import explain
from plughost._engine.base.threads import sync_or_async
from plughost._engine.model.call import Call
from plughost.contract._context import ConfirmationRequest, ConfirmCallback
from plughost.contract._errors import ErrorCode, PluginPermissionError


async def confirmed_arguments(
    call: Call, arguments: dict[str, Any], ask: ConfirmCallback | None
) -> dict[str, Any]:
    """Ask for consent, and return exactly the arguments that it was given for."""
    if ask is None:
        raise _refusal(
            f"{call.name!r} needs confirmation before it runs.",
            "Ask the user, then call again with confirmed=True (--yes on the command line).",
        )
    try:
        shown, kept = copy.deepcopy(arguments), copy.deepcopy(arguments)
        request = ConfirmationRequest(call.name, shown, call.context)
        agreed = await sync_or_async(ask, request)
    except Exception as error:
        raise _refusal(
            f"{call.name!r} did not run, because asking for confirmation failed: {explain(error)}",
            "Mend the confirm callback.",
        ) from error
    if agreed is not True:
        raise _refusal(
            f"{call.name!r} did not run, because it was not confirmed.",
            "Do not try again unless the user asks for it.",
        )
    return kept


def _refusal(message: str, hint: str) -> PluginPermissionError:
    return PluginPermissionError(message, hint, code=ErrorCode.NEEDS_CONFIRMATION)
