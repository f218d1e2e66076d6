import copy
import re
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any, Self

from packaging.version import Version
from pydantic_core import to_jsonable_python

from plughost.classes._enums import CostTier

_TYPES = ("string", "integer", "number", "boolean", "array", "object")


@dataclass
class SchemaProperty:
    """A schema property describes one field of a plugin's input or output.

    Raises:
        ValueError: `type` is not one of the six names.
    """

    name: str
    """The field's key."""
    type: str
    """One of `string`, `integer`, `number`, `boolean`, `array` and `object`."""
    description: str
    """What the field means, for people and for models."""
    required: bool = True
    """Whether the input must have the field."""
    enum: list[Any] | None = None
    """The only values that are allowed."""
    default: Any = None
    """The value that an optional field gets when it is absent."""
    items: dict[str, Any] | None = None
    """The JSON Schema of an array's items."""
    properties: dict[str, Any] | None = None
    """The JSON Schema of each of an object's keys."""
    screen: bool = True
    """Whether to check the value for injection patterns.

    Turn this off for a field that holds source code or the text of a document.
    """

    def __post_init__(self) -> None:
        if self.type not in _TYPES:
            raise ValueError(
                f"The field {self.name!r} has the type {self.type!r}. "
                f"Use one of {', '.join(_TYPES)}."
            )

    def to_json_schema(self) -> dict[str, Any]:
        """Return the JSON Schema of this field."""
        keywords = ("type", "description", "enum", "default", "items", "properties")
        values = {keyword: getattr(self, keyword) for keyword in keywords}
        return copy.deepcopy({key: value for key, value in values.items() if value is not None})


@dataclass
class PluginMetadata:
    """Metadata describes a class-style plugin. Assign it to the class's `METADATA`.

    Raises:
        ValueError: One of the first four fields is blank, or a version or the tier is not valid.
    """

    name: str
    """The name of the plugin and of its operation.

    A plugin can be registered only if its name matches `[A-Za-z_][A-Za-z0-9_-]{0,63}`, which model
    providers accept.
    """
    version: str
    """The plugin's version, as three numbers such as `1.0.0`."""
    author: str
    """Who wrote the plugin."""
    description: str
    """What the plugin does, for people, models and selection."""
    capabilities: list[str] = field(default_factory=list)
    """Phrases that selection matches. They grant nothing; see `permissions`."""
    tags: list[str] = field(default_factory=list)
    """Keywords that selection matches."""
    use_cases: list[str] = field(default_factory=list)
    """Sample requests, for selection and for tool descriptions."""
    cost_tier: CostTier = CostTier.FREE
    """The rough cost of a call, which selection can filter on."""
    cost_per_call_usd: float = 0.0
    """The cost of a call, for information only."""
    input_schema: list[SchemaProperty] = field(default_factory=list)
    """The fields of the input. If this is empty, the input is not sanitised."""
    output_schema: list[SchemaProperty] = field(default_factory=list)
    """The fields of the result, for information only."""
    dependencies: list[str] = field(default_factory=list)
    """The names of the plugins that must start before this one."""
    required_hooks: list[str] = field(default_factory=list)
    """The hooks that the plugin expects, for information only."""
    permissions: list[str] = field(default_factory=list)
    """What must be granted before a call can start.

    Each is a `PermissionType` or a string of your own.
    """
    min_system_version: str = "1.0.0"
    """The lowest `system_version` of a manager that may register the plugin.

    The range is not checked for a plugin that is loaded from an entry point.
    """
    max_system_version: str = "999.0.0"
    """The highest such version."""
    homepage: str = ""
    """The plugin's web page."""
    license: str = "MIT"
    """The plugin's licence."""
    created_at: datetime | None = None
    """When the plugin was created. The default is the current time, in UTC."""
    updated_at: datetime | None = None
    """When the plugin was last changed, with the same default."""

    def __post_init__(self) -> None:
        for name in ("name", "version", "author", "description"):
            if not isinstance(text := getattr(self, name), str) or not text.strip():
                raise ValueError(f"PluginMetadata needs a {name} that is not blank.")
        if not re.fullmatch(r"[0-9]+\.[0-9]+\.[0-9]+", self.version):
            raise ValueError(f"version must look like 1.0.0, not {self.version!r}.")
        for bound in (self.min_system_version, self.max_system_version):
            Version(bound)
        self.cost_tier = CostTier(self.cost_tier)
        now = datetime.now(UTC)
        self.created_at = self.created_at or now
        self.updated_at = self.updated_at or now

    def is_compatible_with(self, system_version: str) -> bool:
        """Return whether a version lies in the plugin's range, which includes both ends."""
        least, most = Version(self.min_system_version), Version(self.max_system_version)
        return least <= Version(system_version) <= most

    def to_tool_descriptor(self) -> dict[str, Any]:
        """Describe the plugin as a tool for OpenAI's Chat Completions API."""
        described = {"name": self.name, "description": self._description_for_models()}
        return {"type": "function", "function": described | {"parameters": self._parameters()}}

    def to_anthropic_tool(self) -> dict[str, Any]:
        """Describe the plugin as a tool for Anthropic's Messages API."""
        described = {"name": self.name, "description": self._description_for_models()}
        return {**described, "input_schema": self._parameters()}

    def to_dict(self) -> dict[str, Any]:
        """Return every field as JSON data, including the schemas."""
        times = {"created_at": self.created_at, "updated_at": self.updated_at}
        written = {name: time.isoformat() for name, time in times.items() if time}
        return dict(to_jsonable_python(asdict(self) | written))

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """Build metadata from the result of `to_dict`."""
        fields = copy.deepcopy(data)
        for name in ("created_at", "updated_at"):
            if isinstance(fields.get(name), str):
                fields[name] = datetime.fromisoformat(fields[name])
        for name in ("input_schema", "output_schema"):
            fields[name] = [SchemaProperty(**described) for described in fields.get(name, ())]
        return cls(**fields)

    def _description_for_models(self) -> str:
        uses = f" Use it to: {'; '.join(self.use_cases)}." if self.use_cases else ""
        return f"{self.description}{uses} Cost: {self.cost_tier}."

    def _parameters(self) -> dict[str, Any]:
        return object_schema(self.input_schema)


def object_schema(fields: list[SchemaProperty]) -> dict[str, Any]:
    properties = {one.name: one.to_json_schema() for one in fields}
    for schema in properties.values():
        if schema["type"] == "array":
            schema.setdefault("items", {})  # OpenAI refuses an array that has none
    required = [one.name for one in fields if one.required]
    return {"type": "object", "properties": to_jsonable_python(properties), "required": required}
