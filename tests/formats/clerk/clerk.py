"""The plugin that check-3.json and audit-1-nested.jsonl were made with. It never changes."""

import os
import threading

from plughost import File, PluginManifest

manifest = PluginManifest(
    name="clerk", version="1.0.0", description="Helps with a ledger.", requires=["ledger"]
)


def register(api):
    @api.registry.implements("fix", required_capabilities=["file_read"])
    def tidy(text: str) -> str:
        return text.strip()

    @api.registry.tool(command="receipt")
    def clerk_receipt(entry: int) -> File:
        """Post an entry, and give a receipt."""
        api.call("ledger_post", entry=entry).unwrap()
        return File(b"Paid", name="receipt.txt")

    @api.registry.tool(read_only=True)
    def clerk_crash() -> None:
        """End the process soon after this call."""
        threading.Timer(1, os._exit, [3]).start()
