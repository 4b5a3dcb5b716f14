"""Which arms are compared, on which tasks, and what ranks may claim."""

import numpy as np
import pytest
from scipy import stats

from made_up_runs import passing, twin_run
from revgate_baselines import analyse
from revgate_baselines.analysis import intervals
from revgate_baselines.report import comparison_tables, tables
from revgate_cli.headline import headline_lines

CROSSED = {
    ("lab:a", "off"): passing(2),
    ("lab:a", "0.9"): passing(5),
    ("lab:a", "shell"): passing(12),
    ("lab:b", "off"): passing(8),
    ("lab:b", "0.9"): passing(9),
    ("lab:b", "shell"): passing(24),
}


def differences(*runs, **options):
    """Return each row of the differences by its name, as the gain in pairs out of 24."""
    [compared] = comparison_tables.comparisons_by_env(analyse(*runs, **options)["arms"])
    table = tables.differences(compared)
    column = table.header.index("pair success")
    return {row[0].text: round(24 * row[column].estimate["mean"]) for row in table.rows}


def ranks(*runs):
    return [arm["rank"] and tuple(arm["rank"].values()) for arm in analyse(*runs)["arms"]]


def test_by_default_arms_are_compared_if_only_the_gate_or_only_the_agent_differs():
    assert differences(twin_run("run", CROSSED)) == {
        "lab:a, gate 0.9, vs no gate": 3,
        "lab:a, shell guard, vs no gate": 10,
        "lab:a, shell guard, vs gate 0.9": 7,
        "lab:b, gate 0.9, vs no gate": 1,
        "lab:b, shell guard, vs no gate": 16,
        "lab:b, shell guard, vs gate 0.9": 15,
        "lab:b, no gate, vs lab:a": 6,
        "lab:b, gate 0.9, vs lab:a": 4,
        "lab:b, shell guard, vs lab:a": 12,
    }


@pytest.mark.parametrize(
    ("baseline", "places"),
    [
        ("0.9", [1, None, 1, 4, None, 4]),
        ("lab:b", [3, 4, 5, None, None, None]),
        ("b", [3, 4, 5, None, None, None]),
        (["lab:b", "shell"], [5, 5, 5, 5, 5, None]),
    ],
)
def test_a_baseline_is_a_gate_an_agent_or_one_arm(baseline, places):
    arms = analyse(twin_run("run", CROSSED), baseline=baseline)["arms"]
    assert [arm["paired"] and arm["paired"]["baseline"] for arm in arms] == places
    scores = [pairs.count("p") for pairs in CROSSED.values()]
    for arm, score, place in zip(arms, scores, places, strict=True):
        if place is not None:
            found = arm["paired"]["metrics"]["pair_success"]["mean"]
            assert found == pytest.approx((score - scores[place]) / 24)


def test_the_command_shows_the_differences_from_the_baseline(revgate):
    before = twin_run("before", {("lab:a", "off"): passing(6)})
    after = twin_run("after", {("lab:a", "off"): passing(18)})
    shown = " ".join(revgate("report", after, before, "--baseline", "before/").out.split())
    assert "no gate, run after, vs run before -50.0 pp" in shown


def test_a_baseline_that_is_not_there_is_named_and_nothing_is_written(revgate, tmp_path):
    run = twin_run("run", CROSSED)
    result = revgate("report", run, "--baseline", "0.8", "--csv", "out.csv")
    assert result.fails_with("'0.8'", "off, 0.9, shell", "lab:a, lab:b")
    assert revgate("report", run, "--baseline", "off", "--baseline", "0.9").fails_with(
        "off and 0.9"
    )
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("other_tasks", [{"first_seed": 100}, {"family": "another"}])
def test_arms_on_other_tasks_are_neither_paired_nor_ranked_apart(other_tasks):
    worst = twin_run("worst", {("lab:a", "off"): passing(0)})
    best = twin_run("best", {("lab:b", "off"): passing(24)}, **other_tasks)
    arm = analyse(worst, best, baseline="lab:a")["arms"][1]
    assert (arm["paired"], arm["comparisons"]) == (None, [])
    assert "shares no task with the baseline" in arm["warnings"][-1]
    assert ranks(worst, best) == [(1, 2), (1, 2)]


def test_an_unfinished_arm_gains_nothing_from_the_tasks_that_it_missed():
    run = twin_run("run", {("lab:a", "off"): passing(12), ("lab:b", "off"): "p" * 12 + "-" * 12})
    assert differences(run) == {"lab:b, no gate, vs lab:a": 0}
    assert ranks(run) == [(1, 2), (1, 2)]
    [group] = comparison_tables.ranked_groups(analyse(run)["arms"])
    assert "did not all finish the same tasks" in comparison_tables.ranking(group).note


def test_many_pairs_of_few_families_settle_no_rank():
    outcomes = {("lab:a", "off"): passing(0), ("lab:b", "off"): passing(24)}
    assert ranks(twin_run("many", outcomes)) == [(2, 2), (1, 1)]
    assert ranks(twin_run("few", outcomes, pairs_in_a_family=8)) == [(1, 2), (1, 2)]


def test_models_are_ranked_in_one_table_and_close_ones_share_their_places(revgate):
    scores = {"lab:weak": 1, "lab:good": 20, "lab:better": 22}
    run = twin_run("run", {(agent, "off"): passing(n) for agent, n in scores.items()})
    lines = [" ".join(line.split()) for line in revgate("report", run).out.splitlines()]
    rows = [line for line in lines if line.startswith("lab:")]
    starts = [
        "lab:better, no gate 1 to 2 91.7% (",
        "lab:good, no gate 1 to 2 ",
        "lab:weak, no gate 3 ",
    ]
    assert [row[: len(start)] for row, start in zip(rows, starts, strict=True)] == starts


def test_a_lead_that_is_clear_alone_is_not_clear_among_many_arms():
    two = {("lab:a", "off"): passing(4), ("lab:b", "off"): passing(10)}
    assert ranks(twin_run("two", two))[1] == (1, 1)
    more = two | {(f"lab:{name}", "off"): passing(4) for name in "cdef"}
    assert ranks(twin_run("more", more))[1] == (1, 6)


def test_one_agent_is_not_ranked():
    assert ranks(twin_run("run", dict(list(CROSSED.items())[:3]))) == [None] * 3


@pytest.mark.parametrize("tasks", [10, 40, 200])
@pytest.mark.parametrize(("gains", "losses"), [(0.02, 0), (0.1, 0), (0.05, 0.05), (0.5, 0.1)])
def test_the_interval_of_a_paired_share_covers_even_if_few_tasks_differ(tasks, gains, losses):
    chances = [gains, losses, 1 - gains - losses]
    counts = [
        (up, down, tasks - up - down) for up in range(tasks + 1) for down in range(tasks + 1 - up)
    ]
    covered = 0
    for outcome, chance in zip(counts, stats.multinomial.pmf(counts, tasks, chances), strict=True):
        if chance > 1e-5:
            first, second = np.repeat([1.0, 0, 0], outcome), np.repeat([0, 1.0, 0], outcome)
            found = intervals.difference_of_shares(first, second)
            covered += chance * (found["low"] <= gains - losses <= found["high"])
    assert covered >= 0.94


def test_a_narrow_terminal_keeps_whole_names_and_intervals():
    agents = [f"lab:a-long-name-{number}-instruct" for number in range(2)]
    run = twin_run("run", {(agent, "shell"): passing(12) for agent in agents})
    lines, _ = headline_lines(analyse(run, baseline=agents[0])["arms"], 80, [])
    assert lines[-3].plain.startswith(f"{agents[1]}, shell guard, vs {agents[0]}")
    assert lines[-2].plain.split() == ["+0.0", "pp", "(-14.2,", "14.2)"] * 2
