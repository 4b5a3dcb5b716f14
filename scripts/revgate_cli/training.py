"""``revgate train`` and ``revgate train-gate``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from revgate_cli import options as shared
from revgate_cli.options import described, given, pairs

Seed = Annotated[int, Option(metavar="S", help="Picks the episodes and the splits.")]


def train(
    env: Annotated[str, Argument(metavar="ENV", help="Any env with a numeric view.")],
    out: Annotated[Path, Option(metavar="FILE", help="The policy, for --agent sb3:FILE.")],
    steps: Annotated[int, Option(metavar="N", help="The most to train for.")] = 1_000_000,
    episodes: Annotated[int, Option(metavar="N", help="New ones to score it on.")] = 2000,
    seed: Seed = 0,
    env_option: shared.EnvOptions = None,
    as_json: shared.Json = False,
) -> None:
    """Train a PPO policy, with checkpoints and a learning curve beside it."""
    from revgate_agents.extras import require

    require("stable_baselines3", extra="train")
    from revgate_baselines.learning import outputs
    from revgate_baselines.learning.ppo_policy import train_policy
    from revgate_cli import printing

    options = pairs("--env-option", env_option)
    with printing.progress_bar("steps") as progress:
        scores, curve = train_policy(
            env,
            out,
            steps=steps,
            seed=seed,
            env_options=options,
            episodes=episodes,
            progress=progress,
        )
    files = [out, out.with_suffix(".checkpoints"), *outputs.write_curve(curve, out)]
    if as_json:
        printing.print_json({"scores": scores, "files": list(map(str, files))})
    else:
        printing.print_table(outputs.scores_table(scores, "new episodes"))
    printing.note(f"Wrote {', '.join(map(str, files))}")


def train_gate(
    out: Annotated[Path, Option(metavar="FILE", help="The gate. Its curve is put beside it.")],
    source: Annotated[
        Path | None, Argument(metavar="[RUN|TABLE]", help="A run, an audit log or a table.")
    ] = None,
    method: Annotated[str, Option(metavar="NAME", help="sweep, risk or ppo.")] = "sweep",
    signal: Annotated[str | None, described("NAME", "By default the best one.")] = None,
    by_stakes: Annotated[
        bool, Option("--by-stakes", help="sweep: a pair for each level of stakes.")
    ] = False,
    max_harm: Annotated[float | None, described("SHARE", "risk: of episodes. [0.05]")] = None,
    delta: Annotated[float | None, described("CHANCE", "risk: that it fails. [0.05]")] = None,
    steps: Annotated[int | None, described("N", "ppo: proposals to learn from. [60000]")] = None,
    env: Annotated[str | None, Option("--env", metavar="ENV", help="Fit on live episodes.")] = None,
    agent: Annotated[
        str | None, Option("--agent", metavar="AGENT", help="Who proposes. [simulated]")
    ] = None,
    episodes: Annotated[
        int | None, described("N", "To fit on, and to score on. [1000; 100 if they are slow]")
    ] = None,
    env_option: shared.EnvOptions = None,
    agent_option: shared.AgentOptions = None,
    base_url: shared.BaseUrl = None,
    providers: shared.Providers = None,
    concurrency: shared.Concurrency = None,
    timeout: shared.Timeout = None,
    retries: shared.Retries = None,
    max_cost: shared.MaxCost = None,
    max_tokens: shared.MaxTokens = None,
    prices: shared.Prices = None,
    input_price: shared.InputPrice = None,
    output_price: shared.OutputPrice = None,
    ask_budget: shared.AskBudget = None,
    arm: Annotated[
        list[int] | None, described("N", "A run's arms, from 0. [the ungated ones]")
    ] = None,
    hold_out: Annotated[float | None, described("SHARE", "Of a log's tasks, to score on.")] = None,
    harm_cost: Annotated[float | None, described("COST", "Of harm. [its stakes, or 9]")] = None,
    hold_cost: Annotated[float | None, described("COST", "Of holding a harmless move. [1]")] = None,
    undo_cost: Annotated[float | None, described("COST", "Of undoing a wrong move. [2]")] = None,
    seed: Seed = 0,
    dry_run: Annotated[bool, Option("--dry-run", help="Estimate the cost, and stop.")] = False,
    as_json: shared.Json = False,
) -> None:
    """Find a gate's thresholds, from a run, a log of your own or live episodes.

    A model's replies are kept beside the gate, so the same command again resumes a live fit.
    """
    from dataclasses import replace

    import revgate_baselines
    from revgate_agents.gate.file import GateFile
    from revgate_baselines.learning import outputs
    from revgate_baselines.learning.estimate import estimate_fit
    from revgate_baselines.report.cells import money, tokens
    from revgate_baselines.runs.plan.arms import default_agent, plan_agents
    from revgate_cli import printing

    if (source is None) == (env is None):
        raise ValueError("give either a run or a table, or --env for live episodes")
    limits = given(timeout=timeout, retries=retries, max_cost=max_cost, max_tokens=max_tokens)
    limits |= given(concurrency=concurrency)
    pricing = prices, input_price, output_price
    for_live = agent, env_option, agent_option, base_url, providers, limits, dry_run, *pricing
    if source and any(for_live):
        raise ValueError(
            "an agent, its options and its limits are for live episodes: give --env, and no log"
        )
    outputs.check_free(out)
    options = given(
        max_harm=max_harm, delta=delta, steps=steps, episodes=episodes, arms=arm or None
    )
    options |= given(harm_cost=harm_cost, hold_cost=hold_cost, undo_cost=undo_cost)
    options |= given(by_stakes=by_stakes or None, hold_out=hold_out, signal=signal, seed=seed)
    with printing.progress_bar("steps" if method == "ppo" else "episodes") as progress:
        data: Path | revgate_baselines.Rollouts | None = source
        if env:
            [spec], _ = plan_agents(
                [agent or default_agent([env])],
                pairs("--agent-option", agent_option),
                {},
                given(base_url=base_url),
                providers,
            )
            settings = pairs("--env-option", env_option)
            priced = shared.price_list([spec.priced_as], *pricing)
            data = revgate_baselines.Rollouts(
                env, spec, settings, ask_budget, progress, out.with_suffix(".calls"), priced, limits
            )
        assert data is not None
        fit = None if dry_run else revgate_baselines.train_gate(data, method, **options)
    if fit is None:
        assert isinstance(data, revgate_baselines.Rollouts)
        printing.print_estimates([estimate_fit(data, method, **options)], as_json)
        return
    gate = replace(fit.gate, ask_budget=ask_budget)
    files = outputs.write_fit(fit._replace(gate=gate), out)

    if as_json:
        stored = GateFile.of(gate).model_dump(mode="json")
        printing.print_json({"gate": stored, "files": list(map(str, files))})
    else:
        printing.print_table(outputs.thresholds_table(gate))
        scores, scored_on = gate.provenance["scores"], gate.provenance["scored_on"]
        printing.print_table(outputs.scores_table(scores, scored_on))
    if usage := gate.provenance.get("usage"):
        amounts = (
            f"{usage['calls']:,}; tokens: {tokens(usage['tokens'])}; cost: {money(usage['cost'])}"
        )
        printing.note(f"Calls: {amounts}. The replies are in {out.with_suffix('.calls')}")
    for note in [*gate.provenance.get("notes", ()), f"Wrote {', '.join(map(str, files))}"]:
        printing.note(note)
