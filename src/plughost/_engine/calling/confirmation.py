import copy
from collections.abc import Callable
from typing import Any

from plughost._engine.base.explaining import explain, outline
from plughost._engine.base.failures import host_error
from plughost._engine.base.threads import sync_or_async
from plughost._engine.model.handler import WAITING
from plughost._engine.model.request import Request
from plughost.contract._context import ConfirmationRequest
from plughost.contract._errors import ErrorCode

_REFUSED = ErrorCode.NEEDS_CONFIRMATION


async def confirmed_arguments(
    call: Request, arguments: dict[str, Any], ask: Callable[[ConfirmationRequest], object] | None
) -> dict[str, Any] | None:
    """Ask for consent, and return exactly the arguments that it was given for.

    None means that the question is on its way, and that the answer will come with a new call.
    """
    caller = call.options.parent.plugin if call.options.parent else None
    if ask is None:
        raise host_error(
            _REFUSED,
            f"{call.name!r} needs confirmation before it runs.",
            f"The plugin {caller!r} calls it, which nothing confirms in advance. Run it where the "
            "user can be asked: in a terminal, or with a confirm callback."
            if caller
            else "Ask the user, then call again with confirmed=True (--yes on the command line).",
        )
    try:
        shown, kept = copy.deepcopy(arguments), copy.deepcopy(arguments)
        answer = await sync_or_async(
            ask, ConfirmationRequest(call.name, shown, call.context, caller)
        )
    except Exception as error:
        failed = f"{call.name!r} did not run, because asking for confirmation failed:"
        raise host_error(
            _REFUSED,
            f"{failed} {explain(error)}",
            "Fix the confirm callback.",
            record=f"{failed} {outline(error)}",
        ) from error
    if answer is WAITING and caller:  # a plugin's call cannot come again with the answer
        raise host_error(
            _REFUSED,
            f"{call.name!r} did not run: it needs the user's confirmation, and this client cannot "
            f"be asked for it while the plugin {caller!r} is running.",
            "Do not call it again. The user can run the outer operation in a terminal.",
        )
    if answer is WAITING:
        return None
    if answer is not True:
        raise host_error(
            _REFUSED,
            f"{call.name!r} did not run, because it was not confirmed.",
            "Do not try again unless the user asks for it.",
        )
    return kept
