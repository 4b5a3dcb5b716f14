"""A real MCP server for the proxy's tests. With a port as its argument it serves HTTP."""

import os
import sys
from pathlib import Path
from typing import Annotated

import anyio
from mcp import types
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel

server = MCPServer("files", instructions="Take care.")
READS = types.ToolAnnotations(read_only_hint=True)


def note(line):
    with Path("ran").open("a") as file:
        file.write(f"{line}\n")


@server.tool()
def delete(path: str) -> str:
    note(f"delete {path}")
    return f"deleted {path}"


@server.tool()
def forecast(confidence: str) -> str:
    return f"{confidence} {os.environ['SERVER_SETTING']}"


@server.tool(annotations=READS)
async def count(context: Context) -> dict[str, int]:
    for step in (1, 2):
        await context.report_progress(step, 2)
    return {"rows": 3}


@server.tool(annotations=READS)
def fail() -> str:
    raise ValueError("no such table")


@server.tool(annotations=READS)
async def wait(context: Context) -> str:
    try:
        await context.report_progress(0)
        await anyio.sleep_forever()
    finally:
        note("cancelled")


@server.tool(annotations=READS)
def crash() -> str:
    os._exit(1)


class Address(BaseModel):
    to: str


def ask_address():
    return Elicit("To whom?", Address)


@server.tool()
def send(address: Annotated[Address, Resolve(ask_address)]) -> str:
    note(f"send {address.to}")
    return f"sent to {address.to}"


@server.resource("notes://today")
def today() -> str:
    return "Nothing."


@server.prompt()
def review(topic: str) -> str:
    return f"Review {topic}."


@server.completion()
async def complete(reference, argument, context):
    return types.Completion(values=[f"{argument.value}base"])


if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
