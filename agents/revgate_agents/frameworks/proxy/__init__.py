"""A guard in front of any MCP server: tool calls are judged, and all else is passed through.

``tools`` puts a server's tools to a guard, ``relay`` carries the messages of one connection,
``connections`` reaches the server and serves stdio, ``launcher`` makes sure that the server ends,
and ``http`` serves streamable HTTP.
"""

from revgate_agents.extras import require

require("mcp.server.stdio", extra="mcp")
