"""What every HTTP request must pass: Host, Origin, the bearer token and the size of its body."""

import json
import os
import re
import secrets
from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from hmac import compare_digest
from typing import Any, NamedTuple

from plughost._engine.base.identity import Identity
from plughost.contract._errors import ErrorCode, PluginError

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
ASGIApp = Callable[[Message, Receive, Send], Awaitable[None]]

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_CHECKED = frozenset(
    {b"host", b"origin", b"authorization", b"content-length", b"transfer-encoding"}
)
_HOST_HEADER = re.compile(rb"(?:\[([^\]]+)\]|([^:]+))(?::\d+)?")


class Token(NamedTuple):
    value: str
    generated: bool
    """Nobody knows a generated token yet, so it is the only kind that may be shown."""


def access_token(identity: Identity) -> Token:
    """The token in the application's `NAME_TOKEN` variable, or else a random one."""
    variable = identity.variable("TOKEN")
    chosen = os.environ.get(variable, "").strip()
    if not chosen:
        return Token(secrets.token_urlsafe(32), generated=True)
    if not re.fullmatch("[!-~]+", chosen):
        raise PluginError(
            f"{variable} cannot be sent in an HTTP header: it has a space or is not ASCII.",
            "Use letters, digits and punctuation, or unset it to get a random token.",
            code="invalid_token",
        )
    return Token(chosen, generated=False)


def _host_name(host: str) -> str:
    """`host` without its port or brackets, in the form that requests are compared with."""
    found = _HOST_HEADER.fullmatch(host.encode())
    return ((found[1] or found[2]).decode() if found else host).lower()


class _Refusal(NamedTuple):
    status: int
    code: str
    message: str
    hint: str


_WRONG_HOST = _Refusal(
    421,
    "wrong_host",
    "This server does not answer to the name in the Host header.",
    "Use localhost, or start the server with --allow-host NAME.",
)
_WRONG_ORIGIN = _Refusal(
    403,
    "wrong_origin",
    "A page from another origin may not use this server.",
    "Send the request from the server's own address, or from outside a browser.",
)
_NO_TOKEN = _Refusal(
    401,
    "unauthorized",
    "The bearer token is missing or wrong.",
    "Send the server's token in the header 'Authorization: Bearer TOKEN'.",
)


def _too_large(most_bytes: int) -> _Refusal:
    return _Refusal(
        413,
        ErrorCode.INPUT_TOO_LARGE,
        f"The request is larger than the limit of {most_bytes} bytes.",
        "Send less, or raise limits.input_bytes in the settings.",
    )


class Guard:
    """ASGI middleware. With `token=None`, anyone who can reach the port may call.

    `most_bytes` is called on each request, since a reload can change the limit. `hosts` are
    accepted beside the loopback names, on any port.
    """

    def __init__(
        self,
        app: ASGIApp,
        *,
        token: str | None,
        most_bytes: Callable[[], int],
        hosts: Iterable[str] = (),
    ) -> None:
        if token == "":
            raise ValueError("The token must not be empty.")
        self._app = app
        self._token = None if token is None else token.encode()
        self._most_bytes = most_bytes
        self._hosts = frozenset(_host_name(host).encode() for host in (*_LOOPBACK_NAMES, *hosts))

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers: dict[bytes, bytes] = {}
        for name, value in scope["headers"]:
            if name in _CHECKED:
                # A repeated header is joined, as HTTP defines it, and then matches nothing.
                headers[name] = headers[name] + b", " + value if name in headers else value
        if refusal := self._refusal(headers):
            return await _refuse(refusal, scope, send)

        most = self._most_bytes()
        declared = headers.get(b"content-length", b"")
        if declared.isdigit() and b"transfer-encoding" not in headers:
            if int(declared) > most:
                return await _refuse(_too_large(most), scope, send)
        elif scope["type"] == "http":
            if (replay := await _buffered(receive, most)) is None:
                return await _refuse(_too_large(most), scope, send)
            receive = replay
        return await self._app(scope, receive, send)

    def _refusal(self, headers: dict[bytes, bytes]) -> _Refusal | None:
        host = headers.get(b"host", b"").lower()
        found = _HOST_HEADER.fullmatch(host)
        if not found or (found[1] or found[2]) not in self._hosts:
            return _WRONG_HOST
        # The port counts here: a page from another local port belongs to somebody else.
        origin = headers.get(b"origin")
        if origin is not None and origin.lower() not in (b"http://" + host, b"https://" + host):
            return _WRONG_ORIGIN
        if self._token is None:
            return None
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        accepted = scheme.lower() == b"bearer" and compare_digest(given.strip(), self._token)
        return None if accepted else _NO_TOKEN


async def _buffered(receive: Receive, most_bytes: int) -> Receive | None:
    """Buffer a body of undeclared length for replay. Return None if it exceeds the limit."""
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message.get("body", b"")
        if len(body) > most_bytes:
            return None
        if not message.get("more_body"):
            message = {"type": "http.request", "body": bytes(body)}
            break
    unread = [message]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


async def _refuse(refusal: _Refusal, scope: Message, send: Send) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close"})
        return
    error = {"code": refusal.code, "message": refusal.message, "hint": refusal.hint}
    body = json.dumps({"ok": False, "data": None, "error": error, "meta": {}}).encode()
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    if refusal is _NO_TOKEN:
        headers.append((b"www-authenticate", b"Bearer"))
    await send({"type": "http.response.start", "status": refusal.status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
