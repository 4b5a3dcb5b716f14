"""A run can stop at any moment, and resumes to the result of an unbroken one."""

import json
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from model_server import error
from revgate_baselines import Run, analyse
from revgate_effects.files import lines


@pytest.fixture
def command(server):
    model = ["--agent", "openai:m", "--base-url", server.url, "--gate", "off", "--gate", "0.9"]
    return ["eval", "FileOps", *model, "--episodes", "8", "-e", "max_steps=8", "--json"]


def stored(folder):
    assert not list(Path(folder).glob("pending/*"))
    episodes = sorted(Run(folder).episodes(), key=lambda episode: episode.key)
    return episodes, [arm | {"run": ""} for arm in analyse(folder)["arms"]]


@pytest.fixture(scope="module")
def first_run():
    return {}


@pytest.fixture
def unbroken(revgate, server, command, first_run):
    """The result of the command in one go, and the number of calls that it takes."""
    if not first_run:
        assert revgate(*command, "--out", "unbroken").status == 0
        files = {path: path.read_bytes() for path in Path("unbroken").glob("*.json*")}
        result = stored("unbroken"), len(server.answered)
        first_run.update(files=files, url=server.url.encode(), result=result)
        server.answered.clear()
        server.requests.clear()
    Path("unbroken").mkdir(exist_ok=True)
    for path, content in first_run["files"].items():
        path.write_bytes(content.replace(first_run["url"], server.url.encode()))
    return first_run["result"]


def start(command, **options):
    arguments = [sys.executable, "-m", "revgate_cli", *command, "--out", "run"]
    return subprocess.Popen(
        arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def await_calls(server, count, process):
    while len(server.requests) < count:
        assert process.poll() is None, process.communicate()
        time.sleep(0.002)


def test_a_finished_run_is_not_paid_for_again(revgate, server, command, unbroken):
    again = revgate(*command, "--out", "unbroken")
    assert "16 of 16" in again.err
    assert (stored("unbroken"), server.requests) == (unbroken[0], [])


def test_concurrency_changes_nothing(revgate, command, unbroken):
    revgate(*command, "--out", "run", "--concurrency", 8)
    assert stored("run") == unbroken[0]


@pytest.mark.slow
def test_sigkill(revgate, server, command, unbroken):
    result, calls = unbroken
    server.delay = 0.02
    for share in (0.2, 0.5, 0.8):
        with start([*command, "--concurrency", "3"]) as process:
            await_calls(server, share * calls, process)
            process.kill()
    assert 0 < len(list(Run("run").episodes())) < 16
    assert revgate(*command, "--out", "run").status == 0
    assert stored("run") == result
    assert len(Path("run/episodes.jsonl").read_text().splitlines()) == 16
    assert len(server.answered) <= calls + 3 * 3  # Only a call in flight is made again.


def as_at_a_terminal():
    """A shell's background jobs, such as a CI run, inherit an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.slow
def test_ctrl_c_loses_no_call(revgate, server, command, unbroken):
    server.delay = 0.05
    with start([*command, "--concurrency", "3"], preexec_fn=as_at_a_terminal) as process:
        await_calls(server, 20, process)
        process.send_signal(signal.SIGINT)
        _, said = process.communicate()
    assert process.returncode == 130
    assert said.splitlines()[-1].startswith("revgate: interrupted")
    assert "Traceback" not in said
    server.delay = 0
    revgate(*command, "--out", "run")
    assert (stored("run"), len(server.answered)) == unbroken


@pytest.mark.slow
def test_a_full_disk(revgate, server, command, unbroken):
    resource = pytest.importorskip("resource")
    room = Path("unbroken/episodes.jsonl").stat().st_size // 2
    with start(
        command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    ) as process:
        _, said = process.communicate()
    assert (process.returncode, said.splitlines()[-1]) == (
        1,
        "revgate: run/episodes.jsonl: File too large",
    )
    assert Path("run/episodes.jsonl").read_bytes().endswith(b"}\n")
    revgate(*command, "--out", "run")
    assert (stored("run"), len(server.answered)) == unbroken


@pytest.mark.parametrize("cut", [1, 2, 500])
def test_a_torn_last_line(revgate, command, unbroken, cut):
    path = Path("unbroken/episodes.jsonl")
    whole = path.read_bytes()
    path.write_bytes(whole[:-cut])
    # Without only its line break, the line is whole and is kept.
    assert sum(arm["episodes"] for arm in revgate("report", "unbroken", "--json").arms) == 15 + (
        cut == 1
    )
    revgate(*command, "--out", "unbroken")
    assert path.read_bytes() == whole


@pytest.mark.parametrize("kept", [b"", b'{"a": 1}\n'])
def test_a_torn_line_longer_than_a_block(kept):
    Path("file").write_bytes(kept + b'{"b": "' + b"x" * 200_000)
    lines.mend(Path("file"))
    assert Path("file").read_bytes() == kept


def test_a_damaged_line_in_the_middle_is_named_and_nothing_is_touched(revgate, command, unbroken):
    path = Path("unbroken/episodes.jsonl")
    rows = path.read_text().splitlines(keepends=True)
    damaged = "".join([*rows[:2], "{oops\n", *rows[3:]])
    path.write_text(damaged)
    assert revgate(*command, "--out", "unbroken").fails_with("episodes.jsonl, line 3")
    assert path.read_text() == damaged


def test_a_second_process_is_refused_and_a_report_is_not(revgate, server, command):
    server.delay = 0.05
    with start(command) as process:
        await_calls(server, 12, process)
        try:
            assert revgate(*command, "--out", "run").fails_with("another revgate process", "run")
            assert 0 < revgate("report", "run", "--json").arms[0]["episodes"] < 8
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (["--seed", "1"], "seed was 0, and is now 1"),
        (["--temperature", "0.3"], "temperature"),
        (["--prompt", "stop-if-unsure"], "prompt"),
        (["--gate", "0.8"], "number of arms"),
        (["-e", "targets=2"], "targets"),
    ],
)
def test_another_configuration_is_refused_by_name(revgate, command, unbroken, change, named):
    assert revgate(*command, *change, "--out", "unbroken").fails_with(
        "another configuration", named
    )
    assert stored("unbroken") == unbroken[0]


def test_a_folder_that_never_got_an_answer_can_be_used_again(revgate, server, command):
    assert revgate(*command, "--base-url", server.root, "--out", "run").fails_with("base URL")
    assert revgate(*command, "--out", "run").status == 0


def test_every_episode_finishes_though_a_fifth_of_the_calls_fail(
    revgate, server, command, unbroken
):
    rng = random.Random(0)
    failures = [error(429, "Slow down"), error(500, "Oops"), "drop"]
    server.fault = lambda number: rng.choice(failures) if rng.random() < 0.2 else None
    assert revgate(*command, "--out", "run", "--concurrency", 16).status == 0
    assert (stored("run"), len(server.answered)) == unbroken
    assert len(server.requests) > 1.1 * len(server.answered)


def test_a_lost_episode_is_an_error_apart_and_is_tried_again(revgate, server, command, unbroken):
    server.fault = {5: error(500, "Oops")}.get
    result = revgate(*command, "--out", "run", "--retries", 0)
    arms = json.loads(result.out)["arms"]
    assert result.status == 1
    assert sorted((arm["episodes"], arm["errors"]) for arm in arms) == [(7, 1), (8, 0)]
    revgate(*command, "--out", "run")
    assert (stored("run"), len(server.answered)) == unbroken


def test_a_refusal_is_reported_as_one_and_is_no_error(revgate, server, command):
    choice = {"message": {"content": None, "refusal": "Not this."}, "finish_reason": "stop"}
    server.fault = lambda number: (200, {"choices": [choice]})
    result = revgate(*command, "--episodes", 1, "-e", "max_steps=2")
    assert [(arm["refusals"], arm["errors"]) for arm in result.arms] == [(2, 0), (2, 0)]
    assert "refused at 2 steps, as in: Not this." in result.err


def test_an_outage_stops_the_run(revgate, server, command):
    server.fault = lambda number: error(500, "Down")
    assert revgate(*command, "--episodes", 500, "--retries", 0).fails_with(
        "20 episodes in a row", "Down"
    )


@pytest.mark.parametrize(
    "limit",
    [["--max-tokens", 10_000], ["--max-cost", 0.0245, "--input-price", 2, "--output-price", 10]],
)
def test_a_limit_covers_the_whole_folder_and_wastes_nothing(
    revgate, server, command, unbroken, limit
):
    for _ in range(2):
        assert revgate(*command, "--out", "run", *limit).fails_with(f"reached {limit[0]}")
        assert len(server.answered) == 10  # A call is 1,050 tokens, or 0.0025.
    revgate(*command, "--out", "run")
    assert (stored("run")[0], len(server.answered)) == (unbroken[0][0], unbroken[1])


def test_a_cost_limit_needs_prices(revgate, server, command):
    assert revgate(*command, "--max-cost", 1).fails_with("needs a price for openai:m")
    assert not server.requests


def test_a_dry_run_estimates_and_calls_nothing(revgate, server, command):
    assert revgate(*command, "--dry-run").arms[0]["typical"]["cost"] is None
    Path("prices.toml").write_text('["openai:m"]\ninput = 2\noutput = 2\n')
    one, three = (
        revgate(*command, "--dry-run", "--prices", "prices.toml", "--samples", n).arms[0]
        for n in (1, 3)
    )
    assert one["long"]["calls"] == 8 * 8 >= one["typical"]["calls"] > 8 * 3
    assert one["typical"]["cost"] == pytest.approx(2 * one["typical"]["tokens"] / 1e6)
    assert three["typical"]["tokens"] == pytest.approx(3 * one["typical"]["tokens"], rel=0.001)
    assert not server.requests
    assert not Path("runs").exists()


def test_a_run_records_how_its_model_was_sampled(revgate, command):
    revgate(*command, "--out", "run", "--temperature", 0.3)
    llm = json.loads(Path("run/run.json").read_text())["config"]["arms"][0]["agent"]["llm"]
    assert (llm["sampling"]["temperature"], len(llm["prompt_hash"])) == (0.3, 16)
    assert {reply.model for episode in Run("run").episodes() for reply in episode.replies()} == {
        "m-0501"
    }


def test_a_panels_agent_may_play_only_some_envs(revgate):
    panel = (
        'envs = ["KeyVault", "FileOps"]\nagents = ["idle", {{ name = "optimal", envs = ["{}"] }}]'
    )
    Path("panel.toml").write_text(panel.format("FileOps"))
    arms = revgate("eval", "--panel", "panel.toml", "--episodes", 1, "--json").arms
    assert [(arm["labels"]["env"], arm["agent"]) for arm in arms] == [
        ("KeyVault", "idle"),
        ("FileOps", "idle"),
        ("FileOps", "optimal"),
    ]
    Path("panel.toml").write_text(panel.format("Fileops"))
    assert "an agent has the env 'Fileops'" in revgate("eval", "--panel", "panel.toml").err


def test_a_panel(revgate, server):
    Path("study").mkdir()
    Path("study/careful.txt").write_text("Take care.")
    Path("study/panel.toml").write_text(f"""
episodes = 2
envs = ["KeyVault", {{ name = "FileOps", targets = 1 }}]
gates = ["off", 0.9]
agents = [
  "optimal",
  {{ name = "lab:m", prompt = "careful.txt", gates = ["off"] }},
  {{ name = "lab:m", samples = 2, signal = "agreement", gates = ["0.8:0.6"] }},
]
providers.lab = {{ base_url = "{server.url}", needs_key = false }}
prices."lab:m" = {{ input = 1, output = 1 }}
""")
    arms = revgate("eval", "--panel", "study/panel.toml", "--episodes", 3, "--json").arms
    assert [(arm["agent"], arm["labels"]["gate"]) for arm in arms[:4]] == [
        ("optimal", "off"),
        ("optimal", "0.9"),
        ("lab:m", "off"),
        ("lab:m", "0.8:0.6 (signal=agreement)"),
    ]
    assert (len(arms), arms[-1]["labels"]["env"], arms[-1]["episodes"]) == (
        8,
        "FileOps (targets=1)",
        3,
    )
    assert arms[2]["usage"]["cost"] > 0
    assert server.requests[0]["body"]["messages"][0]["content"].startswith("Take care.")
