"""The page and its files. They hold no data, so they are served without the token."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from string import Template

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_HERE = Path(__file__).parent

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With no policy allowed to make them, no string can be assigned to innerHTML at all.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
# Windows takes these from its registry, where .js is often text/plain, which no browser runs.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def page_for(application: str) -> Callable[[Request], Awaitable[Response]]:
    # An application's name is a plain word, so it needs no escaping.
    text = Template((_HERE / "page.html").read_text("utf-8")).substitute(name=application)

    async def page(request: Request) -> Response:
        return HTMLResponse(text, headers=_HEADERS)

    return page


class Assets(StaticFiles):
    def __init__(self) -> None:
        # Some installers make each file of a package a link into their cache.
        super().__init__(directory=_HERE / "static", follow_symlink=True)

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        kind = _TYPES.get(Path(path).suffix, "text/plain")
        response.headers.update({**_HEADERS, "Content-Type": f"{kind}; charset=utf-8"})
        return response
