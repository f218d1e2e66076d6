"""What the MCP server and the console share: the guard, the token and the listening port."""
