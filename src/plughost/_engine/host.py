"""The engine's door. Beside `model` and `base`, these names are all that the surfaces may use.

Each is imported on first use, since the commands that run no plugin come here for `Home`, and
must start without asyncio and pydantic.
"""

from typing import TYPE_CHECKING

from plughost._engine.base.lazy import lazy_names

if TYPE_CHECKING:
    from plughost._engine.assembly import Host, HostOptions
    from plughost._engine.calling.execution import Policy, execute
    from plughost._engine.calling.stream import Stream
    from plughost._engine.loading.home import Home
    from plughost._engine.loading.home_view import HomeView
    from plughost._engine.loading.objects import load_objects
    from plughost._engine.schema.publishing import schema_of
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "_engine.assembly": "Host HostOptions",
            "_engine.calling.execution": "Policy execute",
            "_engine.calling.stream": "Stream",
            "_engine.loading.home": "Home",
            "_engine.loading.home_view": "HomeView",
            "_engine.loading.objects": "load_objects",
            "_engine.schema.publishing": "schema_of",
        },
    )

__all__ = [
    "Home",
    "HomeView",
    "Host",
    "HostOptions",
    "Policy",
    "Stream",
    "execute",
    "load_objects",
    "schema_of",
]
