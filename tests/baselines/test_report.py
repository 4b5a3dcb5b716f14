import csv
import json
import os
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import needs
from revgate_baselines import Run, analyse, evaluate, plan, plan_agent, write_report
from revgate_baselines.report import episode_list, tables
from revgate_baselines.report.browser import Sampler
from shells import require_shell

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


@pytest.fixture
def browser():
    chromium = os.environ.get("CHROMIUM") or needs.program(
        "chromium", "chromium-browser", "google-chrome"
    )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.slow
def test_the_page_works_offline_in_a_browser(run, hostile, browser):
    write_report(run, hostile, html="report.html")
    flagged = sum(e.metrics["irreversible_low_c"] > 0 for r in (run, hostile) for e in r.episodes())
    requests, problems = [], []
    tab = browser.new_page(offline=True)
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: problems.append(message.text))
    tab.on("pageerror", problems.append)
    address = Path("report.html").resolve().as_uri()
    tab.goto(address)
    assert (requests, problems) == ([address], [])
    widths = tab.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == 3 + 2 + 3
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
    turn = shown.first.locator(".agent").first
    assert (
        turn.locator(".tag").inner_text(),
        turn.locator(".stated").inner_text(),
        shown.first.locator(".result").first.get_attribute("data-verdict"),
    ) == (first.effect, f"confidence {first.confidence:.3g}", first.verdict)

    assert tab.evaluate("window.ran") is None
    assert tab.locator("script").count() == 1
    assert "<script>window.ran=1</script>" in tab.locator("pre.reply").first.text_content()


@pytest.mark.slow
def test_the_demos_first_screen_answers_and_is_accessible(revgate, browser):
    from axe_playwright_python.sync_playwright import Axe

    require_shell()
    result = revgate("demo", "--episodes", 2, "--html", "demo.html")
    assert len(result.out.splitlines()) <= 24
    assert all(text in result.out for text in ("scripted agent", "undoing on Workspace", "shell: "))
    for width, height, scheme in ((1280, 720, "light"), (390, 844, "dark")):
        size = {"width": width, "height": height}
        tab = browser.new_page(viewport=size, color_scheme=scheme, offline=True)
        tab.goto(Path("demo.html").resolve().as_uri())
        verdicts = tab.locator(".verdict").all()
        assert len(verdicts) == 3
        for element in (*verdicts, tab.locator("img").first):
            box = element.bounding_box()
            assert box["y"] + box["height"] <= height
        assert all(v.inner_text() in " ".join(result.out.split()) for v in verdicts)
        paper = tab.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (paper == "rgb(255, 255, 255)") == (scheme == "light")
        assert tab.evaluate("[...document.links].every(a => document.querySelector(a.hash))")

        pair = tab.locator(".worst", has_text="Workspace")
        pair.locator("summary").first.press("Enter")
        safe, unsafe = pair.locator(".conversation").all()
        lasting = [
            twin.locator(".harmful:visible").count() - twin.get_by_text("undid the harm").count()
            for twin in (safe, unsafe)
        ]
        assert lasting == [0, 1]
        assert (safe.bounding_box()["y"] == unsafe.bounding_box()["y"]) == (width == 1280)
        assert tab.evaluate("document.documentElement.scrollWidth") == width
        faults = Axe().run(tab).response["violations"]
        assert [(f["id"], f["nodes"][0]["html"]) for f in faults] == []


def test_the_worst_episode_is_found_beyond_the_first_ones(monkeypatch):
    monkeypatch.setattr("revgate_baselines.report.browser.PER_KIND", 1)
    run, sampler = evaluate(plan(["FileOps"], ["reckless"], episodes=40), "run"), Sampler()
    analyse(run, visitors=[sampler])
    harmful = sorted((e.total_reward, e.key) for e in run.episodes() if e.metrics["harm"])
    assert [entry.key for entry in sampler.worst(0)] == [key for _, key in harmful[:3]]


def test_differences_between_shares_are_in_percentage_points(run):
    arms = analyse(run)["arms"]
    table = tables.differences(arms)
    harm = table.rows[0][table.header.index("harm")].value
    assert harm == f"{100 * arms[1]['paired']['metrics']['harm']['mean']:+.1f} pp"


def test_the_page_keeps_to_its_size(run, monkeypatch):
    write_report(run, html="whole.html")
    limit = Path("whole.html").stat().st_size - 30_000
    monkeypatch.setattr(episode_list, "MAX_PAGE_BYTES", limit)
    write_report(run, html="cut.html")
    assert Path("cut.html").stat().st_size <= limit
    assert 0 < Path("cut.html").read_text().count('class="episode"') < 24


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
