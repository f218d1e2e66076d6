import asyncio
import signal
import socket
import struct

from plughost._http.listening import bind, run_server
from support.systems import WINDOWS

RESET_ON_CLOSE = struct.pack("HH" if WINDOWS else "ii", 1, 0)


async def hello(scope, receive, send):
    if scope["type"] == "http":
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})


async def test_a_server_outlives_clients_that_reset_their_connections():
    with bind("127.0.0.1", 0) as listener:
        address, ready = listener.getsockname(), asyncio.Event()
        server = asyncio.create_task(run_server(hello, listener, on_ready=ready.set))
        await ready.wait()
        # The loop is held up meanwhile, so each is gone before it is accepted.
        for _ in range(20):
            with socket.create_connection(address) as client:
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)

        reader, writer = await asyncio.open_connection(*address)
        writer.write(b"GET / HTTP/1.0\r\n\r\n")
        assert (await asyncio.wait_for(reader.read(), 20)).startswith(b"HTTP/1.1 204")
        writer.close()
        signal.raise_signal(signal.SIGINT)
        await server
