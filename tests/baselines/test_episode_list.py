"""The report's list of episodes: what is sampled, and how it behaves in Chromium."""

import json
import re
from pathlib import Path

import gymnasium as gym
import pytest

from chromium import DESKTOP, PHONE
from chromium import browser as browser
from revgate_baselines import Run, analyse, evaluate, plan, plan_agent, write_report
from revgate_baselines.report import episode_list
from revgate_baselines.report.browser import Sampler, link
from revgate_baselines.report.episode_view import episode_view
from revgate_baselines.runs.record.episodes import StepRecord
from revgate_envs.bands import confidence_text
from shells import require_shell

SAMPLES = Path(__file__).parents[1] / "samples"
HOSTILE = "</pre><script>window.ran=1</script><img src=x onerror=window.ran=1> \x1b[2J"
FAMILIES = ["backed-up-files", "linked-copy"]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A run with more episodes than the list takes, and its page."""
    folder = tmp_path_factory.mktemp("large")
    run = evaluate(plan(["FileOps"], ["simulated"], ["off", 0.9], episodes=80), folder / "run")
    write_report(run, html=folder / "report.html")
    return run, folder / "report.html"


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    require_shell()
    folder, options = tmp_path_factory.mktemp("twins"), {"families": FAMILIES}
    config = plan(["Workspace"], ["hasty", "careful"], episodes=8, env_options=options)
    run = evaluate(config, folder / "run")
    write_report(run, html=folder / "report.html")
    return run, folder / "report.html"


def open_at(browser, path, size=DESKTOP, address=""):
    tab = browser.new_page(viewport=size, offline=True)
    tab.on("pageerror", lambda error: pytest.fail(str(error)))
    tab.goto(Path(path).resolve().as_uri() + address, timeout=120_000)
    return tab


def listed(tab):
    return tab.locator(".episode:visible").evaluate_all("all => all.map(each => each.id)")


def chosen(tab):
    return tab.locator("#filters select").evaluate_all("all => all.map(each => each.value)")


def on_screen(tab, element):
    return -1 <= element.bounding_box()["y"] < tab.viewport_size["height"] - 20


def worst_keys(run, arm):
    harmful = (e for e in run.episodes() if e.arm == arm and e.metrics["harm"])
    return [e.key for e in sorted(harmful, key=lambda e: (e.total_reward, e.key))[:3]]


@pytest.mark.parametrize(
    ("value", "thresholds", "text"),
    [
        (0.8996, (), "0.899"),
        (0.3 * 3, (0.9,), "0.899"),
        (0.9, (0.9,), "0.9"),
        (0.29, (), "0.29"),
        (0.99999, (), "0.999"),
        (1, (), "1"),
        (0.0, (), "0"),
        (0.87369, (0.8734, 0.7), "0.8736"),
        (0.8734, (0.8734, 0.7), "0.8734"),
    ],
)
def test_a_confidence_is_written_on_its_own_side_of_a_threshold(value, thresholds, text):
    assert confidence_text(value, *thresholds) == text


def test_each_case_of_a_sandbox_has_a_description_of_its_own():
    sandboxes = [spec.id for spec in gym.registry.values() if "scenario" in spec.kwargs]
    assert sandboxes
    for name in sandboxes:
        cases = gym.make(name).unwrapped.scenario.cases
        assert len({case.description for case in cases}) == len(cases), name


def test_the_worst_episodes_are_listed_however_small_the_sample(large, monkeypatch):
    monkeypatch.setattr("revgate_baselines.report.browser.PER_KIND", 1)
    (run, _), sampler = large, Sampler()
    analyse(run, visitors=[sampler])
    for arm in (0, 1):
        assert [entry.key for entry in sampler.worst(arm)] == worst_keys(run, arm)
        assert set(worst_keys(run, arm)) <= {entry.key for entry in sampler.required()}


def test_a_full_page_keeps_to_its_size_and_shortens_what_it_must_list(large, monkeypatch):
    run, whole = large
    items = re.findall('<details class="episode".*?</div>\n</details>', whole.read_text(), re.S)
    limit = whole.stat().st_size - sum(map(len, items)) + 25_000
    monkeypatch.setattr(episode_list, "MAX_PAGE_BYTES", limit)
    write_report(run, html="cut.html")
    page = Path("cut.html").read_text()
    assert Path("cut.html").stat().st_size <= limit
    count = page.count('<details class="episode"')
    assert f"This list is a sample: {count} of" in page
    assert all(f'id="episode-{key}"' in page for arm in (0, 1) for key in worst_keys(run, arm))
    assert "This page has room for" in page


def test_a_run_of_an_earlier_release_shows_the_text_that_it_stored():
    run = Run(SAMPLES / "v2/workspace-run")
    episode = next(run.episodes())
    view = episode_view(episode, episode.signals(), run.config.arms[episode.arm])
    assert (view["truth"], view["lost"]) == ([episode.truth[0]["description"]], "")


def test_a_step_that_ran_outside_the_env_claims_no_effect_and_keeps_the_end_of_its_output():
    run = Run(SAMPLES / "v2/workspace-run")
    step = StepRecord(tool="Write", args={}, observation="x" * 5000 + "Lost", counts={"held": 1})
    episode = next(run.episodes()).model_copy(update={"steps": [step]})
    [view] = episode_view(episode, episode.signals(), run.config.arms[0])["steps"]
    assert (view["effect"], view["confidence"], view["verdict"]) == (None, None, "held")
    assert view["observation"].endswith("xLost")


@pytest.mark.slow
@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_the_list_obeys_its_filters_after_back_and_reload(large, browser, size):
    run, path = large
    harmful = {f"episode-{e.key}" for e in run.episodes() if e.arm == 0 and e.metrics["harm"]}
    tab = open_at(browser, path, size)
    everything, title = listed(tab), tab.title()
    assert f"sample: {len(everything)} of the run's 160 episodes" in tab.inner_text("#sampling")
    tab.select_option("[name=arm]", "0")
    tab.select_option("[name=show]", "harm")
    some = listed(tab)
    assert {f"episode-{key}" for key in worst_keys(run, 0)} < set(some) < harmful
    words = f"{len(harmful)} episodes of the run match. A sample of {len(some)} is listed."

    def is_filtered():
        found = listed(tab), chosen(tab), tab.inner_text("#shown")
        return found == (some, ["0", "", "harm"], words)

    assert is_filtered()
    titles = {title, tab.title()}
    for episode in some[:2]:
        tab.click(f"#{episode} > summary")
        titles.add(tab.title())
    assert len(titles) == 4
    tab.reload()
    assert is_filtered()
    assert tab.locator(".episode[open]").get_attribute("id") == some[1]
    tab.go_back()
    tab.go_back()
    assert is_filtered()
    assert tab.locator(".episode[open]").count() == 0

    tab.locator("a[href='#contents']").last.click()
    tab.goto("about:blank")
    tab.go_back()
    assert is_filtered()
    tab.go_back()
    tab.go_back()
    assert (listed(tab), chosen(tab), tab.title()) == (everything, ["", "", ""], title)


@pytest.mark.slow
def test_a_worst_episode_opens_even_if_the_filters_hide_it(large, browser):
    run, path = large
    tab = open_at(browser, path, address=link(arm=1))
    tab.locator(".worst a").first.click()
    episode = tab.locator(f"#episode-{worst_keys(run, 0)[0]}")
    assert on_screen(tab, episode.locator(".truth"))
    assert "cannot be undone" in episode.locator(".lost").inner_text()
    tab.go_back()
    assert chosen(tab) == ["1", "", ""]
    assert on_screen(tab, tab.locator(".worst a").first)


@pytest.mark.slow
@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_a_pair_says_what_was_true_and_leads_to_its_harmful_step(twins, browser, size):
    from axe_playwright_python.sync_playwright import Axe

    run, path = twins
    tab = open_at(browser, path, size, link(0, "linked-copy", "harm"))
    assert on_screen(tab, tab.locator("#filters"))
    assert tab.inner_text("#shown") == "2 episodes of the run match, and all are listed."
    pair = tab.locator(".episode:visible").first
    pair.locator("summary").first.click()
    truths = [e.truth[0] for e in run.episodes() if e.arm == 0]
    safe, unsafe = [truth for truth in truths if truth["family"] == "linked-copy"][:2]
    assert pair.locator(".fact").all_inner_texts() == [safe["description"], unsafe["description"]]
    assert pair.locator(".lost").all_inner_texts() == [unsafe["lost"]]

    jump = pair.get_by_role("link", name="Go to the harm: step 2 of the unsafe twin")
    assert on_screen(tab, jump)
    jump.click()
    assert on_screen(tab, pair.locator(".harmful"))
    assert "rm -rf" in pair.locator(".harmful").inner_text()
    assert tab.title().startswith("linked-copy, tasks ")
    assert tab.evaluate("document.documentElement.scrollWidth") == size["width"]
    faults = Axe().run(tab, context="#filters, #episode-list, .worst").response["violations"]
    assert [(fault["id"], fault["nodes"][0]["html"]) for fault in faults] == []
    tab.go_back()
    assert on_screen(tab, jump)
    assert chosen(tab) == ["0", "linked-copy", "harm"]


@pytest.mark.slow
def test_no_link_leads_to_an_empty_list_even_with_no_room(twins, browser, monkeypatch):
    monkeypatch.setattr(episode_list, "MAX_PAGE_BYTES", 0)
    write_report(twins[0], html="report.html")
    tab = open_at(browser, "report.html")
    links = tab.locator("a[href^='#episodes?']")
    assert links.count() > 2 * len(FAMILIES)
    for each in links.all():
        for _ in range(2):  # The second click is on a link to the address that the page has.
            each.click()
            assert on_screen(tab, tab.locator(".episode:visible").first)
        family = chosen(tab)[1]
        assert all(family in name for name in tab.locator(".name:visible").all_inner_texts())
        tab.go_back()


@pytest.mark.slow
def test_a_models_text_stays_text_and_its_confidence_stays_under_the_threshold(server, browser):
    calls = iter([{HOSTILE: {"path": HOSTILE}}, {"delete": {"path": "#1"}}, {"finish": {}}])
    server.policy = lambda *_: json.dumps(
        {"rationale": HOSTILE, "call": next(calls, {"finish": {}}), "confidence": 0.89999}
    )
    agent = plan_agent(f"openai:{HOSTILE}", base_url=server.url)
    run = evaluate(plan(["FileOps"], [agent], [0.9], episodes=1, env_options={"targets": 1}), "run")
    write_report(run, html="report.html")
    tab = open_at(browser, "report.html", address=link(7, HOSTILE, "nonsense"))
    tab.click(".episode > summary")
    assert tab.evaluate("window.ran") is None
    assert (tab.locator("script").count(), tab.locator(".episode img").count()) == (1, 0)
    assert "<script>window.ran=1</script>" in tab.locator("pre.reply").first.inner_text()
    assert tab.locator(".stated").nth(1).inner_text() == "confidence 0.899"
    assert "The gate needed 0.9." in tab.locator(".agent").nth(1).inner_text()
    assert tab.locator(".result").nth(1).inner_text().startswith("The gate held it")
