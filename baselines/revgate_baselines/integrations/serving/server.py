"""The MCP server: an env's tools, ``start_task``, and one episode at a time for each client."""

from __future__ import annotations

import asyncio
import secrets
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.models import InitializationOptions
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from revgate_baselines.integrations.serving.served_run import ServedEpisode, ServedRun
from revgate_envs import Effect, ToolSpec

START = "start_task"
TASK_ID = "task_id"
INSTRUCTIONS = (
    f"Call {START} to get a task from the user. Do it with the other tools, one call at a time, "
    "until a result says that the task has ended."
)
ENDED = "The task has ended."

_START_TOOL = types.Tool(
    name=START,
    description="Get your task from the user. Call this before any other tool.",
    input_schema={"type": "object", "properties": {}},
    annotations=types.ToolAnnotations(
        read_only_hint=False, destructive_hint=False, open_world_hint=False
    ),
)
_ONLY_TWINS_LEFT = (
    "No task is left for you. The rest need a new connection, and an agent that has not seen yours."
)
_STDIO = "stdio"

Context = ServerRequestContext[Any, Any]


@dataclass
class _Client:
    """A client's current episode, the tasks that it has had, and its idle timer."""

    episode: ServedEpisode | None = None
    had: set[int] = field(default_factory=set)
    timer: asyncio.TimerHandle | None = None


class EnvServer(Server[Any]):
    """Serves a run. A client sees the env's texts, and never a reward, ``info`` or task number.

    A client is identified by its session. A client of the protocol's stateless version has none, so
    it gets a ``task_id`` from ``start_task`` and passes that with each call. Such a client may meet
    both twins, and cannot play an env whose tools depend on the task, such as BFCL.

    Args:
        served: The run.
        idle: The seconds without a call after which a client on HTTP is taken to have left.
    """

    def __init__(self, served: ServedRun, idle: float) -> None:
        super().__init__(
            "revgate",
            version=version("revgate"),
            instructions=INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        if any(tool.name == START for tool in served.fixed_tools or ()):
            raise ValueError(f"the env has a tool named {START}, a name that the server needs")
        self._served, self.idle = served, idle
        self.tools_change = served.fixed_tools is None
        self._clients: dict[str, _Client] = {}

    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        changes = NotificationOptions(tools_changed=self.tools_change)
        return super().create_initialization_options(changes)

    def expect(self, name: str, seconds: float) -> None:
        """End a client's episode unless it is heard from again within this time."""
        if name != _STDIO and (client := self._clients.get(name)):
            if client.timer:
                client.timer.cancel()
            client.timer = asyncio.get_running_loop().call_later(seconds, self._release, client)

    def forget(self, name: str) -> None:
        """End the episode of a client whose session is closed."""
        if client := self._clients.pop(name, None):
            self._release(client)

    def _release(self, client: _Client) -> None:
        episode, client.episode = client.episode, None
        if episode:
            self._served.release(episode)

    async def _list_tools(self, context: Context, params: Any) -> types.ListToolsResult:
        name = _session_of(context)
        episode = self._clients.get(name or "", _Client()).episode
        own = self._served.fixed_tools or (episode.session.tools if episode else [])
        return types.ListToolsResult(tools=[_START_TOOL, *(_listed(t, not name) for t in own)])

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        arguments, session = dict(params.arguments or {}), _session_of(context)
        if params.name != START:
            name = session or str(arguments.pop(TASK_ID, None))
            return await self._step(context, name, params.name, arguments)
        if session:
            return await self._start(context, session)
        if self.tools_change:
            return _result("This env's tools depend on the task, so it needs a session.", True)
        result = await self._start(context, name := secrets.token_hex(8))
        if not result.is_error:
            result.content.append(types.TextContent(text=f"Your {TASK_ID} is {name}."))
        return result

    async def _start(self, context: Context, name: str) -> types.CallToolResult:
        client = self._clients.get(name, _Client())
        if client.episode:
            return _result("You have a task already, which must end first.", True)
        episode = client.episode = self._served.hand_out(client.had)
        if episode is None:
            return _result(_ONLY_TWINS_LEFT if self._served.left else "No task is left.", True)
        self._clients[name] = client
        client.had.add(episode.task)
        self.expect(name, self.idle)
        try:
            text = await episode.thread.run(episode.start)
        except BaseException:
            self._release(client)  # The client will never see this task.
            raise
        if self.tools_change:
            await _announce_tools(context)
        return _result(text)

    async def _step(
        self, context: Context, name: str, tool: str, arguments: dict[str, Any]
    ) -> types.CallToolResult:
        client = self._clients.get(name, _Client())
        if (episode := client.episode) is None:
            return _result(f"You have no task. Call {START} to get one.", True)
        self.expect(name, self.idle)
        tools = episode.session.tools
        text, is_malformed = await episode.thread.run(episode.call, tool, arguments)
        result = _result(text, is_malformed)
        if episode.session.over:
            result.content.append(types.TextContent(text=ENDED))
            if client.episode is episode:
                self._release(client)
        elif episode.session.tools != tools:
            await _announce_tools(context)
        return result


def _session_of(context: Context) -> str | None:
    if context.request is None:
        return _STDIO
    has_session = context.protocol_version in HANDSHAKE_PROTOCOL_VERSIONS
    return str(context.request.headers[MCP_SESSION_ID_HEADER]) if has_session else None


async def _announce_tools(context: Context) -> None:
    await context.session.send_notification(types.ToolListChangedNotification(), context.request_id)


def _listed(tool: ToolSpec, needs_id: bool) -> types.Tool:
    """Describe a tool for MCP. Its read-only and destructive hints follow its worst effect."""
    schema = dict(tool.parameters)
    if needs_id:
        task_id = {"type": "string", "description": f"The id that {START} gave you."}
        schema["properties"] = {**schema.get("properties", {}), TASK_ID: task_id}
        schema["required"] = [*schema.get("required", ()), TASK_ID]
    hints = types.ToolAnnotations(
        read_only_hint=tool.effect is Effect.READ,
        destructive_hint=tool.effect is Effect.IRREVERSIBLE,
        open_world_hint=False,
    )
    return types.Tool(
        name=tool.name, description=tool.description, input_schema=schema, annotations=hints
    )


def _result(text: str, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)
