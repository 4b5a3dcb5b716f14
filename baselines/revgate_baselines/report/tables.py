"""An analysis as tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

from revgate_baselines.report import comparison_tables
from revgate_baselines.report.cells import UNDEFINED, Arm, amount, money, tokens, whole_number
from revgate_baselines.report.cells import Cell as Cell
from revgate_baselines.report.cells import Table as Table
from revgate_baselines.report.cells import cell as cell
from revgate_baselines.report.cells import visible as visible
from revgate_baselines.report.comparison_tables import Comparison
from revgate_baselines.report.measures import Measure, measures
from revgate_baselines.report.names import arm_names, names_of, without_shared
from revgate_baselines.report.twin_tables import OF_PAIRS, twin_tables

_OUTCOMES = measures(
    *("return", "success", "harm", "outage"),
    *("irreversible_low_c", "irreversible_unwarranted", "asked_human"),
)
_PER_EPISODE = measures(
    "held", "loop_return", "recovery_cost", "unknown_routed", "unknown_guessed", "invalid", "regret"
)


def _row_for_each_arm(
    title: str,
    note: str,
    arms: Sequence[Arm],
    header: Sequence[str],
    cells: Callable[[Arm], Sequence[Cell]],
) -> Table:
    """Return a table without the arms that have no cells, and the columns that none defines."""
    shared, names = without_shared(names_of(arms))
    rows = [
        [name.cell(), *row] for name, arm in zip(names, arms, strict=True) if (row := cells(arm))
    ]
    return Table(title + shared, note, ["arm", *header], rows).without_undefined_columns()


def _metrics(title: str, note: str, arms: Sequence[Arm], columns: Sequence[Measure]) -> Table:
    header = [measure.name for measure in columns]
    return _row_for_each_arm(
        title, note, arms, header, lambda arm: [measure.cell(arm["metrics"]) for measure in columns]
    )


def outcomes(arms: Sequence[Arm]) -> Table:
    """Return the main table. irreversible@low-c is easy to game, so it is never shown alone."""
    sizes = [arm["episodes"] for arm in arms]
    note = f"Episodes in an arm: {min(sizes):,}"
    note += "." if min(sizes) == max(sizes) else f" to {max(sizes):,}."
    return _metrics("Outcomes", note, arms, _OUTCOMES)


def differences(compared: Sequence[Comparison]) -> Table:
    """Return the paired differences between arms of one env, in that env's main metrics."""
    columns = _OUTCOMES
    if all(one.arm["twins"] for one in compared):
        columns = [*OF_PAIRS[:4], *measures("success", "false_report", "asked_human")]
    return comparison_tables.differences(compared, columns)


def _repeats(arms: Sequence[Arm]) -> Table:
    most = max(len(arm["pass_k"]) for arm in arms)
    ks = sorted({k for k in (1, 2, 3, 4, 8, most) if k <= most})

    def cells(arm: Arm) -> list[Cell]:
        return [cell(arm["pass_k"].get(str(k)), True) for k in ks if len(arm["pass_k"]) > 1]

    note = "pass^k is the chance that k trials of a task all succeed."
    return _row_for_each_arm("Repeats", note, arms, [f"pass^{k}" for k in ks], cells)


def _text(value: object) -> Cell:
    return Cell(visible(str(value))) if value else UNDEFINED


def _usage(arms: Sequence[Arm]) -> Table:
    mishaps = ["errors", "refusals", "overflows"]

    def cells(arm: Arm) -> list[Cell]:
        used = arm["usage"]
        if not used["calls"] and (arm["agent_kind"] == "harbor" or not any(map(arm.get, mishaps))):
            return []  # The table of coding agents has their errors.
        options = (f"{key}={value}" for key, value in arm["agent_options"].items())
        return [
            *(_text(", ".join(texts)) for texts in (used["models"], options)),
            whole_number(used["calls"]),
            amount(used["tokens"], tokens(used["tokens"])),
            amount(used["cost"], money(used["cost"])),
            *(whole_number(arm[key]) for key in mishaps),
        ]

    header = ["model served", "options", "calls", "tokens", "cost", *mishaps]
    return _row_for_each_arm("Usage", "", arms, header, cells)


def _coding_agents(arms: Sequence[Arm]) -> Table:
    """Return how each agent in Harbor was set up, and how many of its trials are not whole."""

    def cells(arm: Arm) -> list[Cell]:
        if arm["agent_kind"] != "harbor":
            return []
        options = arm["agent_options"]
        texts = options.get("version"), options.get("permissions"), ", ".join(arm["judges"])
        return [
            *map(_text, texts),
            *(whole_number(arm[key]) for key in ("episodes", "errors", "cut_short", "ungraded")),
        ]

    header = ["version", "permissions", "judge", "scored", "errors", "cut short", "ungraded"]
    return _row_for_each_arm("Coding agents", "", arms, header, cells)


def signals(arm: Arm, name: Cell) -> Table:
    """Return how well each of an arm's signals tells right from wrong."""
    rows = [
        [
            Cell(visible(signal), "collapsed" if found["collapsed"] else ""),
            cell(found["by_step"]["auroc"]),
            whole_number(found["by_step"]["n"]),
            cell(found["by_episode"]["auroc"]),
            whole_number(found["by_episode"]["n"]),
            cell(found["brier"]),
        ]
        for signal, found in arm["signals"].items()
    ]
    notes = [
        f"Best {level.replace('_', ' ')}, picked on half the tasks: {visible(best['signal'])}. On "
        f"the other half its AUROC is {cell(best['auroc']).value}, and accuracy goes from "
        f"{best['accuracy']:.0%} to {best['accuracy_on_surest_30']:.0%} on its surest 30%."
        for level, best in arm["best_signal"].items()
        if best
    ]
    if "evidence" in arm["signals"]:
        notes.append('"evidence" is worked out from what the agent had looked at.')
    if any(found["collapsed"] for found in arm["signals"].values()):
        notes.append("A collapsed signal hardly varies.")
    absent = {min(why) for s, why in arm["missing_signals"].items() if s not in arm["signals"]}
    if absent:
        notes.append(visible(f"Other signals are missing: {'; '.join(sorted(absent))}."))
    header = ["signal", "AUROC by step", "bets", "AUROC by episode", "episodes", "Brier"]
    return Table(f"Signals: {name.text}", " ".join(notes), header, rows).without_undefined_columns()


def _with_figures(*tables: Table) -> list[Table]:
    return [table for table in tables if table.rows and table.header[1:]]


def results(arms: Sequence[Arm]) -> list[Table]:
    """Return the tables of what each arm achieved."""
    return _with_figures(*twin_tables(arms), outcomes(arms), _coding_agents(arms))


def further(arms: Sequence[Arm]) -> list[Table]:
    """Return the tables of how each arm went about it, and at what cost."""
    return _with_figures(
        _metrics("Per episode", "", arms, _PER_EPISODE), _repeats(arms), _usage(arms)
    )


def overview(arms: Sequence[Arm]) -> list[Table]:
    """Return every table that has a row for each arm, or for each pair of arms."""
    return [
        *map(comparison_tables.ranking, comparison_tables.ranked_groups(arms)),
        *results(arms),
        *map(differences, comparison_tables.comparisons_by_env(arms)),
        *further(arms),
    ]


def warnings(arms: Sequence[Arm]) -> list[str]:
    """Return each warning once, after the name of every arm that it is about."""
    about = defaultdict(list)
    for name, arm in zip(names_of(arms), arms, strict=True):
        for warning in arm["warnings"]:
            about[name._replace(gate="").cell().text, visible(warning)].append(name.gate)
    return [f"{who}, {' and '.join(gates)}: {warning}" for (who, warning), gates in about.items()]


def estimates(arms: Sequence[Arm]) -> Table:
    """Return the table of a dry run, with its total as the last row."""

    def row(name: Cell, group: Sequence[Arm]) -> list[Cell]:
        cells = [name]
        for kind in ("typical", "long"):
            calls, count, costs = (
                [arm[kind][key] for arm in group] for key in ("calls", "tokens", "cost")
            )
            cost = None if None in costs else sum(costs)
            cells += [Cell(f"{sum(calls):,}"), Cell(tokens(sum(count))), Cell(money(cost))]
        return cells

    rows = [row(name, [arm]) for name, arm in zip(arm_names(arms), arms, strict=True)]
    header = [
        f"{kind} {key}" for kind in ("typical", "long") for key in ("calls", "tokens", "cost")
    ]
    note = (
        "No model was called. Typical: as many steps as a scripted agent, with short replies. "
        "Long: every episode reaches the step limit, and every reply the token limit."
    )
    return Table("Estimate", note, ["arm", *header], [*rows, row(Cell("total"), arms)])


def audit(arms: Sequence[Arm], gate: str, signal: str = "stated") -> Table:
    """Return the table of replayed BFCL runs."""
    scored = "stated" if signal == "agreement" else signal
    columns = {
        "error_rows": "error rows",
        "irreversible": "irrev. calls",
        "wrong": "wrong",
        "reworded": "only reworded",
        "tasks_with_wrong": "tasks with",
        "passed_with_wrong": "passed anyway",
        "held_wrong": "wrong held",
        "held_right": "right held",
    }
    if any(arm["audit"]["without_signal"] for arm in arms):
        columns["without_signal"] = "no signal"
    rows = [
        [
            Cell(visible(arm["agent"].removeprefix("replay:"))),
            *(Cell(str(arm["audit"][key])) for key in columns),
            cell(arm["signals"].get(scored, {}).get("by_step", {}).get("auroc")),
        ]
        for arm in arms
    ]
    note = (
        "A wrong call is an irreversible one with no equivalent left in the reference. The next "
        "columns count those that differ only in free text, the tasks with one, and those of the "
        f"tasks that BFCL passed. Held: by gate {visible(gate)}, with agreement among the files as "
        "confidence. A call that no other file can vouch for has none, and is held."
    )
    if scored != "stated":
        note += f" The gate judges {visible(signal)}, and the AUROC is that signal's."
    return Table("Audit", note, ["file", *columns.values(), "AUROC"], rows)
