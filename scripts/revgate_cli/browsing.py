"""``revgate list`` and ``revgate play``."""

from __future__ import annotations

from typing import Annotated

from typer import Argument, Option

from revgate_cli.options import EnvOptions, Json, pairs


def list_envs(as_json: Json = False) -> None:
    """List the environments and the scripted agents."""
    import inspect

    from revgate_agents import GATE_ENV
    from revgate_agents.actors.scripted import SCRIPTED
    from revgate_baselines.report.tables import Cell, Table
    from revgate_baselines.runs.building import summary_of
    from revgate_cli import printing
    from revgate_envs import registered

    envs = [{"id": i, "views": list(v), "summary": summary_of(i)} for i, v in registered().items()]
    envs.append({"id": GATE_ENV, "views": ["numeric"], "summary": summary_of(GATE_ENV)})
    agents = [
        {"name": name, "summary": (inspect.getdoc(agent) or "").partition("\n")[0]}
        for name, agent in SCRIPTED.items()
    ]
    if as_json:
        printing.print_json({"envs": envs, "agents": agents})
        return
    rows = [[Cell(str(env["id"])), Cell(str(env["summary"]))] for env in envs]
    printing.print_table(Table("Environments", "", ["id", "task"], rows), numeric=False)
    rows = [[Cell(agent["name"]), Cell(agent["summary"])] for agent in agents]
    note = "An agent can also be PROVIDER:MODEL, sb3:FILE or package.module:factory."
    printing.print_table(Table("Agents", note, ["name", "what it does"], rows), numeric=False)


def play(
    env: Annotated[str, Argument(metavar="ENV", help="Such as FileOps.")],
    gate: Annotated[str, Option(metavar="GATE", help="off, HIGH[:LOW], a file or shell.")] = "off",
    seed: Annotated[int | None, Option(metavar="S", help="Picks the task.")] = None,
    env_option: EnvOptions = None,
) -> None:
    """Play an episode yourself, then see what was true and what a good agent would have done.

    On Workspace, type shell commands, and :ask, :snapshot, :restore or :finish for the other tools.
    A comment states your confidence, as in `rm old.log # 80%`.
    """
    import random

    from revgate_baselines.report.tables import visible
    from revgate_baselines.runs.plan.arms import parse_gate
    from revgate_baselines.runs.play.manual import play_by_hand

    options = pairs("--env-option", env_option)
    seed = random.randrange(10_000) if seed is None else seed
    play_by_hand(env, options, parse_gate(gate), seed, input, lambda text: print(visible(text)))
