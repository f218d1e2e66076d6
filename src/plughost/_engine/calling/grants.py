from collections.abc import Iterable
from dataclasses import dataclass, field

from plughost.contract._capability import GRANTED_BY_DEFAULT
from plughost.contract._context import ExecutionContext

Scope = tuple[str | None, str | None]
"""A session and a user. None stands for any."""


@dataclass
class _Policy:
    granted: set[str] = field(default_factory=set)
    scoped: dict[str, set[Scope]] = field(default_factory=dict)
    revoked: set[str] = field(default_factory=set)


_NOTHING = _Policy()


class Grants:
    """Which plugin may do what: the one permission check."""

    def __init__(self, by_default: Iterable[str] = ()) -> None:
        self._by_default = GRANTED_BY_DEFAULT | frozenset(by_default)
        self._policies: dict[str, _Policy] = {}

    def allows(self, plugin: str, capability: str, context: ExecutionContext | None = None) -> bool:
        policy = self._policies.get(plugin, _NOTHING)
        if capability in policy.revoked:
            return False
        if capability in policy.granted or capability in self._by_default:
            return True
        return context is not None and any(
            session in (None, context.session_id) and user in (None, context.user_id)
            for session, user in policy.scoped.get(capability, ())
        )

    def missing(
        self, plugin: str, capabilities: Iterable[str], context: ExecutionContext | None = None
    ) -> list[str]:
        return [wanted for wanted in capabilities if not self.allows(plugin, wanted, context)]

    def grant(self, plugin: str, capability: str, scope: Scope = (None, None)) -> None:
        policy = self._policy(plugin)
        policy.revoked.discard(capability)
        if scope == (None, None):
            policy.granted.add(str(capability))
        else:
            policy.scoped.setdefault(str(capability), set()).add(scope)

    def offer(self, plugin: str, capabilities: Iterable[str]) -> None:
        """Grant without being asked, which never undoes a `revoke`."""
        policy = self._policy(plugin)
        policy.granted |= set(map(str, capabilities)) - policy.revoked

    def withdraw(self, plugin: str, capabilities: Iterable[str]) -> None:
        """The reverse of `offer`."""
        self._policy(plugin).granted -= set(capabilities)

    def revoke(self, plugin: str, capability: str) -> None:
        policy = self._policy(plugin)
        policy.granted.discard(capability)
        policy.scoped.pop(capability, None)
        policy.revoked.add(str(capability))

    def granted(self, plugin: str) -> set[str]:
        """What was granted to this plugin in any scope, leaving out the defaults."""
        policy = self._policies.get(plugin, _NOTHING)
        return policy.granted | policy.scoped.keys()

    def _policy(self, plugin: str) -> _Policy:
        return self._policies.setdefault(plugin, _Policy())
