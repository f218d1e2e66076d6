"""The workload's `add` behind the MCP SDK's own stdio server."""

from mcp.server import MCPServer
from workload import add

if __name__ == "__main__":
    server = MCPServer("workload", log_level="WARNING")
    server.add_tool(add)
    server.run()
