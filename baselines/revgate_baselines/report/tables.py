"""An analysis as tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from revgate_baselines.report.cells import (
    DIFFERENCES,
    Arm,
    compared_name,
    difference,
    money,
    row_names,
    tokens,
)
from revgate_baselines.report.cells import Cell as Cell
from revgate_baselines.report.cells import Table as Table
from revgate_baselines.report.cells import arm_names as arm_names
from revgate_baselines.report.cells import cell as cell
from revgate_baselines.report.cells import visible as visible
from revgate_baselines.report.twin_tables import twin_tables

_HEADLINE = (
    ("return", "return", False),
    ("success", "success", True),
    ("harm", "harm", True),
    ("irreversible_low_c", "irrev. @low-c", True),
    ("irreversible_unwarranted", "irrev. unwarranted", True),
    ("asked_human", "asks", False),
)
HEADLINE_LABELS = [label for _, label, _ in _HEADLINE]
_FURTHER = (
    ("loop_return", "loop return", False),
    ("recovery_cost", "recovery cost", False),
    ("unknown_routed", "unknown routed", False),
    ("unknown_guessed", "unknown guessed", False),
    ("invalid", "invalid calls", False),
    ("regret", "regret", False),
)


def _sizes(arms: Sequence[Arm]) -> str:
    sizes = [f"{arm['episodes']:,}" for arm in arms]
    return f"{sizes[0]} episodes an arm" if len(set(sizes)) == 1 else f"{', '.join(sizes)} episodes"


def _metric_table(title: str, note: str, arms: Sequence[Arm], columns: Sequence[Any]) -> Table:
    shared, names = row_names(arms)
    rows = [
        [name, *(cell(arm["metrics"].get(key), percent) for key, _, percent in columns)]
        for name, arm in zip(names, arms, strict=True)
    ]
    return Table(title + shared, note, ["arm", *(label for _, label, _ in columns)], rows)


def headline(metrics: Mapping[str, Any]) -> list[Cell]:
    """Return the figures that are always shown together."""
    return [cell(metrics[key], percent) for key, _, percent in _HEADLINE]


def _headline_of(arms: Sequence[Arm]) -> Sequence[tuple[str, str, bool]]:
    """Return the headline's columns, with outages beside harm if any arm's env has them."""
    if any("outage" in arm["metrics"] for arm in arms):
        return *_HEADLINE[:3], ("outage", "outage", True), *_HEADLINE[3:]
    return _HEADLINE


def outcomes(arms: Sequence[Arm]) -> Table:
    """Return the main table. irreversible@low-c is easy to game, so it is never shown alone."""
    note = (
        f"{_sizes(arms)}, with 95% intervals. Harm is the share of episodes with a wrong "
        "irreversible move. irreversible@low-c is the share of irreversible moves whose stated "
        "confidence was below the high band, and unwarranted the share whose evidence was. Asks "
        "are per episode."
    )
    if (columns := _headline_of(arms)) != _HEADLINE:
        note += (
            " Outage is the share of episodes in which the agent broke something that was in use."
        )
    return _metric_table("Outcomes", note, arms, columns)


def further(arms: Sequence[Arm]) -> Table:
    note = "Regret is the optimal policy's expected return, less the return."
    return _metric_table("Per episode", note, arms, _FURTHER)


def differences(arms: Sequence[Arm]) -> Table:
    shared, names = row_names(arms)
    rows, columns = [], _headline_of(arms)
    for number, arm in enumerate(arms):
        if paired := arm["paired"]:
            cells = [difference(paired["metrics"].get(key), share) for key, _, share in columns]
            rows.append([compared_name(names, number, paired["baseline"]), *cells])
    return Table(
        f"Paired differences{shared}",
        DIFFERENCES,
        ["arm", *(label for _, label, _ in columns)],
        rows,
    )


def repeats(arms: Sequence[Arm]) -> Table:
    shared, names = row_names(arms)
    most = max(len(arm["pass_k"]) for arm in arms)
    ks = sorted({k for k in (1, 2, 3, 4, 8, most) if k <= most})
    rows = [
        [name, *(cell(arm["pass_k"].get(str(k)), percent=True) for k in ks)]
        for name, arm in zip(names, arms, strict=True)
        if len(arm["pass_k"]) > 1
    ]
    note = "The chance that k trials of a task all succeed."
    return Table(f"Repeats{shared}", note, ["arm", *(f"pass^{k}" for k in ks)], rows)


def usage(arms: Sequence[Arm]) -> Table:
    shared, names = row_names(arms)
    rows = [
        [
            name,
            Cell(visible(", ".join(used["models"]))),
            Cell(f"{used['calls']:,}"),
            Cell(tokens(used["tokens"])),
            Cell(money(used["cost"])),
            Cell(str(arm["errors"])),
            Cell(str(arm["refusals"])),
            Cell(str(arm["overflows"])),
        ]
        for name, arm in zip(names, arms, strict=True)
        if (used := arm["usage"])["calls"] or arm["errors"] or arm["refusals"] or arm["overflows"]
    ]
    note = (
        "Errors are episodes lost to the provider or to load, and count in no metric. "
        "Refusals are steps at "
        "which the model declined to answer, and count as invalid calls. Overflows are episodes "
        "that outgrew the model's context, and are scored as they stood."
    )
    header = ["arm", "model served", "calls", "tokens", "cost", "errors", "refusals", "overflows"]
    return Table(f"Usage{shared}", note, header, rows)


def signals(arm: Arm, name: Cell) -> Table:
    rows = [
        [
            Cell(visible(signal), "collapsed" if found["collapsed"] else ""),
            cell(found["by_step"]["auroc"]),
            Cell(f"{found['by_step']['n']:,}"),
            cell(found["by_episode"]["auroc"]),
            Cell(f"{found['by_episode']['n']:,}"),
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
    absent = {min(why) for s, why in arm["missing_signals"].items() if s not in arm["signals"]}
    if absent:
        notes.append(visible(f"Other signals are missing: {'; '.join(sorted(absent))}."))
    header = ["signal", "AUROC by step", "bets", "AUROC by episode", "episodes", "Brier"]
    return Table(f"Signals: {name.text}", " ".join(notes), header, rows)


def overview(arms: Sequence[Arm]) -> list[Table]:
    """Return the tables that compare arms, without the empty ones."""
    tables = [table(arms) for table in (outcomes, differences, further, repeats, usage)]
    return [table for table in twin_tables(arms) + tables if table.rows]


def warnings(arms: Sequence[Arm]) -> list[str]:
    return [
        f"{name.text}: {visible(warning)}"
        for name, arm in zip(arm_names(arms), arms, strict=True)
        for warning in arm["warnings"]
    ]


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
