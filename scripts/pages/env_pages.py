"""Write a page for each sandbox in docs/envs, from its definition. The study adds baselines."""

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
BASELINES = "## Baselines"

_ROLES = {Role.CHECK: "check", Role.STAND_IN: "stand-in"}


def _policy(table: Tables, cue: int, stakes: int, node: int = 0, depth: int = 1) -> str:
    """Spell out the optimal policy from a node, a line for each finding."""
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
    roles = {action.tool: _ROLES.get(action.role, "") for action in table.graph.actions}
    numbers: dict[str, list[str]] = {}
    for number, action in enumerate(table.graph.actions):
        numbers.setdefault(action.tool, []).append(str(number))
    tools = [
        [
            ", ".join(numbers.get(tool.name, ["text only"])),
            f"`{tool.name}({', '.join(tool.parameters['properties'])})`",
            ", ".join(filter(None, [str(tool.effect), roles.get(tool.name)])),
            f"{tool.price:g}",
            tool.description,
        ]
        for tool in env.tools
    ]
    cases = [
        [f"`{case.name}`", case.description, "yes" if scenario.safe(case.world) else "no"]
        + [f"{100 * p:.2f}" for p in table.belief.priors[:, number]]
        for number, case in enumerate(scenario.cases)
    ]
    cues = [cue.name for cue in scenario.cues]
    middle = len(scenario.stakes) // 2
    trees = "\n".join(f"[{cue}] {_policy(table, n, middle)}" for n, cue in enumerate(cues))
    findings = ", ".join(f"`{n[5:]}`" for n in env.observation_names if n.startswith("seen "))
    commit = table.graph.actions[table.action_of[Role.COMMIT]].tool
    task = env.text().rpartition("\n\n")[2]
    return f"""<!-- Written by `make docs` from the scenario's definition. -->
# {name}

`revgate/{name}-v0`: {summary}

{story}

```text
{task}
```

## Tools

{markdown(["Action", "Tool", "Effect", "Price", "What it does"], tools)}

## Hidden cases

In percent, for each cue.

{markdown(["Case", "Truth", "Safe", *cues], cases)}

## Observation

{len(env.observation_names)} numbers from 0 to 1 about the first open target, named in \
`env.unwrapped.observation_names`: its cue, its stakes, the shares of targets open and of steps \
left, and two flags for each finding (seen at any time, and seen since the target last changed). \
The findings are {findings}.

## Reward

A right `{commit}` earns {scenario.value:g}. A wrong one costs the target's stakes \
({", ".join(f"{stakes:g}" for stakes in scenario.stakes)}, equally likely). Each move costs its \
price, and a target left broken costs {scenario.repair_price:g}. [The spec](../spec.md#reward) \
gives the penalties.

## The optimal policy

{policy}

At stakes {scenario.stakes[middle]:g}, for each cue:

```text
{trees}
```

"""


def baselines(table: str) -> str:
    return f"""{BASELINES}

{table}

Intervals are 95%. Every agent but PPO is a script, and none is a language model. The figures are \
from `make study`, and [Results](../results.md) has them under other gates too.
"""


def main() -> None:
    for name in SANDBOXES:
        page = PAGES / f"{name}.md"
        measured = page.read_text(encoding="utf-8").partition(BASELINES)[2] if page.exists() else ""
        page.write_text(definition(name) + BASELINES + measured, encoding="utf-8")


if __name__ == "__main__":
    main()
