from plughost.classes._base import BasePlugin
from plughost.contract._context import ExecutionContext
from plughost.contract._errors import PluginPermissionError
from plughost.manager._standalone import HostView


class PermissionGuard(HostView):
    """Who holds which permission. In a manager, this is what every call is checked against."""

    def grant(
        self,
        plugin_name: str,
        permission: str,
        session_id: str | None = None,
        user_id: str | None = None,
    ) -> None:
        """With `session_id` or `user_id`, it holds only for calls whose context has them."""
        self._host.grants.grant(self._holder(plugin_name), permission, (session_id, user_id))
        self._host.registry.touch()

    def revoke(self, plugin_name: str, permission: str) -> None:
        """In every scope, until it is granted again."""
        self._host.grants.revoke(self._holder(plugin_name), permission)
        self._host.registry.touch()

    def grant_all_required(self, plugin: BasePlugin) -> None:
        for permission in plugin.metadata.permissions:
            self.grant(plugin.name, permission)

    def check(
        self, plugin_name: str, permission: str, context: ExecutionContext | None = None
    ) -> bool:
        return self._host.grants.allows(self._holder(plugin_name), permission, context)

    def assert_permission(
        self, plugin: BasePlugin, permission: str, context: ExecutionContext | None = None
    ) -> None:
        if not self.check(plugin.name, permission, context):
            raise PluginPermissionError(
                f"{plugin.name!r} has not been granted {permission}.",
                self._host.how_to_grant(self._holder(plugin.name), [str(permission)]),
            )

    def check_all_required(
        self, plugin: BasePlugin, context: ExecutionContext | None = None
    ) -> bool:
        for permission in plugin.metadata.permissions:
            if not self.check(plugin.name, permission, context):
                self._host.identity.log.warning(
                    "%r lacks the permission %s.", plugin.name, permission
                )
                return False
        return True

    def get_grants(self, plugin_name: str) -> set[str]:
        return self._host.grants.granted(self._holder(plugin_name))

    def _holder(self, name: str) -> str:
        """The operations of a function-style plugin share its grants."""
        return self._host.registry.owner_of(name)
