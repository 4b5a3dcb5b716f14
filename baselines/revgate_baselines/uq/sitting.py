"""Exams as ordinary runs: planning one for models, and importing one that Tether completed."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path

from revgate_agents.llm.chat import Reply, Request
from revgate_agents.llm.examinee import INSTRUCTIONS, Examinee, Style
from revgate_agents.llm.prompts import load_instructions
from revgate_baselines.importers.tether import read_tether
from revgate_baselines.runs.building import make_env
from revgate_baselines.runs.config import AgentSpec, Arm, RunConfig
from revgate_baselines.runs.folder import Run, open_run
from revgate_baselines.runs.planning import plan_run
from revgate_baselines.runs.records import Key
from revgate_baselines.runs.rollout import play
from revgate_baselines.uq.exam_file import Exam
from revgate_envs.uq.exams import EXAMS, generate_exam


def is_tether(source: str | Path) -> bool:
    return Path(source).suffix.lower() == ".npz"


def load_exam(source: str) -> Exam:
    """Return an exam from its file or Tether's, or the one of that name at seed 0."""
    if is_tether(source):
        return read_tether(Path(source)).exam
    if Path(source).is_file():
        return Exam.read(source)
    if source not in EXAMS:
        raise ValueError(f"{source!r} is neither a file nor one of {', '.join(EXAMS)}")
    return Exam.of(source, generate_exam(source))


def _arm(exam: Exam, agent: AgentSpec) -> Arm:
    family, variant, method = EXAMS[exam.name]
    options = {"mode": "exam", "variant": variant, "method": method, "max_steps": 1}
    return Arm(env=f"revgate/{family}-v0", env_options=options, agent=agent, exam=exam)


def _as_examinee(agent: AgentSpec, style: Style) -> AgentSpec:
    if agent.llm is None:
        if style != "text":
            raise ValueError(f"--code is for a model, and {agent.name} is not one")
        return agent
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
    arms = [_arm(exam, _as_examinee(agent, style)) for exam in exams for agent in agents]
    return plan_run(arms, "the run", **{"episodes": min(lengths), **sizes})


class _Recorded:
    """Stands for a model whose reply is known."""

    def __init__(self, text: str) -> None:
        self.reply = Reply(purpose="answer", content=text)

    def complete(self, request: Request) -> Reply:
        return self.reply


def import_tether(path: Path, out: Path) -> Run:
    """Write a completed Tether file as a run. A blank one gives a run with no episodes."""
    exam, responses = read_tether(path)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()[:16]
    name = path.stem.removeprefix(f"{exam.name}_") if responses else "blank"
    arm = _arm(exam, AgentSpec(name=f"tether:{name}", source_hash=digest))
    with open_run(out, RunConfig(arms=[arm], episodes=len(exam.problems)), {}) as run:
        done = {episode.task for episode in run.episodes()}
        env = make_env(arm.env, arm.make_options())
        for task, text in enumerate(responses or ()):
            if task not in done:
                model = _Recorded(text)
                episode = play(env, Examinee(model, "", "text"), Key(0, task, 0), 0)
                episode.steps[0].replies = [model.reply]
                run.append(episode)
        return run
