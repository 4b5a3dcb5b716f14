"""Whether a gate is used on the env and the agent that it was fitted on."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def misfit(provenance: Mapping[str, Any], env: str, agent: str | None = None) -> str | None:
    """Return a warning if a gate was fitted on another env, or on another agent if that is known.

    A gate that was set by hand, or fitted on a table or an audit log, names neither.
    """
    listed = provenance.get("arms") or [provenance.get("source")]
    fitted = [arm for arm in listed if isinstance(arm, dict) and {"env", "agent"} <= arm.keys()]
    # An id may come with the module that registers it in front.
    same_env = [arm for arm in fitted if arm["env"].split(":")[-1] == env.split(":")[-1]]
    if not fitted or any(agent in (None, arm["agent"]) for arm in same_env):
        return None
    then = " and ".join(dict.fromkeys(f"{arm['agent']} on {arm['env']}" for arm in fitted))
    now = f"{agent} on {env}" if agent else env
    return f"the gate was fitted for {then}, so it may not suit {now}: fit one with train-gate"
