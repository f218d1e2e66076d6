"""An action: it writes a file, so the host asks before it runs."""

import json
from pathlib import Path

from plughost import ActionPlugin, PermissionType, PluginMetadata, SchemaProperty


class SaveNotes(ActionPlugin):
    METADATA = PluginMetadata(
        name="save_notes",
        version="1.0.0",
        author="plughost",
        description="Adds a request and its passages to the notes file.",
        permissions=[PermissionType.FILE_WRITE],
        input_schema=[SchemaProperty("items", "array", "The passages.", screen=False)],
    )

    async def execute(self, input_data, context):
        passages, path = input_data["items"], Path(self.config.custom["notes"])
        if not passages:
            return {"success": False, "message": "No section has any of those words."}
        with path.open("a", encoding="utf-8") as notes:
            print(json.dumps({"request": context.query, "passages": passages}), file=notes)
        return {"success": True, "message": f"Added the passages to {path}."}
