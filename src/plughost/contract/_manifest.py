import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import BaseModel

API_VERSION = "1"
PLUGIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,63}")


@dataclass(frozen=True, kw_only=True)
class PluginManifest:
    """A manifest states a plugin's name and version, and what the plugin needs.

    Raises:
        ValueError: A field is invalid.
    """

    api_version: str = API_VERSION
    """The version of the plugin API, which must be `"1"`."""
    name: str
    """The plugin's name, which must equal the name of its entry point."""
    version: str
    """The plugin's version, such as `"1.0.0"`."""
    description: str = ""
    """What the plugin does, for people to read."""
    homepage: str | None = None
    """The address of the plugin's web page."""
    config_model: "type[BaseModel] | None" = None
    """A pydantic model that validates the user's `config` table.

    An unknown key is an error. The model's instance becomes `api.config`.
    """
    requires: Sequence[str] = ()
    """The plugins that must load first, and that this plugin may ask to call.

    Requiring a plugin does not allow it; only the user can do that.
    """
    eager: bool = False
    """Load the plugin when the host starts, not at its first call.

    Set this if `startup` must always run.
    """

    def __post_init__(self) -> None:
        if self.api_version != API_VERSION:
            raise ValueError(
                f"api_version is {self.api_version!r}, but this host speaks {API_VERSION!r}."
            )
        if not isinstance(self.name, str) or not PLUGIN_NAME.fullmatch(self.name):
            raise ValueError(f"name {self.name!r} must match {PLUGIN_NAME.pattern}.")
        if not isinstance(self.version, str) or not self.version.strip():
            raise ValueError(f"version must be text such as '1.0.0', not {self.version!r}.")
        if not isinstance(self.description, str) or not isinstance(self.homepage, str | None):
            raise ValueError("description and homepage must be text.")
        if isinstance(self.requires, str) or not all(isinstance(n, str) for n in self.requires):
            raise ValueError("requires must be a list of plugin names.")
        if self.config_model is not None and not hasattr(self.config_model, "model_validate"):
            raise ValueError("config_model must be a pydantic model class.")
        object.__setattr__(self, "requires", tuple(self.requires))
