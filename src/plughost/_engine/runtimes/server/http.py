"""A server at a URL, by Streamable HTTP. The SDK follows no redirect to another origin."""

import re
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any

import httpx2
from mcp import MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from plughost._engine.base.threads import in_thread
from plughost._engine.runtimes.server.peer import in_words
from plughost.contract._errors import PluginError

_CONNECT_SECONDS = 10
_HEADER_VALUE = re.compile(r"[\t -~]*")
# What the SDK says in place of a status.
_NO_ANSWER = ("Server returned an error response", "Not Found")


class _Broken(Exception):
    """The text is a clause."""


class HttpPeer:
    def __init__(self, url: str, headers: Mapping[str, str], most_bytes: int, set_key: str) -> None:
        """`set_key` is the command that gives it a token."""
        if unfit := [name for name, value in headers.items() if not _HEADER_VALUE.fullmatch(value)]:
            raise PluginError(
                f"The header {unfit[0]!r} has a line break, or a character that is not ASCII.",
                "Correct it in the settings, or in the variable or file that it comes from.",
            )
        self.hint = ""
        self._url = url
        self._headers = httpx2.Headers({name: value.strip() for name, value in headers.items()})
        # A compressed answer could grow past any limit in one step.
        self._headers["Accept-Encoding"] = "identity"
        self._most_bytes = most_bytes
        self._set_key = set_key
        self._status = 0

    @asynccontextmanager
    async def streams(self, on_close: Callable[[], None]) -> AsyncIterator[Any]:
        client = await in_thread(self._new_client)  # which reads the system's certificates
        async with (
            client,
            streamable_http_client(
                self._url, http_client=client, max_sse_event_size=self._most_bytes
            ) as streams,
        ):
            yield streams

    def described(self, error: BaseException) -> str:
        if isinstance(error, _Broken):
            return str(error)
        if isinstance(error, httpx2.RequestError):
            self.hint = "Check its URL, and that it is running."
            return f"it cannot be reached ({str(error) or type(error).__name__})"
        if isinstance(error, SessionNotFoundError):
            return "it has forgotten the session, as after a restart"
        if isinstance(error, ConnectionClosedError):
            return "it closed the connection without an answer"
        if isinstance(error, MCPError) and error.message in _NO_ANSWER and self._status:
            if self._status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
                self.hint = (
                    "Check its URL, which often ends in /mcp. One that ends in /sse is for the "
                    "older HTTP+SSE transport, which is not supported."
                )
            elif self._status == HTTPStatus.FORBIDDEN:
                self.hint = "Check the key in its headers."
            return f"it answered with the HTTP status {self._status}"
        return in_words(error)

    def last_words(self) -> str:
        return ""

    def expect_messages_only(self) -> None:
        pass

    async def end(self, reason: str | None, *, gently: bool) -> str:
        return reason or "it closed the connection"

    def _new_client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers=self._headers,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),  # each call has its deadline
            event_hooks={"response": [self._inspect]},
        )

    async def _inspect(self, response: httpx2.Response) -> None:
        if response.request.method == "POST" and response.is_error:
            self._status = response.status_code
            if self._status == HTTPStatus.UNAUTHORIZED:
                raise _Broken(self._why_unauthorized(response))
        if response.headers.get("content-encoding", "identity").lower() != "identity":
            raise _Broken("it compressed an answer, though it was asked not to")
        if not response.headers.get("content-type", "").lower().startswith("text/event-stream"):
            assert isinstance(response.stream, httpx2.AsyncByteStream)
            response.stream = _Limited(response.stream, self._most_bytes)

    def _why_unauthorized(self, response: httpx2.Response) -> str:
        self.hint = f"If you have a token for it, put that in a variable, and run: {self._set_key}"
        if "authorization" in response.request.headers:
            return "it refused the token in its Authorization header (HTTP 401)"
        if "resource_metadata" in response.headers.get("www-authenticate", ""):
            return "it wants a sign-in with OAuth (HTTP 401), and only fixed headers are supported"
        return (
            "it wants a key or a sign-in (HTTP 401). Fixed headers are supported, and OAuth is not"
        )


class _Limited(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, most_bytes: int) -> None:
        self._stream = stream
        self._most_bytes = most_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for piece in self._stream:
            if (size := size + len(piece)) > self._most_bytes:
                raise _Broken(f"it sent an answer of more than {self._most_bytes} bytes")
            yield piece

    async def aclose(self) -> None:
        await self._stream.aclose()
