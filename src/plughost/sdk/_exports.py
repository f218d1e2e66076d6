"""Where another process, such as a Dask worker or a plugin's test, can import an application."""

import sys

from plughost.sdk._application import Application


def export_of(app: Application) -> tuple[str, str] | None:
    """Return a module that holds `app` and its name there, preferring a name in `__all__`."""
    # Modules are listed as their imports end, so the one that creates it comes before its users.
    exports = [
        (attribute not in names.get("__all__", ()), module_name, attribute)
        for module_name, module in sys.modules.copy().items()
        if not module_name.startswith("__")  # another process has its own __main__
        for names in [dict(getattr(module, "__dict__", {}))]
        for attribute, value in names.items()
        if value is app
    ]
    return min(exports, key=lambda export: export[0])[1:] if exports else None
