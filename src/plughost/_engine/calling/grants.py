from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from plughost._engine.base.wording import listed
from plughost.contract._capability import GRANTED_BY_DEFAULT
from plughost.contract._context import ExecutionContext

Scope = tuple[str | None, str | None]
"""A session and a user. None stands for any."""
_EVERYONE: Scope = (None, None)


@dataclass
class _Held:
    """One plugin's grants, by where they came from, so that each can be taken back by itself."""

    from_user: frozenset[str] = frozenset()
    offered: set[str] = field(default_factory=set)
    revoked: set[str] = field(default_factory=set)
    """These outweigh the defaults and the two above for good. Only `granted` outweighs them."""
    granted: dict[str, set[Scope]] = field(default_factory=dict)


_NOTHING = _Held()


class Grants:
    """Which plugin may do what: the one permission check."""

    def __init__(self, by_default: Iterable[str], meanings: Mapping[str, str]) -> None:
        self.meanings = meanings
        """What each of the application's own capabilities means."""
        self._by_default = GRANTED_BY_DEFAULT | frozenset(by_default)
        self._held: defaultdict[str, _Held] = defaultdict(_Held)

    def allows(self, plugin: str, capability: str, context: ExecutionContext | None = None) -> bool:
        held = self._held.get(plugin, _NOTHING)
        if capability not in held.revoked and (
            capability in self._by_default
            or capability in held.from_user
            or capability in held.offered
        ):
            return True
        scopes = held.granted.get(capability, ())
        if context is None:
            return _EVERYONE in scopes
        return any(
            session in (None, context.session_id) and user in (None, context.user_id)
            for session, user in scopes
        )

    def missing(
        self, plugin: str, capabilities: Iterable[str], context: ExecutionContext | None = None
    ) -> list[str]:
        return [wanted for wanted in capabilities if not self.allows(plugin, wanted, context)]

    def granted(self, plugin: str) -> set[str]:
        """What was granted to this plugin in any scope, leaving out the defaults."""
        held = self._held.get(plugin, _NOTHING)
        return {*(held.from_user | held.offered) - held.revoked, *held.granted}

    def described(self, capabilities: Iterable[str]) -> str:
        meanings = self.meanings
        return listed(f"{c} ({meanings[c]})" if meanings.get(c) else c for c in capabilities)

    def set_from_user(self, plugin: str, capabilities: Iterable[str]) -> None:
        """The `grant` of its table in the settings, in place of what that held before."""
        self._held[plugin].from_user = frozenset(capabilities)

    def narrow_from_user(self, plugin: str, capabilities: Iterable[str]) -> None:
        """`set_from_user`, but it only takes away."""
        self._held[plugin].from_user &= frozenset(capabilities)

    def offer(self, plugin: str, capabilities: Iterable[str]) -> None:
        """What the application gives without being asked, which never undoes a `revoke`."""
        self._held[plugin].offered.update(map(str, capabilities))

    def grant(self, plugin: str, capability: str, scope: Scope = _EVERYONE) -> None:
        self._held[plugin].granted.setdefault(str(capability), set()).add(scope)

    def revoke(self, plugin: str, capability: str) -> None:
        self._held[plugin].granted.pop(capability, None)
        self._held[plugin].revoked.add(str(capability))
