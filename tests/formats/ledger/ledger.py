# The samples hold digests of this file, so not one byte of it may change.
# ruff: noqa
# fmt: off
"""A ledger in the working folder."""

import os
from pathlib import Path

from pydantic import BaseModel

from plughost import PluginManifest


class Config(BaseModel):
    currency: str = "EUR"
    key: str = ""
    certificate: str = ""


class Posted(BaseModel):
    entry: int
    memo: str


manifest = PluginManifest(
    name="ledger", version="1.0.0", description="Keeps a ledger.", config_model=Config
)


def register(api):
    @api.registry.tool(tags=["accounts"])
    def ledger_post(entry: int, memo: str = "") -> Posted:
        """Post an entry to the ledger."""
        with open("ledger.txt", "a") as ledger:
            ledger.write(f"{entry}\n")
        if os.environ.get("LEDGER_POWER_CUT") == str(entry):
            os._exit(9)
        return Posted(entry=entry, memo=memo)

    @api.registry.tool(read_only=True)
    def ledger_config():
        """Show the ledger's config."""
        return api.config.model_dump()

    @api.registry.tool(confirm=True)
    def ledger_close():
        """Close the year."""

    @api.registry.tool(required_capabilities=["network_access"])
    def ledger_send():
        """Send the ledger to the accountant."""


def shutdown(api):
    if Path("jammed").exists():
        raise OSError("the drawer is jammed")
