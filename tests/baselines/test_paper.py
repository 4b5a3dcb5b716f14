"""The export of a report's tables and figures."""

import csv
import subprocess
from pathlib import Path

import pytest

import needs
from made_up_runs import passing, twin_run
from revgate_baselines import analyse
from revgate_baselines.report import latex
from revgate_baselines.report.cells import UNDEFINED, Cell, Table, cell
from revgate_baselines.report.paper import write_paper

HOSTILE = '=1+1 [a] *b* \\input{secret} $x^2$ 100% a_b & #1 ~ <c> |d| `e` "f" --g é 界'
TABLE = Table("Scores", "", ["arm", "score"], [[Cell("a"), Cell("1")]])


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture
def models():
    scores = {("lab:a", "off"): 1, ("lab:a", "shell"): 3, ("lab:b", "off"): 4}
    return twin_run("run", {arm: passing(count, of=4) for arm, count in scores.items()})


def test_every_table_and_figure_of_the_page_is_exported_with_its_numbers(revgate, models):
    assert revgate("report", models, "--paper", "paper", "--html", "page.html").status == 0
    page, paper = Path("page.html").read_text(), Path("paper")
    for pattern, tag in {"table-*.csv": "<table", "table-*.tex": "<table", "*.svg": "<img"}.items():
        assert len(list(paper.glob(pattern))) == page.count(tag)
    for figure in paper.glob("*.svg"):
        pdf = figure.with_suffix(".pdf").read_bytes()
        assert pdf.startswith(b"%PDF")
        assert b"/Type3" not in pdf

    rows = rows_of("paper/table-ranking.csv")
    assert [row["arm"] for row in rows] == [
        "lab:b, no gate",
        "lab:a, shell guard",
        "lab:a, no gate",
    ]
    exported = [float(rows[1][f"pair success{end}"]) for end in ("", " (low)", " (high)")]
    assert exported == list(analyse(models)["arms"][1]["metrics"]["pair_success"].values())


def test_text_stays_text_and_numbers_stay_numbers_in_csv():
    change = cell({"mean": -0.25, "low": -0.5, "high": 0.0})
    rows = [[Cell(HOSTILE), change], [Cell("@b", "c"), UNDEFINED]]
    write_paper("paper", [Table("Scores", "", ["arm", "+x"], rows)], [])
    assert [list(row.values()) for row in rows_of("paper/table-scores.csv")] == [
        [f"'{HOSTILE}", "-0.25", "-0.5", "0.0"],
        ["'@b, c", "", "", ""],
    ]
    assert '"\'+x"' in Path("paper/table-scores.csv").read_text()


def test_text_stays_text_in_latex():
    assert latex.escaped("[1] \\x{$_}%\n界 ---") == (
        r"{[}1{]} \textbackslash{}x\{\$\_\}\% \textbackslash{}u754c -{}-{}-"
    )


@pytest.mark.slow
def test_latex_compiles_the_export_and_nothing_leaves_the_page(revgate):
    needs.program("pdflatex")
    needs.program("pdftotext")
    outcomes = {(f"lab:{HOSTILE}", "off"): passing(5), ("lab:b", "shell"): passing(20)}
    assert revgate("report", twin_run("run", outcomes), "--paper", "paper").status == 0
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "report.tex"]
    done = subprocess.run(command, cwd="paper", capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout
    assert "too large" not in done.stdout
    text = subprocess.check_output(["pdftotext", "paper/report.pdf", "-"], text=True)
    assert all(words in text for words in ("\\input{secret}", "100%", "Ranking", "(continued)"))


def test_an_export_replaces_the_one_before_it_and_nothing_else():
    write_paper("paper", [TABLE, TABLE._replace(title="Old")], [])
    Path("paper/main.tex").write_text("mine")
    Path("paper/table-old.tex").write_text("edited")
    write_paper("paper", [TABLE._replace(rows=[[Cell("a"), Cell("2")]])], [])
    assert rows_of("paper/table-scores.csv") == [{"arm": "a", "score": "2"}]
    assert not Path("paper/table-old.csv").exists()
    assert [contents("paper")[name] for name in ("main.tex", "table-old.tex")] == [
        b"mine",
        b"edited",
    ]


@pytest.mark.parametrize("exported_before", [False, True])
def test_an_export_that_would_replace_a_users_file_writes_nothing(exported_before):
    Path("paper").mkdir()
    if exported_before:
        write_paper("paper", [TABLE], [])
    Path("paper/report.tex").write_text("mine")
    before = contents("paper")
    with pytest.raises(ValueError, match=r"report\.tex is your own file or has been edited"):
        write_paper("paper", [TABLE._replace(title="New")], [])
    assert contents("paper") == before


def test_tables_with_the_same_title_get_files_of_their_own():
    write_paper("paper", [TABLE._replace(title=f"Scores: {name}") for name in "界面"], [])
    assert len(list(Path("paper").glob("*.csv"))) == 2
