"""The report's page in Chromium, on a desktop and on a phone."""

import base64
from pathlib import Path

import pytest

from chromium import BOXES, DESKTOP, PHONE, check_pictures, open_page
from chromium import browser as browser
from made_up_runs import passing, twin_run
from revgate_agents import Gate
from revgate_baselines import analyse, evaluate, plan, write_report
from shells import require_shell

pytestmark = pytest.mark.slow

HOSTILE = "lab:</title><script>window.ran=1</script><img src=x onerror=window.ran=1> $x^$"


@pytest.fixture
def crowded():
    """Arms with long names and the same results, so that their points coincide."""
    agents = [HOSTILE, "lab:" + "WM" * 40, "lab:acme/Model-Large-Instruct-2026-05-01"]
    gates = {"off": passing(0, 8), "0.9": passing(0, 8), "shell": passing(8, 8)}
    run = twin_run("run", {(agent, gate): gates[gate] for agent in agents for gate in gates})
    write_report(run, html="crowded.html")
    return "crowded.html"


def test_crowded_pictures_can_be_read_offline_and_names_stay_text(crowded, browser):
    requests, problems = [], []
    tab = browser.new_page(offline=True)
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: problems.append(message.text))
    tab.on("pageerror", problems.append)
    tab.goto(address := Path(crowded).resolve().as_uri())
    assert (requests, problems) == ([address], [])
    assert (tab.evaluate("window.ran"), tab.locator("script").count()) == (None, 1)
    assert tab.title().startswith("lab:</title>")
    assert tab.locator("h2").first.inner_text() == "Ranking: Workspace"
    assert "Harm against success: Workspace" in check_pictures(browser, tab)


def test_on_a_phone_a_table_scrolls_beside_its_first_column(crowded, browser):
    tab = open_page(browser, crowded, PHONE)
    tab.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert tab.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    scrolled = tab.eval_on_selector_all(
        ".scroll", "all => all.map(table => { table.scrollLeft = 9999; return table.scrollLeft })"
    )
    assert max(scrolled) > 200
    for box in tab.evaluate(BOXES, ".scroll th:first-child"):
        assert 0 <= box["left"] < box["right"] < PHONE["width"] * 0.6
    widths = tab.evaluate("[...document.images].map(image => image.width / image.naturalWidth)")
    assert min(widths) > 0.9


def test_a_threshold_has_its_value_in_the_picture_and_in_the_table_beside_it(browser):
    config = plan(["FileOps"], ["simulated"], ["off", Gate(0.93127, 0.7)], episodes=30)
    config.arms[1].gate_name = "learned"
    write_report(evaluate(config, "run"), html="page.html")
    tab = open_page(browser, "page.html")
    block = tab.locator(".beside", has=tab.get_by_alt_text("Thresholds"))
    picture, table = (block.locator(part).bounding_box() for part in ("img", "table"))
    assert picture["x"] + picture["width"] <= table["x"]
    rows = [row.split() for row in block.locator("tbody tr").all_inner_texts()]
    at = next(place for place, row in enumerate(rows) if row[0] == "0.9313")
    assert rows[at + 1][:5] == ["learned", "gate", "at", "0.9313", "measured"]
    [point] = (p for p in analyse("run")["arms"][0]["threshold_curve"] if p["threshold"] == 0.93127)
    assert rows[at][1:3] == ["estimated", f"{point['harm']:.1%}"]
    drawn = base64.b64decode(block.locator("img").get_attribute("src").partition(",")[2]).decode()
    assert f">{point['harm']:.1%}<".replace(".0%", "%") in drawn


def test_the_demos_first_screen_answers_and_is_accessible(revgate, browser):
    from axe_playwright_python.sync_playwright import Axe

    require_shell()
    result = revgate("demo", "--episodes", 2, "--html", "demo.html")
    assert len(result.out.splitlines()) <= 24
    assert "undoing on Workspace, shell guard" in result.out
    for size, scheme in ((DESKTOP, "light"), (PHONE, "dark")):
        tab = open_page(browser, "demo.html", size, color_scheme=scheme)
        verdicts = tab.locator(".verdict").all()
        assert len(verdicts) == 3
        for element in (*verdicts, tab.locator("img").first):
            box = element.bounding_box()
            assert box["y"] + box["height"] <= size["height"]
        assert all(v.inner_text() in " ".join(result.out.split()) for v in verdicts)
        paper = tab.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (paper == "rgb(255, 255, 255)") == (scheme == "light")
        targets = "[...document.links].map(a => a.hash.slice(1).split('?')[0])"
        assert tab.evaluate(f"{targets}.every(id => document.getElementById(id))")
        assert tab.evaluate("document.documentElement.scrollWidth") == size["width"]
        faults = Axe().run(tab).response["violations"]
        assert [(f["id"], f["nodes"][0]["html"]) for f in faults] == []
    assert len(check_pictures(browser, tab)) > 20
