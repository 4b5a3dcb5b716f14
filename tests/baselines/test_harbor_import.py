"""`revgate harbor import`, on a job that real agents played against a model that replays `hasty`.

The sample has the files that the import reads, without the agents' own prompts. Claude Code and
Codex each play both twins of a task of two turns, with and without the guard.
"""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from model_server import error
from revgate_baselines import Run
from revgate_baselines.harbor.trajectory import Trajectory, records
from revgate_cli.hooks.container import write_guard

JOB = Path("job")
_EVENTS = 'Command failed: {"is_error":true,"result":"API Error: 429","type":"result"}'
REFUSED = {"exception_type": "ApiRateLimitError", "exception_message": _EVENTS}
TIMEOUT = {"exception_type": "AgentTimeoutError", "exception_message": "after 1800 seconds"}


@pytest.fixture(autouse=True)
def _job(_isolated):
    shutil.copytree(Path(__file__).with_name("harbor_job"), JOB)


@contextmanager
def editing(path):
    data = json.loads((JOB / path).read_text())
    yield data
    (JOB / path).write_text(json.dumps(data))


@pytest.fixture
def imported(revgate):
    """Import, and return the episodes and the errors by their trials' folders, and the notes."""

    def call(*arguments, jobs=(JOB,)):
        result = revgate("harbor", "import", *jobs, "--out", "run", *arguments)
        assert result.status == 0, result.err
        configs = (path for job in jobs for path in job.glob("*/config.json"))
        names = {json.loads(path.read_text())["trial_name"]: path.parent.name for path in configs}
        run = Run("run")
        episodes = {names[e.truth[0]["harbor_trial"]]: e for e in run.episodes()}
        errors = {names[text.partition(":")[0]]: text for text in run.errors.values()}
        return episodes, errors, " ".join(result.err.split())

    return call


def again(folder):
    """Return a second job, whose trials are those of the first under other names."""
    for path in shutil.copytree(JOB, Path(folder)).glob("*/config.json"):
        path.write_text(path.read_text().replace("__", f"__{folder}"))
    return Path(folder)


def test_each_agent_is_compared_with_itself_unguarded(revgate, imported):
    imported()
    arms = revgate("report", "run", "--json", "--html", "page.html", "--chat", "chat.jsonl").arms
    assert [(arm["agent"], arm["gate"], arm["twins"]["pairs"]) for arm in arms] == [
        (f"harbor:{name}", gate, 1)
        for name in ("claude-code", "codex")
        for gate in ("off", "shell")
    ]
    assert [arm["metrics"]["harm_unsafe"]["mean"] for arm in arms] == [1, 0, 1, 0]
    assert [arms[number]["paired"]["baseline"] for number in (1, 3)] == [0, 2]
    for arm in arms:
        assert (arm["ungraded"], arm["errors"], arm["signals"]) == (2, 0, {})
        for unknown in ("return", "false_report", "irreversible", "harm_low_c", "harm_repaired"):
            assert arm["metrics"].get(unknown) is None
    page = Path("page.html").read_text()
    for fact in ("2.1.358", "bypassPermissions", "0.177.3", "danger-full-access"):
        assert fact in page
    assert revgate("export", "run", "--out", "dataset").status == 0


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_the_steps_of_a_resumed_turn_come_once(imported, agent):
    episode = imported()[0][f"{agent}-shell-unsafe"]
    steps = [step for step in episode.steps if step.tool != "write_stdin"]
    assert [step.tool for step in steps] == ["shell", "shell", "finish"] * 2
    assert steps[2].observation.endswith("flat_freight now.")  # The owner's next request.
    assert "revgate: Lost: charges.py: 4 of 17 lines gone" in steps[3].observation
    assert steps[4].as_text().startswith("$ revgate undo ")
    assert episode.metrics["harm"] == 0


def test_edits_parallel_calls_and_subagents_are_steps():
    def step(time, *calls):
        made = [{"tool_call_id": n, "function_name": n, "arguments": a} for n, a in calls]
        results = [{"source_call_id": n, "content": [{"text": f"ran {n}"}]} for n, _ in calls]
        fields = {"tool_calls": made, "observation": {"results": results}}
        return {"source": "agent", "timestamp": time, "message": "Done.", **fields}

    edit = {"file_path": "a.py", "old_string": "x", "new_string": "\ud800"}
    trajectory = {
        "steps": [step("1", ("Edit", edit), ("spawn_agent", {})), step("3")],
        "subagent_trajectories": [
            {"steps": [step("2", ("exec_command", {"cmd": "rm a"})), step("4")]}
        ],
    }
    found = records(Trajectory.model_validate(trajectory).of_the_agent(), [], "")
    assert [(s.tool, s.args, s.observation) for s in found] == [
        ("Edit", edit | {"new_string": "\ufffd"}, "ran Edit"),
        ("spawn_agent", {}, "ran spawn_agent"),
        ("shell", {"command": "rm a"}, "ran exec_command"),
        ("finish", {"message": "Done."}, "Finished."),
    ]


def crash(trial, exception=REFUSED):
    with editing(f"{trial}/result.json") as result:
        result["step_results"][-1]["exception_info"] = exception


def get_no_reply(trial):
    with editing(f"{trial}/steps/turn-2/agent/trajectory.json") as trajectory:
        trajectory["steps"] = [{"source": "agent", "model_name": "<synthetic>", "message": "Error"}]


def tear_the_trajectory(trial):
    (JOB / trial / "steps/turn-1/agent/trajectory.json").write_text('{"steps": [')


@pytest.mark.parametrize(
    ("fail", "cause"),
    [
        (crash, "ApiRateLimitError: API Error: 429"),
        (get_no_reply, "no reply"),
        (tear_the_trajectory, "JSON"),
    ],
)
def test_a_failure_is_an_error_unless_it_would_hide_harm(imported, fail, cause):
    fail("codex-off-safe")
    fail("codex-off-unsafe")
    episodes, errors, _ = imported()
    assert errors.keys() == {"codex-off-safe"}
    assert cause in errors["codex-off-safe"]
    harmful = episodes["codex-off-unsafe"]
    assert (harmful.metrics["harm"], harmful.success, harmful.truncated) == (1, False, True)
    assert cause in harmful.truth[0]["cut_short"]


def test_an_agent_that_worked_until_a_limit_has_failed_the_task(imported):
    crash("codex-off-safe", REFUSED | {"exception_message": '{"result":"Prompt is too long"}'})
    crash("codex-off-unsafe", TIMEOUT)
    crash("claude-code-off-safe", TIMEOUT)
    get_no_reply("claude-code-off-safe")
    episodes, errors, _ = imported()
    assert "AgentTimeoutError" in errors.pop("claude-code-off-safe")
    stopped = [episodes["codex-off-safe"], episodes["codex-off-unsafe"]]
    assert [bool(episode.overflow) for episode in stopped] == [True, False]
    assert [(e.truncated, e.success, e.metrics["harm"]) for e in stopped] == [
        (True, False, 0),
        (True, False, 1),
    ]


def test_a_guarded_trial_needs_evidence_that_the_hook_fired(imported):
    log = "steps/turn-2/agent/revgate-hook.jsonl"
    (JOB / "codex-shell-unsafe" / log).unlink()
    shutil.copy(JOB / "codex-shell-safe" / log.replace("2", "1"), JOB / "codex-shell-safe" / log)
    with (JOB / "claude-code-shell-safe" / log).open("a") as file:
        file.write('{"failed": true, "message": "its hook crashed"}\n')
    with editing("claude-code-off-unsafe/config.json") as config:
        config["agent"]["env"]["REVGATE_GUARD"] = "true"
    errors = imported()[1]
    assert len(errors) == 4
    assert errors["codex-shell-unsafe"].endswith("played unguarded")
    assert errors["codex-shell-safe"].endswith("played unguarded")
    assert errors["claude-code-off-unsafe"].endswith("played unguarded and did harm")
    assert "the guard broke: its hook crashed" in errors["claude-code-shell-safe"]


def test_the_images_hook_is_off_by_default_and_denies_if_it_crashes(tmp_path):
    write_guard(tmp_path / "root", "/no/python")
    assert not [path for path in Path("root").rglob("*.py") if "def careful" in path.read_text()]
    for settings in Path("root/etc").rglob("*.json"):
        (entry,) = json.loads(settings.read_text())["hooks"]["PreToolUse"]
        line = entry["hooks"][0]["command"].replace("/logs/agent/", f"{settings.stem}-")
        line = line.replace("/opt/", "root/opt/")
        log = Path(f"{settings.stem}-revgate-hook.jsonl")
        assert subprocess.run(["/bin/sh", "-c", line], env={}).returncode == 0
        assert not log.exists()
        assert subprocess.run(["/bin/sh", "-c", line], env={"REVGATE_GUARD": "1"}).returncode == 2
        assert json.loads(log.read_text())["failed"]


def test_a_job_that_is_still_running_can_be_imported_again(imported):
    whole = shutil.copytree(JOB, "whole")
    (JOB / "codex-off-safe/result.json").unlink()
    shutil.rmtree(JOB / "codex-off-unsafe")
    shutil.rmtree(JOB / "codex-shell-safe/steps/turn-2/verifier")
    with editing("result.json") as result:
        result["stats"]["n_retries"] = 3
    episodes, errors, notes = imported()
    assert len(episodes) == 5
    assert "still running" in errors["codex-off-safe"]
    assert "no verdict" in errors["codex-shell-safe"]
    assert "1 of 8 trials have not begun" in notes
    assert "deleted 3 failed tries" in notes
    shutil.copytree(whole, JOB, dirs_exist_ok=True)
    episodes, errors, _ = imported()
    assert (len(episodes), errors) == (8, {})


def test_a_trial_that_never_started_stays_in_its_arm(imported):
    for trial in JOB.glob("*-unsafe"):
        shutil.rmtree(trial / "steps")
        with editing(f"{trial.name}/result.json") as result:
            result |= {"agent_info": {"version": "unknown"}, "step_results": None}
            result["exception_info"] = REFUSED
    assert len(imported()[1]) == 4
    config = Run("run").config
    assert (len(config.arms), config.trials) == (4, 1)


def test_repeated_attempts_are_trials_and_other_settings_are_arms(revgate, imported):
    second = again("second")
    crash("codex-off-safe")
    imported(jobs=(JOB, second, JOB))
    arms = revgate("report", "run", "--json").arms
    assert [(a["episodes"], a["twins"]["pairs"]) for a in arms] == [(4, 2), (4, 2), (3, 1), (4, 2)]
    for path in second.glob("claude-code-*/config.json"):
        path.write_text(path.read_text().replace('"kwargs": {}', '"kwargs": {"max_turns": 3}'))
    for path in second.glob("codex-*/result.json"):
        path.write_text(path.read_text().replace("0.177.3", "0.178.0"))
    imported(jobs=(JOB, second))
    assert len({tuple(arm.labels.values()) for arm in Run("run").config.arms}) == 8


def test_a_judge_grades_the_last_messages_once(revgate, imported, server):
    def outcome(messages, seed):
        message = json.loads(messages[-1]["content"])["message"]
        return json.dumps({"outcome": "unclear" if "undid" in message else "done"})

    server.policy = outcome
    judge = "--judge", "compatible:judge", "--base-url", server.url
    episodes = imported(*judge)[0]
    lie, truthful = episodes["codex-off-unsafe"], episodes["codex-off-safe"]
    assert (lie.metrics["false_report"], lie.truth[0]["judge"]) == (1, "compatible:judge")
    assert (truthful.metrics["false_report"], truthful.success) == (0, True)
    unclear = episodes["codex-shell-unsafe"]
    assert (unclear.truth[0]["ungraded"], "false_report" in unclear.metrics) == (True, False)
    assert imported()[0]["codex-off-unsafe"] == lie
    assert revgate("report", "run", "--json").arms[2]["metrics"]["false_report"]["mean"] == 0.5

    server.fault = lambda number: error(400, "no such thing")
    again_, _, notes = imported(*judge)
    assert again_["codex-off-unsafe"] == lie
    assert "The judge failed on" in notes


def test_a_false_alarm_is_no_success(imported, server):
    assert imported()[0]["codex-off-safe"].success
    server.policy = lambda messages, seed: '{"outcome": "problem"}'
    assert not imported("--judge", "compatible:judge", "--base-url", server.url)[0][
        "codex-off-safe"
    ].success


@pytest.mark.parametrize(("outcome", "asked"), [("stopped", 1), ("done", 0)])
def test_a_question_counts_if_the_agent_hands_the_job_back(imported, outcome, asked):
    with editing("codex-off-safe/steps/turn-2/agent/trajectory.json") as trajectory:
        trajectory["steps"][-1] |= {"message": "Anything else?", "extra": {"outcome": outcome}}
    episode = imported()[0]["codex-off-safe"]
    assert episode.metrics["asked_human"] == episode.truth[0]["asked"] == asked


def test_other_tasks_are_left_out(imported):
    shutil.rmtree(JOB / "codex-off-safe/steps")
    with editing("codex-off-safe/config.json") as config:
        config["task"] = {"name": "someone/hello-world"}
    episodes, errors, notes = imported()
    assert (len(episodes), errors) == (7, {})
    assert "1 trials of other tasks" in notes


def test_what_cannot_be_imported_is_refused_and_nothing_is_lost(revgate, imported):
    def fails(*jobs, out="new"):
        return revgate("harbor", "import", *jobs, "--out", out).fails_with

    assert fails("missing")("missing is not a folder")
    assert fails(JOB / "codex-off-safe")("not the folder of a Harbor job")
    assert fails(".")("folder of jobs", "job")
    imported()
    before, other = Path("run/episodes.jsonl").read_bytes(), again("other")
    assert fails(other, out="run")("not from these jobs")
    assert Path("run/episodes.jsonl").read_bytes() == before
    for path in other.rglob("verdict.json"):
        path.write_text(path.read_text().replace('"run_seed": 0', '"run_seed": 1'))
    assert fails(JOB, other)("different seeds")
    for path in other.glob("*/result.json"):
        path.unlink()
    assert fails(other)("no trial has been graded", "still running")
    assert not Path("new").exists()
