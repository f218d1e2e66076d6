from plughost.classes._base import BasePlugin
from plughost.contract._context import ExecutionContext
from plughost.contract._errors import PluginPermissionError
from plughost.manager._standalone import HostView


class PermissionGuard(HostView):
    """A guard records which plugin holds which permission.

    A manager checks every call against its guard, `manager.security`. Grants decide whether a call
    may start; they do not confine code that runs in your process. They belong to the plugin's name,
    so they outlast a reload or `unregister`.
    """

    def grant(
        self,
        plugin_name: str,
        permission: str,
        session_id: str | None = None,
        user_id: str | None = None,
    ) -> None:
        """Grant a permission to a plugin.

        With `session_id` or `user_id`, the grant applies only to calls whose context has the same
        values.
        """
        self._host.grants.grant(self._holder(plugin_name), permission, (session_id, user_id))
        self._host.registry.touch()

    def revoke(self, plugin_name: str, permission: str) -> None:
        """Revoke a permission for every session and user.

        A later `grant` restores it only for the session or user that the grant names, if any.
        """
        self._host.grants.revoke(self._holder(plugin_name), permission)
        self._host.registry.touch()

    def grant_all_required(self, plugin: BasePlugin) -> None:
        """Grant every permission that the plugin's metadata declares."""
        for permission in plugin.metadata.permissions:
            self.grant(plugin.name, permission)

    def check(
        self, plugin_name: str, permission: str, context: ExecutionContext | None = None
    ) -> bool:
        """Return whether a plugin holds a permission for a call with this context."""
        return self._host.grants.allows(self._holder(plugin_name), permission, context)

    def assert_permission(
        self, plugin: BasePlugin, permission: str, context: ExecutionContext | None = None
    ) -> None:
        """Raise `PluginPermissionError` unless the plugin holds the permission."""
        if not self.check(plugin.name, permission, context):
            raise PluginPermissionError(
                f"{plugin.name!r} has not been granted {permission}.",
                self._host.how_to_grant(self._holder(plugin.name), [str(permission)]),
            )

    def check_all_required(
        self, plugin: BasePlugin, context: ExecutionContext | None = None
    ) -> bool:
        """Return whether a plugin holds every permission that it declares, and log one it lacks."""
        for permission in plugin.metadata.permissions:
            if not self.check(plugin.name, permission, context):
                self._host.identity.log.warning(
                    "%r lacks the permission %s.", plugin.name, permission
                )
                return False
        return True

    def get_grants(self, plugin_name: str) -> set[str]:
        """Return the permissions granted to a plugin for any session or user.

        Permissions that every plugin holds by default are left out.
        """
        return self._host.grants.granted(self._holder(plugin_name))

    def _holder(self, name: str) -> str:
        """Return the plugin that owns an operation, since its operations share its grants."""
        return self._host.registry.owner_of(name)
