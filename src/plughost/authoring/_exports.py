"""Where a plugin's test can import the application from."""

import sys

from plughost.sdk._application import Application


def export_of(app: Application) -> tuple[str, str] | None:
    """A module that has `app`, and its name there."""
    # Modules are listed as their imports end, so the one that makes it comes before its users.
    exports = [
        (attribute not in names.get("__all__", ()), module_name, attribute)
        for module_name, module in sys.modules.copy().items()
        if not module_name.startswith("_")
        for names in [getattr(module, "__dict__", {})]
        for attribute, value in names.items()
        if value is app
    ]
    return min(exports, key=lambda export: export[0])[1:] if exports else None
