"""Asking the client's user whether a call may run."""

import json
from dataclasses import replace
from typing import Any

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from plughost._engine.base.wording import clipped, one_line
from plughost._engine.host import Host
from plughost._engine.model.files import shown_arguments
from plughost._engine.model.handler import WAITING
from plughost.contract._context import ConfirmationRequest
from plughost.contract._envelope import Envelope
from plughost.contract._errors import ErrorCode
from plughost.mcp._tickets import Tickets

_KEY = "confirm"
_NO_FIELDS: dict[str, Any] = {"type": "object", "properties": {}}
_MOST_CHARS_OF_A_VALUE = 2000


class Confirmation:
    """Asks for confirmation during one `tools/call` request.

    An older client is asked while its call waits. From 2026-07-28 the call ends with the
    `question`, and the client repeats it with the answer.
    """

    def __init__(
        self,
        context: ServerRequestContext[Any],
        params: types.CallToolRequestParams,
        tickets: Tickets,
        host: Host,
    ) -> None:
        self.question: types.InputRequiredResult | None = None
        self._context = context
        self._params = params
        self._tickets = tickets
        self._host = host
        self._could_not_ask = False

    def explained(self, envelope: Envelope) -> Envelope:
        """Reword the error if the call was refused only because nobody could be asked."""
        error = envelope.error
        if not (self._could_not_ask and error and error.code == ErrorCode.NEEDS_CONFIRMATION):
            return envelope
        error = replace(
            error,
            message=f"{envelope.meta['operation']!r} did not run: it needs the user's "
            "confirmation, and this client cannot be asked for it.",
            hint="Do not call it again. The user can run it from the command line, or from a "
            "client that supports elicitation (over HTTP, with protocol 2026-07-28 or later).",
        )
        return Envelope(False, None, error, envelope.meta)

    async def ask(self, request: ConfirmationRequest) -> bool | Envelope:
        session = self._context.session
        if _shows_forms(session.client_capabilities):
            if self._context.protocol_version in MODERN_PROTOCOL_VERSIONS:
                # Asking ends the request, and a plugin's nested call cannot be resumed later.
                return WAITING if request.caller else self._ask_by_result(request)
            if session.can_send_request:
                return await self._ask_by_request(request)
        if request.caller:
            return WAITING
        self._could_not_ask = True
        return False

    def _ask_by_result(self, request: ConfirmationRequest) -> bool | Envelope:
        # The SDK has checked that the ticket was issued for this tool and these arguments.
        ticket = self._params.request_state
        answer = (self._params.input_responses or {}).get(_KEY)
        if ticket and isinstance(answer, types.ElicitResult) and self._tickets.spend(ticket):
            return answer.action == "accept"
        form = types.ElicitRequestFormParams(
            message=self._prompt(request), requested_schema=_NO_FIELDS
        )
        self.question = types.InputRequiredResult(
            input_requests={_KEY: types.ElicitRequest(params=form)},
            request_state=self._tickets.issue(),
        )
        return WAITING

    async def _ask_by_request(self, request: ConfirmationRequest) -> bool:
        try:
            answer = await self._context.session.elicit_form(
                self._prompt(request), _NO_FIELDS, self._context.request_id
            )
        except (MCPError, ValueError):
            self._could_not_ask = True
            return False
        return answer.action == "accept"

    def _prompt(self, request: ConfirmationRequest) -> str:
        """Each argument gets one line, so that a long or crafted value cannot hide others."""
        lines = [f"Allow {request.operation} to run?"]
        lines += [f"The plugin {request.caller} is calling it."] if request.caller else []
        arguments = shown_arguments(self._host.registry, request.operation, request.arguments)
        for name, value in arguments.items():
            line = self._host.secrets.mask(f"{name}: {json.dumps(value, ensure_ascii=False)}")
            lines.append(one_line(clipped(line, _MOST_CHARS_OF_A_VALUE)))
        return "\n".join(lines)


def _shows_forms(capabilities: types.ClientCapabilities | None) -> bool:
    modes = capabilities.elicitation if capabilities else None
    # Naming no mode at all means forms, which were once the only one.
    return modes is not None and (modes.form is not None or modes.url is None)
