"""Write a page for each sandbox in docs/envs, from its definition."""

from __future__ import annotations

import inspect
from pathlib import Path

import gymnasium as gym

from pages.markdown import markdown
from revgate_baselines.demo import SANDBOXES
from revgate_envs.core import Role
from revgate_envs.sandbox.env import SandboxEnv
from revgate_envs.sandbox.tables import Tables

PAGES = Path(__file__).parents[2] / "docs" / "envs"

_BY_HAND = "\n<!-- It keeps what follows. -->"
_ROLES = {Role.CHECK: "check", Role.STAND_IN: "stand-in"}


def _policy(table: Tables, cue: int, stakes: int, node: int = 0, depth: int = 1) -> str:
    """Write out the optimal policy from a node, with a line for each finding."""
    action = int(table.optimum(cue, stakes).actions[node])
    onward = {
        branch.finding: branch.node
        for case, branch in table.graph.branches[node][action].items()
        if table.belief.priors[cue, case] and not table.graph.nodes[branch.node].closed
    }
    plans = {
        found: _policy(table, cue, stakes, to, depth + (len(onward) > 1))
        for found, to in onward.items()
    }
    name = table.graph.actions[action].name
    if len(plans) <= 1:
        return ", ".join([name, *plans.values()])
    return name + "".join(f"\n{'  ' * depth}{found}: {then}" for found, then in plans.items())


def definition(name: str) -> str:
    """Return the part of a page that follows from the scenario alone."""
    env = gym.make(f"revgate/{name}-v0").unwrapped
    assert isinstance(env, SandboxEnv)
    env.reset(seed=0)
    scenario, table = env.scenario, env.tables
    summary, story, policy = (inspect.getdoc(scenario) or "").replace("``", "`").split("\n\n")
    roles = {action.tool: _ROLES.get(action.role) for action in table.graph.actions}
    tools = [
        [
            f"`{tool.name}({', '.join(tool.parameters['properties'])})`",
            roles.get(tool.name, "read, text view only") or str(tool.effect),
            f"{tool.price:g}",
            tool.description,
        ]
        for tool in env.tools
        if tool.name in {own.name for own in scenario.tools}
    ]
    middle = len(scenario.stakes) // 2
    return f"""<!-- `make docs` writes this page from the scenario's definition. -->
# {name}

`revgate/{name}-v0`: {summary}

{story}

```text
{env.text()}
```

## Tools

See also [what all sandboxes share](sandboxes.md).

{markdown(["Tool", "Kind", "Price", "Description"], tools)}

## The optimal policy

{policy}

This is its plan at stakes {scenario.stakes[middle]:g}, for the cue `{scenario.cues[0].name}`:

```text
{_policy(table, 0, middle)}
```
"""


def main() -> None:
    for name in SANDBOXES:
        page = PAGES / f"{name}.md"
        _, marker, by_hand = page.read_text(encoding="utf-8").partition(_BY_HAND)
        page.write_text(definition(name) + marker + by_hand, encoding="utf-8")


if __name__ == "__main__":
    main()
