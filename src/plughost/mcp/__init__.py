"""Serve a workbench's operations over the Model Context Protocol.

Each function raises `PluginError` if the `mcp` extra is not installed. If the workbench has a
`confirm` callback, that callback decides on confirmations, and the client is not asked.
"""

from plughost.mcp._serving import http_app, serve_http, serve_stdio

__all__ = ["http_app", "serve_http", "serve_stdio"]
