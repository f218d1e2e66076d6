"""From the chat settings to a model, and from its failures to a cause and a next step."""

import os
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import httpx2
import pydantic_ai
from pydantic_ai.exceptions import ModelAPIError, ModelHTTPError, UnexpectedModelBehavior
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model, create_async_httpx2_client

from plughost._engine.host import Host
from plughost.contract._errors import PluginError
from plughost.llm._endings import NO_ENDING, why_unfinished
from plughost.llm._toolset import finish_reason

_PROVIDERS = {
    "openai": "OPENAI",
    "openai-chat": "OPENAI",
    "openai-responses": "OPENAI",
    "anthropic": "ANTHROPIC",
}
"""Maps a prefix of `chat.model` to the prefix of its environment variables."""
_CHECK_THE_SERVER = "Check that its server is running, and chat.base_url if that is set."

# Its first run would print an advertisement in the terminal, and look online for updates.
pydantic_ai.BANNER_ENABLED = False


def build_model(host: Host, client: httpx2.AsyncClient) -> Model:
    """`chat.model` is `API:NAME`. With `chat.base_url` it may be a bare name, for OpenAI's API."""
    settings = host.settings.chat
    api, _, name = (settings.model or "").partition(":")
    if api not in _PROVIDERS and settings.base_url:
        api, name = "openai", settings.model or ""  # as in "llama3.2:3b"
    if api not in _PROVIDERS or not name:
        raise PluginError(
            f"chat.model is {settings.model!r}, which does not say whose model it is.",
            "Write openai:NAME or anthropic:NAME. For a local server, set chat.base_url too.",
            code="model_not_configured",
        )

    provider = _PROVIDERS[api]
    base_url = settings.base_url or os.environ.get(f"{provider}_BASE_URL") or None
    key = os.environ.get(f"{provider}_API_KEY", "").strip()
    if not key and not base_url:
        raise PluginError(
            f"There is no key for {settings.model}: {provider}_API_KEY is not set.",
            "Set it in the server's environment, and start the server again.",
            code="model_not_configured",
        )
    host.secrets.add([key])
    # A local server wants no key, but the SDKs insist on one.
    return _connect(api, name, base_url, key or "none", client)


def _connect(api: str, name: str, base_url: str | None, key: str, client: Any) -> Model:
    options = {"api_key": key, "base_url": base_url, "http_client": client}
    if api == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(name, provider=AnthropicProvider(**options))

    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    # Chat Completions is the API that other servers imitate.
    imitated = api == "openai-chat" or (api == "openai" and base_url)
    kind = OpenAIChatModel if imitated else OpenAIResponsesModel
    return kind(name, provider=OpenAIProvider(**options))


def new_client(on_wait: Callable[[str], None]) -> httpx2.AsyncClient:
    """The SDKs wait and try again in silence, so each cause is passed to `on_wait`."""

    async def notice(response: httpx2.Response) -> None:
        if response.status_code == HTTPStatus.TOO_MANY_REQUESTS:
            asked = response.headers.get("Retry-After", "")
            wait = f" It asks for a wait of {asked} s." if asked.isdigit() else ""
            on_wait(f"The model's server has reached its rate limit.{wait}")
        elif response.is_server_error:
            on_wait(f"The model's server failed (HTTP {response.status_code}).")

    client = create_async_httpx2_client()
    client.event_hooks["response"].append(notice)
    return client


def check_finished(reply: ModelResponse) -> None:
    reason = finish_reason(reply)
    if problem := why_unfinished(reason) if reason else NO_ENDING:
        not_run = " Its calls may be incomplete, so none was run." if reply.tool_calls else ""
        raise PluginError(problem + not_run, "Try again, or ask another way.", code="model_failed")


def explained(error: ModelAPIError | UnexpectedModelBehavior, model: Model) -> PluginError:
    if not isinstance(error, ModelHTTPError):
        if isinstance(error, UnexpectedModelBehavior):
            problem, hint = "The model's answer cannot be used", "Try again, or ask another way."
        else:
            problem, hint = "The connection to the model failed", _CHECK_THE_SERVER
        return PluginError(f"{problem}: {error.message}", hint, code="model_failed")

    variable = f"{model.system.upper()}_API_KEY"
    refused = ("refused the key", f"Check {variable}, and start the server again.")
    problem, hint = {
        401: refused,
        403: refused,
        404: ("does not know this model", "Check chat.model, and chat.base_url if that is set."),
        429: ("has reached its rate limit or quota", "Wait a moment, and try again."),
    }.get(error.status_code, ("failed", "Try again. If the chat has grown long, start a new one."))
    message = f"The model's server {problem} (HTTP {error.status_code}): {_reason(error.body)}"
    return PluginError(message, hint, code="model_failed")


def _reason(body: Any) -> str:
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    return str(body or "it gave no reason.")
