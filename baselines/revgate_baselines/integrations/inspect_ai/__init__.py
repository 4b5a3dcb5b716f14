"""The envs as tasks of Inspect AI, and the gate as an approver. Needs the ``inspect`` extra."""

from revgate_agents.extras import require

require("inspect_ai", extra="inspect")
