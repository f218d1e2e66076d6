"""fastmcp's proxy on stdio, in front of the server whose program is the argument."""

import asyncio
import sys

from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy


async def serve(program: str) -> None:
    # Given a connected client, the proxy keeps its session. By default it opens one for each call.
    async with Client(StdioTransport(program, [])) as client:
        await create_proxy(client).run_async(show_banner=False)


if __name__ == "__main__":
    asyncio.run(serve(sys.argv[1]))
