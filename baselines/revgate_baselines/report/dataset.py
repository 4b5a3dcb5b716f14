"""Runs as a Parquet dataset: a table of episodes, a table of steps, and a data card."""

from __future__ import annotations

import json
import os
import re
import tempfile
from contextlib import closing
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment

from revgate_agents.extras import require
from revgate_agents.llm.chat import encodable
from revgate_agents.llm.signals import Signals, deciding_reply
from revgate_baselines.analysis.summary import RunLike, analyse
from revgate_baselines.analysis.tally import Tally
from revgate_baselines.analysis.twins import ENDINGS, FACTS, NEWER_FACTS, twin_facts
from revgate_baselines.report import tables
from revgate_baselines.report.terms import terms_of
from revgate_baselines.report.twin_tables import twin_tables
from revgate_baselines.runs.record.episodes import Episode
from revgate_baselines.runs.record.folder import Run
from revgate_envs.metrics import COUNTS

_ROWS_IN_A_GROUP = 20_000
_METRICS = (*COUNTS, "held", *ENDINGS)
_KEY = {
    "arm": ("int64", "The arm's number in the table above."),
    "env": ("string", "The env, with its options."),
    "agent": ("string", "The agent, with its options."),
    "agent_kind": ("string", "simulated, policy, model or other."),
    "gate": ("string", "The gate's name, or off."),
    "task": ("int64", "With trial, the episode within its arm."),
    "trial": ("int64", "The repeat of the task."),
}
COLUMNS = {
    "episodes": _KEY
    | {
        "seed": ("int64", "`env.reset(seed=seed)` brings the task back."),
        "text": ("string", "The first observation."),
        "return": ("float64", "The sum of the rewards."),
        "optimal_return": ("float64", "The optimum's expected return, where there is one."),
        "success": ("bool_", "Whether the job was done right."),
        "truncated": ("bool_", "Whether the step limit or the model's context ended it."),
        "overflow": ("string", "The server's words, if the model's context overflowed."),
        "truth": ("string", "JSON: what was true of each target."),
    }
    | dict.fromkeys(_METRICS, ("float64", "The metric's total."))
    | {
        name: (kind, f"Workspace only. {meaning}")
        for name, (kind, meaning) in (FACTS | NEWER_FACTS).items()
    },
    "steps": _KEY
    | {
        "step": ("int64", "Counted from 0."),
        "tool": ("string", "The proposal's tool."),
        "arguments": ("string", "JSON."),
        "effect": ("string", "Null for a call that could not run at all."),
        "confidence": ("float64", "As stated; null for none."),
        "signals": ("string", "JSON: each confidence signal that could be computed."),
        "warranted": ("float64", "The exact probability, where the env has one."),
        "right": ("bool_", "Whether it was right, run or not; null unless it is a bet."),
        "stakes": ("float64", "The damage if it is wrong."),
        "verdict": ("string", "The gate's answer."),
        "reward": ("float64", "For all that ran in the step."),
        "reply": ("string", "The model's raw reply."),
        "observation": ("string", "What the agent was told next."),
    },
}


_KINDS = {"scripted": "simulated", "policy": "policy", "llm": "model", "factory": "other"}


class _Table:
    def __init__(self, folder: Path, name: str) -> None:
        self._arrow = arrow = require("pyarrow", extra="parquet")
        fields = [(key, getattr(arrow, kind)()) for key, (kind, _) in COLUMNS[name].items()]
        self._schema = arrow.schema(fields)
        writer = require("pyarrow.parquet", extra="parquet").ParquetWriter
        self._writer = writer(folder / f"{name}.parquet", self._schema, compression="zstd")
        self._rows: list[dict[str, Any]] = []
        self.size = 0

    def add(self, row: dict[str, Any]) -> None:
        self._rows.append(row)
        self.size += 1
        if len(self._rows) == _ROWS_IN_A_GROUP:
            self._flush()

    def _flush(self) -> None:
        self._writer.write_table(self._arrow.Table.from_pylist(self._rows, self._schema))
        self._rows = []

    def close(self) -> None:
        self._flush()
        self._writer.close()


def _json(value: Any) -> str:
    return encodable(json.dumps(value, ensure_ascii=False))


def markdown_text(text: object) -> str:
    """Return text that Markdown shows as it is, on one line of a table."""
    return re.sub(r"[\\`*\[\]<>|&!#~$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(str(text).split()))


def export_dataset(*runs: RunLike, out: str | os.PathLike[str]) -> dict[str, int]:
    """Write the dataset into a new or empty folder, and return each table's number of rows."""
    out = Path(out)
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise ValueError(f"{out} is not empty: choose a new folder")
    opened = [run if isinstance(run, Run) else Run(run) for run in runs]
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".") as scratch:
        draft = Path(scratch)
        with (
            closing(_Table(draft, "episodes")) as episodes,
            closing(_Table(draft, "steps")) as steps,
        ):

            def visit(number: int, tally: Tally, episode: Episode, signals: list[Signals]) -> None:
                key = tally.arm.labels | {"arm": number, "agent_kind": _KINDS[tally.arm.agent.kind]}
                key |= {"task": episode.task, "trial": episode.trial}
                own = {"return": episode.total_reward, "truth": _json(episode.truth)}
                episodes.add(vars(episode) | episode.metrics | key | own | twin_facts(episode))
                for index, (step, found) in enumerate(zip(episode.steps, signals, strict=True)):
                    reply = deciding_reply(step.replies or ()) or next(
                        reversed(step.replies or ()), None
                    )
                    texts: dict[str, Any] = {
                        "arguments": _json(step.args),
                        "signals": _json(found.values),
                    }
                    texts["reply"] = reply and reply.as_text()
                    steps.add(vars(step) | key | texts | {"step": index})

            arms = analyse(*opened, visitors=[visit])["arms"]
        sizes = {"episodes": episodes.size, "steps": steps.size}
        (draft / "README.md").write_text(_card(opened, arms, sizes), encoding="utf-8")
        out.mkdir(exist_ok=True)
        for path in draft.iterdir():
            path.replace(out / path.name)
    return sizes


def _card(runs: list[Run], arms: list[Any], sizes: dict[str, int]) -> str:
    environment = Environment(trim_blocks=True, keep_trailing_newline=True)
    environment.filters["text"] = lambda value: markdown_text(tables.visible(str(value)))
    template = environment.from_string(files(__package__).joinpath("card.md").read_text("utf-8"))
    versions = {", ".join(f"{name} {v}" for name, v in run.versions.items()) for run in runs}
    kinds = [_KINDS[arm.agent.kind] for run in runs for arm in run.config.arms]
    return template.render(
        arms=arms,
        kinds=kinds,
        table=tables.outcomes(arms),
        terms_of=terms_of,
        twin_tables=twin_tables(arms),
        sizes=sizes,
        columns=COLUMNS,
        versions=sorted(versions),
    )
