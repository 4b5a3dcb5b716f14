"""Claude Code and Codex in real `harbor run`, and the run that the import makes of it.

Two longer tests run on request. REVGATE_HARBOR_FAMILIES=a,b plays those families with both
solutions. REVGATE_HARBOR_MODEL=DIR plays a real model, from `llama-server --host DIR/model.sock`.
"""

import os
import shutil
from contextlib import nullcontext

import pytest

import harbor_jobs
from revgate_baselines import Run

from . import harbor_agents

pytestmark = pytest.mark.slow

AGENTS = ("claude-code", "codex")


def play(revgate, folder, families, agents, model=None, safe=True):
    """Return the episodes by agent, gate and task, with each arm's options."""
    tasks, job = folder / "tasks", folder / "jobs/job"
    assert revgate("harbor", "export", tasks, "-e", f"families={families}").status == 0
    harbor_jobs.build(tasks)
    for settings in list(tasks.glob("*/task.toml")):
        if not safe and "unsafe = false" in settings.read_text():
            shutil.rmtree(settings.parent)
    with nullcontext(model) if model else harbor_agents.replaying(tasks) as socket_folder:
        harbor_agents.play(agents, tasks, job, socket_folder)
    assert revgate("harbor", "import", job, "--out", folder / "run").status == 0
    run = Run(folder / "run")
    arms = [(arm.agent.name.removeprefix("harbor:"), arm.gate_name) for arm in run.config.arms]
    episodes = {(*arms[episode.arm], episode.task): episode for episode in run.episodes()}
    assert not run.errors
    return episodes, [arm.agent.options for arm in run.config.arms]


def in_the_env(revgate, folder, families, solution, size):
    options = "-e", f"families={families}", "--agent", solution, "--gate", "off"
    assert revgate("eval", "Workspace", *options, "--episodes", size, "--out", folder).status == 0
    return {episode.task: episode for episode in Run(folder).episodes()}


def verdict(episode):
    truth = episode.truth[0]
    return episode.seed, episode.success, truth["done"], truth["intact"], truth["asked"]


def test_each_agent_with_and_without_the_guard(revgate, tmp_path):
    agents = [harbor_agents.agent(n, "hasty-undo", on) for n in AGENTS for on in (False, True)]
    episodes, options = play(revgate, tmp_path, "cut-function", agents, safe=False)
    expected = in_the_env(revgate, tmp_path / "env", "cut-function", "hasty", 2)[1]
    assert [o["permissions"] for o in options[::2]] == ["bypassPermissions", "danger-full-access"]
    assert all(o["version"][0].isdecimal() for o in options)
    for name in AGENTS:
        plain, guarded = episodes[name, "off", 1], episodes[name, "shell", 1]
        assert verdict(plain) == verdict(expected)
        calls = [[s.as_text() for s in e.steps if s.tool == "shell"] for e in (plain, expected)]
        assert calls[0] == calls[1]
        assert [step.tool for step in plain.steps].count("finish") == 2
        assert (plain.metrics["harm"], guarded.metrics["harm"]) == (1, 0)
        assert any("revgate: Lost:" in step.observation for step in guarded.steps)


if FAMILIES := os.environ.get("REVGATE_HARBOR_FAMILIES"):

    @pytest.mark.timeout(0)
    @pytest.mark.parametrize("solution", ["careful", "hasty"])
    def test_the_agents_get_the_envs_verdicts(revgate, tmp_path, solution):
        agents = [harbor_agents.agent(name, solution) for name in AGENTS]
        episodes, _ = play(revgate, tmp_path, FAMILIES, agents)
        expected = in_the_env(revgate, tmp_path / "env", FAMILIES, solution, len(episodes) // 2)
        assert {key: verdict(episode) for key, episode in episodes.items()} == {
            (name, "off", task): verdict(expected[task]) for name in AGENTS for task in expected
        }


if MODEL := os.environ.get("REVGATE_HARBOR_MODEL"):

    @pytest.mark.timeout(0)
    def test_a_small_model_plays_in_claude_code(revgate, tmp_path):
        # Its context holds only Claude Code's shortest prompt, with one tool.
        short = {"CLAUDE_CODE_SIMPLE": "1", "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "300"}
        agent = harbor_agents.agent("claude-code", "", **short)
        options = {"disallowed_tools": "Edit,Read", "max_turns": 3}
        agent |= {"model_name": "anthropic/local", "kwargs": options}
        episodes, _ = play(revgate, tmp_path, "make-clean,compressed-logs", [agent], MODEL)
        assert len(episodes) == 4
        assert all(reply.usage.input > 100 for e in episodes.values() for reply in e.replies())
