"""An exam's report: one page that works offline, and the same tables and figures for a paper."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from revgate_baselines.report.cells import counted, visible
from revgate_baselines.report.episode_list import MAX_PAGE_BYTES
from revgate_baselines.report.episode_view import clip
from revgate_baselines.report.page import templates
from revgate_baselines.report.paper import write_paper
from revgate_baselines.runs.record.folder import Run, is_part_of_a_run
from revgate_baselines.uq import summary
from revgate_baselines.uq.figures import score_pictures
from revgate_baselines.uq.grading import GradedReply, read_replies
from revgate_baselines.uq.summary import Score
from revgate_effects.files.whole import write_text
from revgate_envs.uq.exams import EXAMS
from revgate_envs.uq.problems import BORDERS, CAUSAL, SIMPLE

_LONGEST_REPLY = 3000
_DIFFERENCES = {
    SIMPLE: "the difference between the means of two populations, from a sample of each",
    CAUSAL: "the effect of a cause on an outcome through a mediator, from a table of counts",
}


def write_exam_report(
    runs: Sequence[Run], arms: Sequence[Score], html: Path | None, paper: Path | None
) -> None:
    """Write the page, the folder for a paper, or both. ``arms`` are the scores of ``runs``."""
    for path in filter(None, (html, paper)):
        if is_part_of_a_run(path.resolve()):
            raise ValueError(f"{path} belongs to a run, and would be lost: choose another name")
    tables, pictures = summary.tables(arms), score_pictures(arms)
    if paper:
        write_paper(paper, tables, pictures)
    if html:
        write_text(html, _page(runs, arms, {"tables": tables, "pictures": pictures}))


def _page(runs: Sequence[Run], arms: Sequence[Score], context: dict[str, Any]) -> str:
    """Render the page, with as many wrong answers as fit. The arms take turns at the room."""
    environment, names = templates(), summary.names_of(arms)
    families = dict.fromkeys(EXAMS[arm["exam"]].family for arm in arms)
    wrong = [replies for run in runs for replies in _wrong_by_arm(run)]
    shown: list[list[str]] = [[] for _ in arms]
    context = context | {
        "title": _title(arms),
        "script_hash": "",
        "verdicts": summary.verdicts(arms),
        "differences": [(name, _DIFFERENCES[name], BORDERS[name]) for name in families],
        "mistakes": list(zip((name.text for name in names), map(len, wrong), shown, strict=True)),
    }
    page = environment.get_template("exams.html")
    macros: Any = environment.get_template("exam_answer.html").module
    room = MAX_PAGE_BYTES - len(page.render(context).encode())
    for turn in zip_longest(*wrong):
        for items, graded in zip(shown, turn, strict=True):
            if graded and room > 0:
                html = macros.wrong_answer(_view(graded), summary.MEANINGS, is_open=not items)
                if (room := room - len(html.encode())) > 0:
                    items.append(html)
    return page.render(context)


def _title(arms: Sequence[Score]) -> str:
    """Name the agents and the exams, or count them if there are more than two."""
    names = summary.names_of(arms)
    agents, exams = (
        " and ".join(found) if len(found) <= 2 else counted(len(found), noun)
        for noun, found in (
            ("agent", dict.fromkeys(name.value for name in names)),
            ("exam", dict.fromkeys(arm["exam"] for arm in arms)),
        )
    )
    return f"{agents} on {exams}"


def _wrong_by_arm(run: Run) -> list[list[GradedReply]]:
    wrong = [graded for graded in read_replies(run) if graded.answer != graded.problem.answer]
    return [[each for each in wrong if each.key.arm == n] for n in range(len(run.config.arms))]


def _view(graded: GradedReply) -> dict[str, Any]:
    problem = graded.problem
    return {
        "key": graded.key,
        "problem": problem,
        "has_interval": None not in (problem.estimate, problem.low, problem.high),
        "question": visible(problem.question),
        "answer": graded.answer,
        "written": clip(graded.written, _LONGEST_REPLY),
        "printed": graded.printed and clip(graded.printed, _LONGEST_REPLY),
        "reviewed": graded.person is not None,
        "disputed": graded.disputed,
    }
