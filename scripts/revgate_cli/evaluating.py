"""``revgate eval`` and ``revgate demo``."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from revgate_cli import options as shared
from revgate_cli.options import default_folder, described, given, pairs

if TYPE_CHECKING:
    from revgate_baselines import Run
    from revgate_baselines.report.cells import Arm, Table
    from revgate_baselines.runs.config import RunConfig


def evaluate(
    envs: Annotated[list[str] | None, Argument(metavar="ENV...", help="Such as FileOps.")] = None,
    agent: Annotated[
        list[str] | None, described("AGENT", "See `revgate list`. Repeat for more. [simulated]")
    ] = None,
    gate: Annotated[
        list[str] | None,
        described("GATE", "off, HIGH, HIGH:LOW, a file or shell. Each adds an arm. [off]"),
    ] = None,
    episodes: Annotated[
        int | None, described("N", "Tasks for each arm. [200, or all there are]")
    ] = None,
    trials: shared.Trials = None,
    seed: Annotated[int | None, described("S", "Picks the tasks. [0]")] = None,
    out: shared.Out = None,
    env_option: shared.EnvOptions = None,
    agent_option: shared.AgentOptions = None,
    ask_budget: shared.AskBudget = None,
    signal: Annotated[
        str | None, described("NAME", "The gate's signal, or MODULE:NAME. [stated]")
    ] = None,
    seat: Annotated[
        list[str] | None, described("N=MODEL", "Put a model in a seat of Relay; 0 is the scout.")
    ] = None,
    panel: Annotated[
        Path | None, described("FILE", "TOML: envs, agents and gates to cross.")
    ] = None,
    base_url: shared.BaseUrl = None,
    providers: shared.Providers = None,
    prompt: Annotated[str | None, described("NAME", "default, stop-if-unsure or a file.")] = None,
    temperature: shared.Temperature = None,
    samples: Annotated[
        int | None, described("N", "Replies for each step, for agreement. [1]")
    ] = None,
    concurrency: shared.Concurrency = None,
    workers: Annotated[int | None, described("N", "Processes that play the episodes.")] = None,
    ray: Annotated[str | None, described("ADDRESS", "Put the workers on a Ray cluster.")] = None,
    timeout: shared.Timeout = None,
    retries: shared.Retries = None,
    max_cost: shared.MaxCost = None,
    max_tokens: shared.MaxTokens = None,
    prices: shared.Prices = None,
    input_price: shared.InputPrice = None,
    output_price: shared.OutputPrice = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Estimate the cost, and stop.")] = False,
    html: shared.Html = None,
    full: shared.Full = False,
    as_json: shared.Json = False,
) -> None:
    """Play agents on envs, with and without gates. The same command again resumes the run."""
    from revgate_baselines import plan
    from revgate_baselines.report import tables
    from revgate_baselines.runs.plan.arms import default_agent, plan_agents
    from revgate_baselines.runs.plan.estimate import estimate
    from revgate_baselines.runs.plan.panel import read_panel
    from revgate_cli import printing

    sizes = given(episodes=episodes, trials=trials, seed=seed)
    for_models = given(base_url=base_url, prompt=prompt, temperature=temperature, samples=samples)
    for_gates = given(signal=signal, ask_budget=ask_budget)
    if panel:
        in_the_file = envs, agent, gate, env_option, agent_option, seat, providers
        if any((*in_the_file, for_models.keys() - {"base_url"}, for_gates)):
            raise ValueError("with --panel, envs, agents, gates and their options go in the file")
        config, priced = read_panel(panel, base_url, **sizes)
    elif envs:
        agents, seats = plan_agents(
            agent or [default_agent(envs)],
            pairs("--agent-option", agent_option),
            pairs("--seat", seat),
            for_models,
            providers,
        )
        options = pairs("--env-option", env_option)
        config = plan(
            envs, agents, gate or ["off"], env_options=options, seats=seats, **sizes, **for_gates
        )
        priced = {}
    else:
        raise ValueError("name an env, as in `revgate eval FileOps`, or give --panel")

    if episodes is not None and config.episodes != episodes:
        printing.note(f"Playing {config.episodes} episodes, since twins come in pairs.")
    if dry_run or config.model_names():  # The report says so too, but only once all is paid for.
        for warning in dict.fromkeys(filter(None, (arm.gate_warning() for arm in config.arms))):
            printing.note(f"Warning: {warning}")
    priced |= shared.price_list(config.priced_names(), prices, input_price, output_price)
    if dry_run:
        printing.print_estimates(estimate(config, priced), as_json)
        return
    limits = given(concurrency=concurrency, workers=workers, ray=ray, timeout=timeout)
    limits |= given(retries=retries, max_cost=max_cost, max_tokens=max_tokens)
    out = out or default_folder(config)
    run = _play(config, out, prices=priced, **limits)
    _report([run], html, [f"The run is in {out}"], full, as_json, tables.overview)


def demo(
    agent: Annotated[str, Option(metavar="AGENT", help="Such as openai:MODEL.")] = "simulated",
    base_url: shared.BaseUrl = None,
    episodes: Annotated[
        int | None, described("N", "Tasks for each arm. [200; 5 for a model]")
    ] = None,
    seed: Annotated[int, Option(metavar="S", help="Picks the tasks.")] = 0,
    out: shared.Out = None,
    html: shared.Html = None,
    full: shared.Full = False,
    as_json: shared.Json = False,
) -> None:
    """Show what a gate changes, on the sandboxes and on Workspace-v0. Needs no key."""
    import tempfile

    from platformdirs import user_cache_path

    from revgate_baselines.demo import plan_demo, plan_workspace_demo

    config = plan_demo(agent, base_url, episodes, seed)
    if out is None and config.arms[0].models():
        out = default_folder(config)  # Calls are paid for, so they are kept.
    html = html or (out or user_cache_path("revgate")) / "demo.html"
    notes = [f"The run is in {out}"] if out else []
    with tempfile.TemporaryDirectory() as scratch:
        folder = out or Path(scratch)
        runs = [_play(config, folder)]
        if agent == "simulated":
            try:
                workspace = plan_workspace_demo(episodes, seed)
            except OSError as error:
                notes.insert(0, f"Workspace-v0 is left out: {' '.join(str(error).split())}")
            else:
                runs.append(_play(workspace, folder / "workspace", "Workspace episodes"))
        _report(runs, html, notes, full, as_json, _demo_tables)


def _demo_tables(arms: Sequence[Arm]) -> list[Table]:
    """Return each agent's outcomes, and then the pairs of Workspace-v0."""
    from itertools import groupby

    from revgate_baselines.report import tables
    from revgate_baselines.report.twin_tables import twin_tables

    by_agent = [list(own) for _, own in groupby(arms, lambda arm: arm["labels"]["agent"])]
    return [*map(tables.outcomes, by_agent), *twin_tables(arms)[:1]]


def _play(config: RunConfig, out: Path, label: str = "episodes", **settings: Any) -> Run:
    import revgate_baselines
    from revgate_cli import printing

    with printing.progress_bar(label) as progress:
        return revgate_baselines.evaluate(config, out, progress=progress, **settings)


def _report(
    runs: Sequence[Run],
    html: Path | None,
    notes: list[str],
    full: bool,
    as_json: bool,
    tables_of: Callable[[Sequence[Arm]], list[Table]],
) -> None:
    from revgate_baselines import write_report
    from revgate_cli import printing

    analysis = write_report(*runs, html=html)
    lost = any(arm["errors"] for arm in analysis["arms"])
    if html:
        notes.append(f"The report is in {html}")
    if lost:
        notes.append("Give the same command again to retry the lost episodes.")
    if full or as_json:
        printing.print_analysis(analysis, tables_of(analysis["arms"]), as_json, notes)
    else:
        printing.print_headline(analysis, notes)
    if lost:
        raise Exit(1)
