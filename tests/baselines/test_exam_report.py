"""An exam's report: its sentences, its wrong answers, its export, and its page in Chromium."""

import csv
import re
import shutil
from pathlib import Path

import pytest

from chromium import DESKTOP, PHONE, check_pictures, open_page
from chromium import browser as browser
from revgate_baselines import Run
from revgate_baselines.uq.scores import score
from revgate_baselines.uq.summary import verdicts
from revgate_envs.uq import generate_exam

NAME = "SimpleInequality_tdist"
HOSTILE = "</pre><script>window.ran=1</script><img src=x onerror=window.ran=1> \x1b[2J $x^$"
LONG_NAME = "openai:" + "an-organisation/with-a-very-long-model-name-" * 3


@pytest.fixture
def sit(revgate, server):
    """Have a model that always gives one reply sit an exam of nine problems."""
    revgate("uq", "generate", NAME, "--problems", 9, "--out", "exam.jsonl")

    def sit(out, reply, agent="openai:m"):
        server.policy = lambda *_: reply
        return revgate(
            "uq", "run", "exam.jsonl", "--agent", agent, "--base-url", server.url, "--out", out
        )

    return sit


def test_the_score_is_a_sentence_that_claims_no_more_than_its_interval(sit):
    assert " ".join(sit("run", "Answer: A").out.split()).startswith(
        f"openai:m got 3 of 9 answers right (33%) on {NAME}. The 95% interval is 12% to 65%, so "
        "that is not clearly different from chance, which is 33%. It guessed an answer in 3 of 3 "
        "cases where the data cannot say."
    )
    sit("silent", "Who knows?")
    first, second = verdicts(score([Run("run"), Run("silent")])["arms"])
    assert (first.score[-6:], second.score[-6:]) == ("run 1.", "run 2.")
    assert "so that is below chance" in second.detail
    assert second.detail.endswith("9 replies gave no answer, which counts as wrong.")


def test_every_table_and_figure_is_exported(revgate, sit):
    sit("run", "Answer: C")
    revgate("uq", "report", "run", "--html", "page.html", "--paper", "paper")
    page, paper = Path("page.html").read_text(), Path("paper")
    counts = [len(list(paper.glob(f"*.{kind}"))) for kind in ("csv", "tex", "svg", "pdf")]
    tables, figures = page.count("<table>"), page.count("<img ")
    assert counts == [tables, tables + 1, figures, figures] == [4, 5, 1, 1]
    with (paper / "table-accuracy.csv").open(encoding="utf-8-sig") as file:
        [row] = csv.DictReader(file)
    assert [float(row[name]) for name in ("all", "key A", "key C")] == [1 / 3, 0, 1]
    with (paper / "table-kinds-of-mistake.csv").open(encoding="utf-8-sig") as file:
        [row] = csv.DictReader(file)
    assert list(row.values()) == ["openai:m", "3", "0", "6", "0", "0"]


def test_the_page_is_never_written_over_a_run(revgate, sit):
    sit("run", "Answer: C")
    assert revgate("uq", "report", "run", "--html", "run/run.json").fails_with("belongs to a run")
    assert len(list(Run("run").episodes())) == 9


def test_a_full_page_says_how_many_wrong_answers_it_leaves_out(revgate, sit, monkeypatch):
    sit("run", "Answer: C")
    revgate("uq", "report", "run", "--html", "whole.html")
    limit = Path("whole.html").stat().st_size - 1500
    monkeypatch.setattr("revgate_baselines.uq.report.MAX_PAGE_BYTES", limit)
    revgate("uq", "report", "run", "--html", "cut.html")
    page = Path("cut.html").read_text()
    shown = page.count('class="mistake"')
    assert f"room for the first {shown} of 6 wrong answers" in page


def test_a_run_of_the_first_release_gets_a_report(revgate):
    shutil.copytree(Path(__file__).parents[1] / "samples/v1/exam-run", "old")
    [arm] = revgate("uq", "report", "old", "--html", "page.html", "--json").arms
    assert Path("page.html").read_text().count('class="mistake"') == arm["episodes"] - arm["right"]


@pytest.mark.slow
def test_the_page_shows_each_wrong_answer_and_fits_a_phone(revgate, sit, browser):
    from axe_playwright_python.sync_playwright import Axe

    sit("one", f"{HOSTILE}\nAnswer: A", f"openai:{HOSTILE}")
    sit("two", "Answer: C", LONG_NAME)
    revgate("uq", "report", "one", "two", "--html", "page.html")
    wrong = [problem for problem in generate_exam(NAME, 9) if problem.answer != "A"]
    for size in (DESKTOP, PHONE):
        tab = open_page(browser, "page.html", size)
        assert re.fullmatch(f"Exam: openai:.* and openai:.* on {NAME} · revgate", tab.title())
        tab.get_by_role("link", name="Read the wrong answers").first.click()
        mistakes = tab.locator(".mistake").all()
        assert len(mistakes) == 12
        assert 0 < mistakes[0].bounding_box()["y"] < size["height"]
        for problem, mistake in zip(wrong, mistakes, strict=False):
            if mistake is not mistakes[0]:
                mistake.locator("summary").click()
            question, key, given = (mistake.locator(f".{c}") for c in ("question", "key", "given"))
            assert question.locator("pre").inner_text() == problem.question
            assert key.inner_text().startswith(f"The key is {problem.answer}: ")
            assert given.inner_text().startswith("The reply said A: above zero\n</pre><script>")
        assert (question.bounding_box()["y"] == key.bounding_box()["y"]) == (size is DESKTOP)
        assert tab.evaluate("[window.ran, document.documentElement.scrollWidth]") == [
            None,
            size["width"],
        ]
        tab.go_back()
        assert tab.evaluate("scrollY") == 0
    faults = Axe().run(tab).response["violations"]
    assert [(fault["id"], fault["nodes"][0]["html"]) for fault in faults] == []

    assert len(check_pictures(browser, tab)) == 3
