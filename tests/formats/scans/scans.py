"""The plugin that check-2.json was saved from. It never changes."""

from collections.abc import Iterator

from plughost import File, PluginManifest

manifest = PluginManifest(name="scans", version="1.0.0", description="Splits scans.")


def register(api):
    @api.registry.tool(read_only=True)
    def scans_pages(scan: File) -> Iterator[File]:
        """Give each page of a scan."""
        return (File(page) for page in scan.data.split(b"\f"))
