"""Runs in a container without a network, and passes its port 8000 to the model's Unix socket."""

import asyncio
import os
import socket
from contextlib import closing, suppress


async def copy(reader, writer):
    with closing(writer), suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)


async def connect(from_agent, to_agent):
    from_model, to_model = await asyncio.open_unix_connection("/opt/model/model.sock")
    await asyncio.gather(copy(from_agent, to_model), copy(from_model, to_agent))


async def serve():
    await (await asyncio.start_server(connect, sock=port)).serve_forever()


port = socket.create_server(("127.0.0.1", 8000))
if os.fork() == 0:
    asyncio.run(serve())
