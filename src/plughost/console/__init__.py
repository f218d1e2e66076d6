"""Serve the web console: a chat, a form for each operation, and the state of each plugin.

Each function raises `PluginError` if the `console` extra is not installed.
"""

from plughost.console._serving import console_app, serve_console

__all__ = ["console_app", "serve_console"]
