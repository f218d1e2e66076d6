"""What one plugin has registered with a host, kept for after the host has closed."""

from dataclasses import dataclass, field
from typing import Any, Self

from plughost._engine.host import Host
from plughost._engine.model.operation import Operation
from plughost._engine.model.point import Point
from plughost.sdk._tool import Tool


@dataclass(frozen=True)
class Implementation:
    point: Point
    operation: Operation
    """The operation as the plugin registered it, without the point's own options."""

    @property
    def name(self) -> str:
        return self.operation.name

    @property
    def required_capabilities(self) -> list[str]:
        both = (self.point.terms, self.operation)
        return list(dict.fromkeys(asked for one in both for asked in one.required_capabilities))

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "point": self.point.name,
            "priority": self.operation.priority,
            "required_capabilities": self.required_capabilities,
        }


@dataclass(frozen=True)
class Registered:
    tools: list[Tool]
    implementations: list[Implementation]
    operations: list[Operation] = field(default_factory=list)
    """The operations behind both lists. They also hold the options that callers do not see."""

    @classmethod
    def by(cls, plugin: str, host: Host) -> Self:
        found, points = host.registry.plugins.get(plugin), host.registry.points
        operations = sorted(found.version.operations if found else (), key=lambda one: one.name)
        return cls(
            [Tool._of(host, one) for one in operations if one.is_offered],
            [Implementation(points[one.point], one) for one in operations if one.point],
            operations,
        )
