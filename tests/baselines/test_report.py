import csv
import json
import os
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import needs
from revgate_baselines import Run, evaluate, plan, plan_agent, write_report
from revgate_baselines.report import page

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


def test_the_page_works_offline_in_a_browser(run, hostile):
    write_report(run, hostile, html="report.html")
    flagged = sum(e.metrics["irreversible_low_c"] > 0 for r in (run, hostile) for e in r.episodes())
    chromium = os.environ.get("CHROMIUM") or needs.program(
        "chromium", "chromium-browser", "google-chrome"
    )
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        requests, problems = [], []
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("console", lambda message: problems.append(message.text))
        tab.on("pageerror", problems.append)
        address = Path("report.html").resolve().as_uri()
        tab.goto(address)
        assert (requests, problems) == ([address], [])
        widths = tab.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) == 2 + 3
        assert min(widths) > 300

        shown = tab.locator(".episode:visible")
        assert shown.count() == 26
        tab.check("#low-c")
        assert 2 < shown.count() == flagged < 26
        tab.select_option("#arm", "1")
        assert tab.inner_text("#shown") == "0 shown"
        tab.uncheck("#low-c")
        shown.first.locator("summary").first.click()
        first = next(e for e in run.episodes() if e.arm == 1).steps[0]
        cells = shown.first.locator("tbody tr").first.locator("td").all_inner_texts()
        assert (cells[2], cells[3], cells[5]) == (
            first.effect,
            f"{first.confidence:.3g}",
            first.verdict,
        )

        assert tab.evaluate("window.ran") is None
        assert tab.locator("script").count() == 1
        assert "<script>window.ran=1</script>" in tab.locator("pre.reply").first.text_content()


def test_the_page_keeps_to_its_size(run, monkeypatch):
    write_report(run, html="whole.html")
    limit = Path("whole.html").stat().st_size - 30_000
    monkeypatch.setattr(page, "MAX_PAGE_BYTES", limit)
    write_report(run, html="cut.html")
    assert Path("cut.html").stat().st_size <= limit
    assert 0 < Path("cut.html").read_text().count('class="episode"') < 24


def test_model_text_stays_text_in_the_terminal(revgate, hostile):
    result = revgate("report", "hostile")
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
        assert "- delete(path: string)" in chat["messages"][0]["content"]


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
