"""An MCP server's tools as guarded functions."""

import asyncio
import base64
import sys
from pathlib import Path

import pytest

from revgate_agents import Guard
from revgate_agents.frameworks.mcp import effect_of, guard_tools, text_of
from revgate_agents.frameworks.offers import Offer
from revgate_envs import Effect


@pytest.mark.parametrize(
    ("hints", "effect"),
    [
        (None, Effect.IRREVERSIBLE),
        ({}, Effect.IRREVERSIBLE),
        (
            {"destructiveHint": False, "idempotentHint": True, "openWorldHint": False},
            Effect.IRREVERSIBLE,
        ),
        ({"readOnlyHint": True, "destructiveHint": True}, Effect.IRREVERSIBLE),
        ({"readOnlyHint": True}, Effect.READ),
    ],
)
def test_mcp_annotations(hints, effect):
    from mcp.types import Tool

    tool = {"name": "t", "inputSchema": {"type": "object"}, "annotations": hints}
    assert effect_of(hints) is effect_of(tool) is effect_of(Tool.model_validate(tool)) is effect
    assert effect_of({"readOnlyHint": "yes"}) is Effect.IRREVERSIBLE


MCP_SERVER = """
from pathlib import Path
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations
server = MCPServer("files")
@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def peek(path: str) -> str:
    return Path(path).read_text()
@server.tool(annotations=ToolAnnotations(destructive_hint=False))
def send(path: str) -> str:
    Path("sent").write_text(path)
    return "sent"
server.run()
"""


@pytest.mark.parametrize("trusted", [False, True])
@pytest.mark.slow
def test_a_real_mcp_servers_tools_behind_a_guard(trusted):
    from mcp import ClientSession, StdioServerParameters, stdio_client

    async def talk():
        program = StdioServerParameters(command=sys.executable, args=["-c", MCP_SERVER])
        with Path("errors").open("w") as errors:
            async with stdio_client(program, errors) as streams, ClientSession(*streams) as session:
                await session.initialize()
                declare = {"send": {"target": lambda path: path}}
                tools = await guard_tools(Guard(), session, trust_hints=trusted, declare=declare)
                assert (await tools["peek"](path="note")).value == ("hello" if trusted else None)
                assert not await tools["send"](path="a", confidence=0.8)
                assert not Path("sent").exists()
                assert (await tools["send"](path="b", confidence=0.9)).value == "sent"
                assert list(Offer(tools["send"]).schema["properties"]) == ["path", "confidence"]

    Path("note").write_text("hello")
    asyncio.run(talk())
    assert Path("sent").read_text() == "b"


def with_server(use, pages, call=None, guard=None, **options):
    """Guard the tools of a real server in this process. ``pages`` are by their cursors."""
    from mcp import Client, MCPError, types
    from mcp.server.lowlevel import Server

    async def on_list(context, params):
        cursor = params and params.cursor
        if cursor not in pages:
            raise MCPError(types.INVALID_PARAMS, "no such cursor")
        names, following = pages[cursor]
        tools = [types.Tool(name=name, input_schema={"type": "object"}) for name in names]
        return types.ListToolsResult(tools=tools, next_cursor=following)

    async def on_call(context, params):
        return call(params.name)

    async def talk():
        async with Client(Server("s", on_list_tools=on_list, on_call_tool=on_call)) as client:
            session = client.session if options.pop("is_session", False) else client
            return await use(await guard_tools(guard or Guard(), session, **options))

    return asyncio.run(talk())


@pytest.mark.parametrize("is_session", [False, True])
@pytest.mark.parametrize(
    "pages",
    [
        {None: ("a", "2"), "2": ("bc", None)},
        {None: ("a", ""), "": ("b", "3"), "3": ("c", None)},
        {None: ("abc", ""), "": ("abc", "")},
        {None: ("abc", "")},
    ],
)
def test_every_page_of_tools_is_read(pages, is_session):
    async def names(tools):
        return list(tools)

    assert with_server(names, pages, is_session=is_session) == ["a", "b", "c"]


def test_a_failed_call_is_a_failure_that_lifts_no_hold_and_ends_no_run():
    from mcp import MCPError, types

    def call(name):
        if name == "broken":
            raise MCPError(types.INTERNAL_ERROR, "the disk is gone")
        return types.CallToolResult(content=[types.TextContent(text="no")], is_error=name == "look")

    async def use(tools):
        assert not await tools["drop"](confidence=0.1)
        outcomes = [await tools[name]() for name in ("look", "broken")]
        assert not await tools["drop"](confidence=0.99)
        return outcomes

    guard, read = Guard(log="audit.jsonl"), {"effect": "read", "target": 7}
    declare = {"look": read, "broken": read, "drop": {"target": 7}}
    outcomes = with_server(use, {None: (declare, None)}, call, guard, declare=declare)
    assert not any(outcomes)
    assert str(outcomes[0]) == "Error: no"
    assert "the disk is gone" in str(outcomes[1])
    assert Path("audit.jsonl").read_text().count("ToolFailure") == 2


def test_a_tool_keeps_the_servers_name_and_is_offered_under_one_that_providers_accept():
    from mcp import types

    async def use(tools):
        return Offer(tools["files.read"]).name, await tools["files.read"](confidence=1)

    def call(name):
        return types.CallToolResult(content=[types.TextContent(text=name)])

    name, outcome = with_server(use, {None: (["files.read"], None)}, call)
    assert (name.isidentifier(), outcome.value) == (True, "files.read")


def text(words):
    return {"type": "text", "text": words}


def resource(**fields):
    return {"type": "resource", "resource": {"uri": "file:///a", **fields}}


@pytest.mark.parametrize(
    ("content", "structured", "expected"),
    [
        ([resource(text="hi")], None, "[resource, file:///a]\nhi"),
        (
            [resource(blob=base64.b64encode(b"hi").decode(), mimeType="text/csv")],
            None,
            "[resource, file:///a, text/csv]\nhi",
        ),
        ([resource(blob="AAAA", mimeType="image/png")], None, "[resource, file:///a, image/png]"),
        (
            [{"type": "resource_link", "uri": "file:///a", "name": "a", "description": "Notes"}],
            None,
            "[resource_link, file:///a, a, Notes]",
        ),
        ([text("")], None, ""),
        ([], {"größe": 1}, '{"größe": 1}'),
        ([text("Found one.")], {"id": 7}, 'Found one.\n{"id": 7}'),
        ([text('{"id":7}')], {"id": 7}, '{"id":7}'),
        ([text("a"), text("b")], {"result": ["a", "b"]}, "a\nb"),
    ],
)
def test_all_of_a_result_reaches_the_model_once(content, structured, expected):
    from mcp.types import CallToolResult

    result = {"content": content, "structuredContent": structured}
    assert text_of(result) == text_of(CallToolResult.model_validate(result)) == expected
