from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from plughost.contract._manifest import PluginManifest


@dataclass(frozen=True)
class ManifestData:
    """A manifest without its config model, so that it can be cached and cross processes."""

    api_version: str
    name: str
    version: str
    description: str
    homepage: str | None
    requires: tuple[str, ...]
    eager: bool

    @classmethod
    def of(cls, manifest: PluginManifest) -> Self:
        return cls(**{name: getattr(manifest, name) for name in cls.__dataclass_fields__})

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        return cls.of(PluginManifest(**data))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"requires": list(self.requires)}
