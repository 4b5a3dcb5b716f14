"""An env as an MCP server, which any client can play.

``served_run`` hands out a run's tasks and records them, ``server`` offers the tools and keeps
clients apart, and ``transports`` serves stdio and streamable HTTP.
"""

from revgate_agents.extras import require

require("mcp.server.stdio", extra="mcp")
