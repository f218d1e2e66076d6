"""What plugins may ask of mdvet, so that they need no access to files themselves."""

import os
from pathlib import Path

from pydantic import BaseModel

from mdvet.files import Document
from mdvet.markdown import anchors
from plughost import FunctionToolSource, PluginError

FOLLOW_LINKS = "follow_links"

services = FunctionToolSource("mdvet")


class LinkTarget(BaseModel):
    exists: bool
    anchors: list[str] | None = None
    """None unless it is a Markdown file."""


@services.tool(required_capabilities=[FOLLOW_LINKS], read_only=True)
def link_target(path: str) -> LinkTarget:
    """Describe a file or folder that lies in the working folder."""
    if "\0" in path:
        return LinkTarget(exists=False)
    # This runs with the user's rights on a path that a plugin chose, so it sets its own limit.
    target = Path(os.path.realpath(path))
    if not target.is_relative_to(Path.cwd().resolve()):
        raise PluginError("It lies outside the working folder.", code="outside_folder")
    if os.path.isfile(target) and target.suffix.lower() in (".md", ".markdown"):
        return LinkTarget(exists=True, anchors=anchors(Document.read(target).text))
    return LinkTarget(exists=os.path.exists(target))
