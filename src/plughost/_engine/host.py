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
    from plughost._engine.updating.locking import lock_plugins
    from plughost._engine.updating.rollback import roll_back
    from plughost._engine.updating.sync import Sync
    from plughost._engine.updating.upgrade import Upgrade, prepare_upgrade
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
            "_engine.updating.locking": "lock_plugins",
            "_engine.updating.rollback": "roll_back",
            "_engine.updating.sync": "Sync",
            "_engine.updating.upgrade": "Upgrade prepare_upgrade",
        },
    )

__all__ = [
    "Home",
    "HomeView",
    "Host",
    "HostOptions",
    "Policy",
    "Stream",
    "Sync",
    "Upgrade",
    "execute",
    "load_objects",
    "lock_plugins",
    "prepare_upgrade",
    "roll_back",
    "schema_of",
]
