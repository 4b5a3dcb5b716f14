"""``revgate uq``."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from revgate_cli import options as shared
from revgate_cli.options import described, given, pairs
from revgate_cli.reporting import Paper

if TYPE_CHECKING:
    from revgate_baselines import Run

app = Typer(help="Exams on inequalities under uncertainty.", rich_markup_mode=None)

Source = Annotated[
    Path,
    Argument(metavar="RUN", help="A run's folder, or Tether's .npz file of up to 512 MB unpacked."),
]


@app.command()
def generate(
    name: Annotated[str, Argument(metavar="EXAM", help="Such as SimpleInequality_tdist.")],
    out: Annotated[Path | None, described("FILE", "[EXAM_SEED.jsonl]")] = None,
    problems: Annotated[int, Option(metavar="N", help="A multiple of 9.")] = 180,
    seed: Annotated[int, Option(metavar="S", help="Picks the problems.")] = 0,
    length: Annotated[int, Option(metavar="N", help="Of each vector.")] = 10,
    plots: Annotated[Path | None, described("DIR", "Plot each problem here.")] = None,
) -> None:
    """Write an exam with its key."""
    from revgate_envs.uq import generate_exam
    from revgate_envs.uq.exam_file import Exam

    exam = Exam.of(name, generate_exam(name, problems, seed, length))
    out = out or Path(f"{name}_{seed}.jsonl")
    exam.write(out, replace=False)
    if plots:
        from revgate_baselines.uq.figures import plot_problems

        plot_problems(exam, plots)
    print(out)


@app.command("run")
def run_exams(
    exams: Annotated[list[str], Argument(metavar="EXAM...", help="Files, or names of exams.")],
    agent: Annotated[list[str], described("AGENT", "PROVIDER:MODEL. Repeat for more.")],
    code: Annotated[
        bool, Option("--code", help="The model writes Python, run in isolation.")
    ] = False,
    unsafe_code: Annotated[
        bool, Option("--unsafe-code", help="The same, with no isolation.")
    ] = False,
    episodes: Annotated[int | None, described("N", "Only the first N problems.")] = None,
    trials: shared.Trials = None,
    out: shared.Out = None,
    agent_option: shared.AgentOptions = None,
    base_url: shared.BaseUrl = None,
    providers: shared.Providers = None,
    prompt: Annotated[
        str | None, described("FILE", "Replaces the line after the question.")
    ] = None,
    temperature: shared.Temperature = None,
    concurrency: shared.Concurrency = None,
    timeout: shared.Timeout = None,
    retries: shared.Retries = None,
    max_cost: shared.MaxCost = None,
    max_tokens: shared.MaxTokens = None,
    prices: shared.Prices = None,
    input_price: shared.InputPrice = None,
    output_price: shared.OutputPrice = None,
    as_json: shared.Json = False,
) -> None:
    """Give exams to models. The same command again resumes the run.

    With --code, errors are fed back for up to 10 attempts. A program can read only the system's and
    this Python's libraries, and cannot start a process or a thread. It gets 30 seconds, 2 GB of
    memory, 1 MB of output and 64 MB of scratch space. --unsafe-code limits only time and output.
    """
    from revgate_baselines import evaluate
    from revgate_baselines.runs.plan.arms import plan_agents
    from revgate_baselines.uq.planning import plan_exams
    from revgate_cli import printing

    for_models = given(base_url=base_url, prompt=prompt, temperature=temperature)
    agents, _ = plan_agents(agent, pairs("--agent-option", agent_option), {}, for_models, providers)
    sizes = given(episodes=episodes, trials=trials)
    config = plan_exams(
        exams, agents, "unsafe-code" if unsafe_code else "code" if code else "text", **sizes
    )
    priced = shared.price_list(config.priced_names(), prices, input_price, output_price)
    limits = given(concurrency=concurrency, timeout=timeout, retries=retries)
    limits |= given(max_cost=max_cost, max_tokens=max_tokens)
    out = out or shared.default_folder(config)
    with printing.progress_bar("problems") as progress:
        run = evaluate(config, out, prices=priced, progress=progress, **limits)
    _print_scores([run], as_json)
    printing.note(f"The run is in {out}")
    if run.errors:
        printing.note(f"{len(run.errors)} problems were lost: {next(iter(run.errors.values()))}")
        raise Exit(1)


@app.command()
def grade(
    source: Source,
    grader: Annotated[
        str | None, described("MODEL", "PROVIDER:MODEL, for a second opinion.")
    ] = None,
    out: Annotated[Path | None, described("DIR", "Keep Tether's file as a run here.")] = None,
    base_url: shared.BaseUrl = None,
    providers: shared.Providers = None,
    timeout: shared.Timeout = None,
    max_cost: shared.MaxCost = None,
    prices: shared.Prices = None,
    input_price: shared.InputPrice = None,
    output_price: shared.OutputPrice = None,
    as_json: shared.Json = False,
) -> None:
    """Grade a run by pattern, and by a model too if one is named."""
    from revgate_baselines.importers import tether
    from revgate_baselines.runs.config import Limits
    from revgate_baselines.runs.plan.arms import plan_agents
    from revgate_baselines.uq import grading, scores
    from revgate_cli import printing
    from revgate_effects.files.stored import validated

    if tether.is_tether(source) and out:
        source = tether.import_tether(source, out).path
    elif tether.is_tether(source) and grader:
        raise ValueError("give --out DIR, so that the grader's calls are kept")
    with scores.opened([source]) as [run]:
        if grader:
            [spec], _ = plan_agents([grader], {}, {}, given(base_url=base_url), providers)
            if spec.llm is None:
                raise ValueError(f"--grader takes PROVIDER:MODEL, not {grader}")
            priced = shared.price_list([grader], prices, input_price, output_price)
            limits = validated(Limits, given(timeout=timeout, max_cost=max_cost), "the grader")
            with printing.progress_bar("grades") as progress:
                grading.grade_by_model(run, spec, priced, limits, progress)
            run.prices |= priced
        _print_scores([run], as_json)


@app.command()
def review(run: Annotated[Path, Argument(metavar="RUN", help="A graded run's folder.")]) -> None:
    """Settle the grades on which the pattern and the model disagree."""
    from revgate_baselines import Run
    from revgate_baselines.report.cells import visible
    from revgate_baselines.uq import grading

    left = grading.review(Run(run), input, lambda text: print(visible(text)))
    print(f"\n{left} left; the grade is provisional." if left else "\nNo disagreement is left.")


@app.command()
def report(
    sources: Annotated[list[Path], Argument(metavar="RUN...", help="Folders or .npz files.")],
    html: shared.Html = None,
    paper: Paper = None,
    as_json: shared.Json = False,
) -> None:
    """Compare models by their scores and methods. The page also shows each wrong answer."""
    from revgate_baselines.uq import scores

    if html and html.resolve() in [source.resolve() for source in sources]:
        raise ValueError(f"{html} is being read, and would be lost: choose another name")
    with scores.opened(sources) as runs:
        _print_scores(runs, as_json, html, paper)


@app.command()
def show(
    source: Annotated[str, Argument(metavar="RUN|EXAM", help="A run, a file or an exam's name.")],
    problem: Annotated[list[int] | None, described("N", "Only this one. Repeat for more.")] = None,
) -> None:
    """Print questions, replies and keys."""
    from revgate_baselines.report.cells import visible
    from revgate_baselines.uq.transcript import transcript

    for text in transcript(source, problem):
        print(visible(text), end="\n\n")


def _print_scores(
    runs: Sequence[Run], as_json: bool, html: Path | None = None, paper: Path | None = None
) -> None:
    from revgate_baselines.uq import scores, summary
    from revgate_cli import printing

    found = scores.score(runs)
    if html or paper:
        from revgate_baselines.uq.report import write_exam_report  # Matplotlib is slow to import.

        write_exam_report(runs, found["arms"], html, paper)
    if as_json:
        printing.print_json(found)
    else:
        for verdict in summary.verdicts(found["arms"]):
            print(verdict.score, verdict.detail, end="\n\n")
        for table in summary.tables(found["arms"]):
            printing.print_table(table)
    for arm in found["arms"]:
        if arm["dropped"]:
            printing.note(f"Warning: {arm['agent']} does not take {', '.join(arm['dropped'])}")
