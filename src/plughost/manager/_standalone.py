from typing import Self

from plughost._engine.base.identity import Identity
from plughost._engine.host import Host
from plughost.contract._session import Session


class HostView:
    """A part of a manager. Built by itself, it looks at an empty host of its own."""

    def __init__(self) -> None:
        self._host = Host(Identity(), None, Session())

    @classmethod
    def _over(cls, host: Host) -> Self:
        view = cls()
        view._host = host
        return view
