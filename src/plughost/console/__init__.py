"""The web console: chat, operations, plugins and health. It needs the `console` extra."""

from plughost.console._serving import console_app, serve_console

__all__ = ["console_app", "serve_console"]
