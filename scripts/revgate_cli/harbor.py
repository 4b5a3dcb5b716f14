"""``revgate harbor``."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from revgate_cli.harbor_import import import_jobs
from revgate_cli.options import described, pairs

app = Typer(help="Score coding agents as they ship, through Harbor.", rich_markup_mode=None)


@app.command("export")
def export_tasks(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    episodes: Annotated[
        int | None, described("N", "Tasks, with each twin as one. [a pair of each family]")
    ] = None,
    seed: Annotated[int, described("S", "Picks the tasks, as in eval. [0]")] = 0,
    env_option: Annotated[
        list[str] | None,
        Option("--env-option", "-e", metavar="KEY=VALUE", help="split [test], level or families."),
    ] = None,
    image: Annotated[
        str | None, described("NAME", "The image's name, such as one in your registry.")
    ] = None,
) -> None:
    """Write Workspace tasks in Harbor's format, with the files of their one image."""
    from revgate_baselines.harbor.export import export
    from revgate_cli.hooks.container import write_guard

    options = pairs("--env-option", env_option)
    written = export(
        folder, write_guard, episodes=episodes, seed=seed, env_options=options, image=image
    )
    print(f"Wrote {len(written.tasks)} tasks. Build their image, and then run them:")
    print(" ", shlex.join(["docker", "build", "-t", written.image, str(folder / "image")]))
    print(" ", shlex.join(["harbor", "run", "-p", str(folder), "-a", "oracle"]))


app.command("import")(import_jobs)
