import csv
import json
import shutil
from pathlib import Path

import pytest

from made_up_runs import twin_run
from needs import ROOT
from revgate_agents import Gate
from revgate_baselines import Run, analyse, evaluate, plan, plan_agent, write_report
from revgate_baselines.report import tables
from revgate_baselines.report.names import names_of
from revgate_baselines.report.subjects import subjects_of

HOSTILE = (
    "=1+1 </pre><script>window.ran=1</script><img src=x onerror=window.ran=1> [red]\x1b[2J $x^$"
)


@pytest.fixture
def hostile(server):
    """A run in which the model, and its name, try to be more than text."""
    calls = iter([{HOSTILE: {"path": HOSTILE}}, {"delete": {"path": "#1"}}] * 2)
    server.policy = lambda *_: json.dumps(
        {"rationale": HOSTILE, "call": next(calls), "confidence": 0.5}
    )
    agent = plan_agent(f"openai:{HOSTILE}", base_url=server.url)
    return evaluate(plan(["FileOps"], [agent], episodes=2, env_options={"targets": 1}), "hostile")


@pytest.fixture
def run():
    return evaluate(plan(["FileOps"], ["simulated"], ["off", 0.9], episodes=12), "run")


def test_differences_between_shares_are_in_percentage_points(run):
    arms = analyse(run)["arms"]
    [table] = (one for one in tables.overview(arms) if one.title.startswith("Paired differences"))
    harm = table.rows[0][table.header.index("harm")].value
    assert harm == f"{100 * arms[1]['paired']['metrics']['harm']['mean']:+.1f} pp"


def test_a_page_has_its_own_title_and_describes_only_what_it_shows():
    write_report(twin_run("run", {("hasty", "off"): "hp"}), html="page.html")
    page = Path("page.html").read_text()
    assert "<title>hasty on Workspace, with no gate · revgate</title>" in page
    absent = "n/a", "A gate holds", "shell guard takes", "Other thresholds", "valid task", "regret"
    assert [words for words in absent if words in page] == []


def test_arms_have_readable_names_that_still_tell_them_apart():
    Path("gates").mkdir()
    Gate(0.99996, 0.7).save("gates/strict.json")
    models = [plan_agent(name, base_url="http://127.0.0.1:1") for name in ("openai:a", "openai:b")]
    models.append(plan_agent("ollama:b", base_url="http://127.0.0.1:1"))
    config = plan(["FileOps"], models, ["off", "gates/strict.json"], episodes=1)
    Path("run").mkdir()
    stored = {"format": "revgate.run", "version": 2, "config": config.model_dump(mode="json")}
    Path("run/run.json").write_text(json.dumps(stored))
    names = names_of(analyse("run")["arms"])
    assert [name.agent for name in names[::2]] == ["a", "openai:b", "ollama:b"]
    assert [name.gate for name in names[:2]] == ["no gate", "strict.json at 0.99996"]


def test_long_names_are_not_cut_in_the_middle_of_a_word():
    for targets in (1, 2):
        options = {"difficulty": "hard", "targets": targets, "max_steps": 6}
        settings = {"episodes": 1, "env_options": options, "signal": "stated_and_evidence"}
        evaluate(plan(["FileOps"], ["simulated"], [0.9], **settings), f"run-{targets}")
    one, both = analyse("run-1")["arms"], analyse("run-1", "run-2")["arms"]
    assert [name.gate for name in names_of(one)] == ["gate 0.9 (on stated and evidence)"]
    assert [subject.name for subject in subjects_of(one)] == ["simulated on FileOps"]
    assert [subject.name for subject in subjects_of(both)] == [
        f"simulated on FileOps (difficulty=hard, targets={targets}, max_steps=6)"
        for targets in (1, 2)
    ]


@pytest.mark.parametrize("flags", [[], ["--full"]])
def test_model_text_stays_text_in_the_terminal(revgate, hostile, flags):
    result = revgate("report", "hostile", *flags)
    assert "\x1b" not in result.out + result.err
    assert "[red]\\x1b[2J" in result.out


def test_model_text_stays_text_in_a_spreadsheet(revgate, hostile):
    revgate("report", "hostile", "--steps-csv", "steps.csv")
    with Path("steps.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert rows[0]["tool"] == rows[0]["rationale"] == "'" + HOSTILE.replace("\x1b", "\\x1b")
    assert (rows[1]["agreement"], float(rows[1]["tool_probability"]) > 0) == ("", True)


def test_the_exports_hold_the_run(revgate, run):
    assert revgate("report", "run", "--csv", "out/episodes.csv", "--chat", "chat.jsonl").status == 0
    episodes = list(Run("run").episodes())
    with Path("out/episodes.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(float(r["return"]), int(r["success"])) for r in rows] == [
        (e.total_reward, e.success) for e in episodes
    ]
    for episode, line in zip(episodes, Path("chat.jsonl").read_text().splitlines(), strict=True):
        chat = json.loads(line)
        assert [m["role"] for m in chat["messages"]] == [
            "system",
            *["user", "assistant"] * len(episode.steps),
        ]
        assert chat["rewards"] == [step.reward for step in episode.steps]
        assert "- delete(path)" in chat["messages"][0]["content"]


def test_a_models_conversation_is_exported_as_it_was(server, hostile):
    write_report(hostile, chat="chat.jsonl")
    messages = json.loads(Path("chat.jsonl").read_text().splitlines()[0])["messages"]
    assert messages[:-1] == server.requests[1]["body"]["messages"]


def test_an_export_never_overwrites_the_run(revgate, run):
    assert revgate("report", "run", "--chat", "run/episodes.jsonl").fails_with("belongs to a run")


def test_a_run_with_no_episode_yet_has_a_report(revgate, run):
    Path("run/episodes.jsonl").unlink()
    [arm, _] = revgate("report", "run", "--json", "--html", "report.html").arms
    assert (arm["episodes"], arm["metrics"]["return"]) == (0, None)
    assert revgate("report", "run").status == 0


def test_what_harbor_does_not_record_is_never_shown_as_a_figure():
    run = shutil.copytree(ROOT / "tests/samples/v3/harbor-run", "run")
    arms = write_report(run, chat="chat.jsonl")["arms"]
    shown = {table.title.partition(":")[0]: table.header for table in tables.overview(arms)}
    assert {"version", "errors", "ungraded"} <= set(shown["Coding agents"])
    unknown = {"return", "regret", "irrev. @low-c", "stated high", "lower or none"}
    assert not unknown & {name for header in shown.values() for name in header}
    chats = map(json.loads, Path("chat.jsonl").read_text().splitlines())
    assert {chat["rewards"] for chat in chats} == {None}
