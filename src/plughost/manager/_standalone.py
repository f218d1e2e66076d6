from functools import cached_property
from typing import Any, Self

from plughost._engine.host import Host, HostOptions


class HostView:
    """A part of a manager. A part that is built alone gets an empty host on first use."""

    @cached_property
    def _host(self) -> Host:
        return Host(HostOptions())

    @classmethod
    def _over(cls, host: Host, *arguments: Any) -> Self:
        view = cls.__new__(cls)
        view._host = host
        cls.__init__(view, *arguments)
        return view
