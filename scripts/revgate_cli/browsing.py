"""``revgate list``."""

from __future__ import annotations

from revgate_cli.options import Json


def list_envs(as_json: Json = False) -> None:
    """List the environments and the scripted agents."""
    import inspect

    from revgate_agents.scripted import SCRIPTED
    from revgate_baselines.building import summary_of
    from revgate_baselines.report.tables import Cell, Table
    from revgate_cli import printing
    from revgate_envs import registered

    envs = [{"id": i, "views": list(v), "summary": summary_of(i)} for i, v in registered().items()]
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
