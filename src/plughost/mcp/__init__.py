"""Serve a workbench over the Model Context Protocol. Serving needs the `mcp` extra."""

from plughost.mcp._serving import http_app, serve_http, serve_stdio

__all__ = ["http_app", "serve_http", "serve_stdio"]
