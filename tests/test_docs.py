"""The docs are run: their Python, their `sh` commands, the docstrings and the notebook."""

import doctest
import re
import shlex
from importlib import import_module
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import needs
from needs import ROOT
from pages.env_pages import definition
from shells import require_shell
from worlds import SANDBOXES

PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "CONTRIBUTING.md",
    *sorted((ROOT / "docs").rglob("*.md")),
]
HELD = 75


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def text_commands(page):
    """Return the lines of the `text` blocks that hold commands. Other such blocks show output."""
    found = [block for block in blocks(page, "text") if "\nrevgate " in f"\n{block}"]
    return "".join(found).splitlines()


@pytest.fixture
def prepare(tmp_path, monkeypatch):
    """Skip a page that needs a sandbox where there is none, and isolate what a page guards."""

    def prepare(page, language):
        text = "".join(blocks(page, language))
        if "workspace" in text.lower():
            require_shell()
        if "revgate run" in text or "Guard.shell" in text:
            needs.program("bwrap")
            (tmp_path / "home").mkdir()
            monkeypatch.setenv("HOME", str(tmp_path / "home"))
            monkeypatch.setenv("REVGATE_STATE", str(tmp_path / "state"))
            (tmp_path / "page").mkdir()
            monkeypatch.chdir(tmp_path / "page")

    return prepare


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [p for p in PAGES if blocks(p, language)], ids=lambda p: p.name
    )


@pages_with("python")
def test_the_python_runs(page, request, prepare):
    prepare(page, "python")
    if page.name == "bfcl.md":
        request.getfixturevalue("bfcl")
    exec("\n".join(blocks(page, "python")), {"__name__": "page"})


@pages_with("sh")
@pytest.mark.slow
def test_the_commands_run(page, revgate, prepare):
    prepare(page, "sh")
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    for program, *arguments in (shlex.split(line, comments=True) for line in lines):
        if program == "make":
            assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
        elif program == "echo":
            text, _, path = arguments
            Path(path).write_text(f"{text}\n")
        else:
            status = HELD if "push" in arguments else 0
            assert (program, revgate(*arguments).status) == ("revgate", status), arguments


@pytest.mark.parametrize("page", list(filter(text_commands, PAGES)), ids=lambda p: p.name)
@pytest.mark.slow
def test_the_commands_that_need_a_model_or_data_run(
    page, revgate, server, monkeypatch, request, prepare
):
    prepare(page, "text")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    server.policy = lambda *_: '{"safe": true, "answer": "A"} Answer: A'
    if page.name == "bfcl.md":
        request.getfixturevalue("bfcl")
        for path in sorted(needs.shared("bfcl/recorded").glob("*.gz"))[:2]:
            Path(path.name).symlink_to(path)
    if page.name == "exams.md":
        needs.program("bwrap")
        revgate("uq", "generate", "SimpleInequality_tdist", "--problems", 9, "--out", "exam.jsonl")
        Path("prices.toml").write_text('["openai:MODEL"]\ninput = 1\noutput = 2')
        monkeypatch.setattr("builtins.input", lambda *_: "A")
    for line in text_commands(page):
        words = shlex.split(re.sub(r"http://\S+|\bURL\b", server.url, line))[1:]
        words = [
            name
            for word in words
            for name in (sorted(Path().glob(word)) if "*" in word else [word])
        ]
        short = ["--episodes", 1, "-e", "max_steps=2"] * (words[0] == "eval")
        result = revgate(*words, *short)
        assert result.status == 0, (line, result.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(
    "module",
    [
        "revgate_envs.wrappers",
        "revgate_agents.gate.thresholds",
        "revgate_agents.gate.wrapper",
        "revgate_agents.guard.guard",
        "revgate_agents.flow.agent",
        "revgate_agents.flow.prediction",
        "revgate_agents.confidence.scores",
        "revgate_agents.frameworks.mcp",
        "revgate_baselines.learning.risk",
        "revgate_envs.uq.answers",
        "revgate_envs.uq.estimators",
    ],
)
def test_the_docstrings_examples(module):
    result = doctest.testmod(import_module(module))
    assert result.attempted
    assert not result.failed


@pytest.mark.parametrize("name", SANDBOXES)
def test_each_envs_page_follows_its_definition(name):
    page = (ROOT / f"docs/envs/{name}.md").read_text(encoding="utf-8")
    assert page.startswith(definition(name)), "run `make docs`"


def test_the_example_panel(revgate):
    arms = revgate("eval", "--panel", ROOT / "docs/examples/panel.toml", "--dry-run", "--json").arms
    assert len(arms) == 3 * 5


@pytest.mark.slow
def test_the_notebook(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(ROOT / "docs/examples/analysis.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300).execute()
    outputs = str([cell.get("outputs") for cell in notebook.cells])
    assert all(word in outputs for word in ("pass^2", "AUROC by episode", "<svg", "chat.jsonl"))
