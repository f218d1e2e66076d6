"""An MCP server as a plugin, reached with the SDK's client."""
