"""Planning an exam as an ordinary run."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path

from revgate_agents.llm.examinee import INSTRUCTIONS, Style
from revgate_agents.llm.prompts import load_instructions
from revgate_baselines.importers.tether import is_tether, read_tether
from revgate_baselines.runs.config import AgentSpec, RunConfig
from revgate_baselines.runs.plan.arms import exam_arm, plan_run
from revgate_envs.uq.exam_file import Exam
from revgate_envs.uq.exams import EXAMS, generate_exam


def load_exam(source: str) -> Exam:
    """Return an exam from its file or Tether's, or the one of that name at seed 0."""
    if is_tether(source):
        return read_tether(Path(source)).exam
    if Path(source).is_file():
        return Exam.read(source)
    if source not in EXAMS:
        raise ValueError(f"{source!r} is neither a file nor one of {', '.join(EXAMS)}")
    return Exam.of(source, generate_exam(source))


def _as_examinee(agent: AgentSpec, style: Style) -> AgentSpec:
    if agent.llm is None:
        if style != "text":
            raise ValueError(f"--code is for a model, and {agent.name} is not one")
        return agent
    if agent.llm.calls == "native":
        raise ValueError("an exam has no tools, so it does not take calls=native")
    prompt = agent.options.get("prompt")
    instructions = load_instructions(prompt) if prompt else INSTRUCTIONS[style]
    digest = hashlib.sha256(instructions.encode()).hexdigest()[:16]
    changes = {"style": style, "instructions": instructions, "prompt_hash": digest}
    options = agent.options | ({} if style == "text" else {"style": style})
    return agent.model_copy(
        update={"llm": agent.llm.model_copy(update=changes), "options": options}
    )


def plan_exams(
    sources: Sequence[str], agents: Sequence[AgentSpec], style: Style = "text", **sizes: int
) -> RunConfig:
    """Return an arm for each exam and agent. The run holds the problems, so it stands alone."""
    exams = [load_exam(source) for source in sources]
    lengths = {len(exam.problems) for exam in exams}
    if len(lengths) > 1 and "episodes" not in sizes:
        raise ValueError("the exams differ in length: give --episodes, or run them apart")
    arms = [exam_arm(exam, _as_examinee(agent, style)) for exam in exams for agent in agents]
    return plan_run(arms, "the run", **{"episodes": min(lengths), **sizes})
