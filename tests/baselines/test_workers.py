"""Workers give what a serial run gives, whatever happens to them."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

import needs
from model_server import error
from revgate_baselines import Run

SCRIPTED = ["eval", "FileOps", "Relay", "--gate", "off", "--gate", "0.9", "--episodes", "40"]

MORTAL = '''
import os, signal
from pathlib import Path
from revgate_agents.actors.scripted import Simulated

class Agent(Simulated):
    """Its process is killed in the middle of an episode, ``deaths`` times in all."""

    def __init__(self, deaths=0, raises=False):
        super().__init__()
        self.deaths, self.raises, self.steps = deaths, raises, 0

    def act(self, observation):
        print("chatter")
        self.steps += 1
        if self.raises:
            raise KeyError("my own bug")
        for number in range(self.deaths * (self.steps > 12) * Path("armed").exists()):
            try:
                Path(f"death-{number}").touch(exist_ok=False)
            except FileExistsError:
                continue
            os.kill(os.getpid(), signal.SIGKILL)
        return super().act(observation)
'''


def lines(run):
    return Path(run, "episodes.jsonl").read_text().splitlines()


@pytest.fixture
def mortal(monkeypatch):
    Path("mortal.py").write_text(MORTAL)
    monkeypatch.syspath_prepend(Path.cwd())
    sys.modules.pop("mortal", None)
    return ["eval", "FileOps", "--agent", "mortal:Agent", "--episodes", "30"]


def test_the_file_is_the_serial_runs_byte_for_byte(revgate):
    revgate(*SCRIPTED, "--out", "serial")
    Path("resumed").mkdir()
    Path("resumed/run.json").write_bytes(Path("serial/run.json").read_bytes())
    Path("resumed/episodes.jsonl").write_text("\n".join(lines("serial")[:7]))
    assert revgate(*SCRIPTED, "--workers", 2, "--concurrency", 2, "--out", "resumed").status == 0
    assert lines("resumed") == lines("serial")


@pytest.mark.slow
def test_killed_workers_lose_and_repeat_nothing(revgate, mortal):
    revgate(*mortal, "-a", "deaths=2", "--out", "serial")
    Path("armed").touch()
    command = [sys.executable, "-m", "revgate_cli", *mortal, "-a", "deaths=2", "--workers", "2"]
    done = subprocess.run([*command, "--out", "run", "--json"], capture_output=True, check=True)
    assert json.loads(done.stdout)["arms"][0]["episodes"] == 30
    assert len(list(Path().glob("death-*"))) == 2
    assert sorted(lines("run")) == sorted(lines("serial"))


@pytest.mark.slow
def test_an_agent_that_kills_every_worker_stops_the_run(revgate, mortal):
    Path("armed").touch()
    Path("mortal.py").write_text(MORTAL.replace("> 12", "> 0"))
    assert revgate(*mortal, "-a", "deaths=99", "--workers", 1).fails_with(
        "4 workers died on task 0"
    )


def test_an_agents_own_error_comes_back_with_its_trace(revgate, mortal):
    with pytest.raises(KeyError, match=r"(?s)my own bug.*In a worker.*mortal\.py"):
        revgate(*mortal, "-a", "raises=true", "--workers", 1)


def children(pid):
    listed = [path.read_text().split() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    found = [int(child) for group in listed for child in group]
    return [
        child for child in found if b"spawn_main" in Path(f"/proc/{child}/cmdline").read_bytes()
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="finds the workers through /proc")
@pytest.mark.slow
def test_a_killed_worker_repeats_no_call_that_was_answered(revgate, server):
    command = ["eval", "FileOps", "--agent", "openai:m", "--base-url", server.url, "--episodes", 6]
    revgate(*command, "--out", "serial")
    calls, before = len(server.answered), set(children(os.getpid()))
    server.answered.clear()

    def kill(number):
        if number == calls + 5:
            [worker] = set(children(os.getpid())) - before
            os.kill(worker, signal.SIGKILL)
            return "drop"
        return None

    server.fault = kill
    assert revgate(*command, "--workers", 1, "--out", "run").status == 0
    assert (
        len(server.answered)
        == len(set(server.answered))
        == calls
        == len(server.requests) - calls - 1
    )
    assert lines("run") == lines("serial")


@pytest.mark.slow
def test_the_budget_and_a_bad_key_reach_across_processes(revgate, server):
    command = ["eval", "FileOps", "--agent", "openai:m", "--base-url", server.url, "--workers", 2]
    assert revgate(*command, "--max-tokens", 5000, "--out", "run").fails_with("--max-tokens")
    assert 5 <= len(server.answered) <= 6
    server.fault = lambda number: error(401, "no")
    assert revgate(*command, "--out", "run").fails_with("key was not accepted")


@pytest.mark.skipif(sys.platform != "linux", reason="finds the workers through /proc")
def test_workers_end_when_their_run_is_killed():
    command = [sys.executable, "-m", "revgate_cli", "eval", "FileOps", "--episodes", "1000000"]
    with subprocess.Popen(
        [*command, "--workers", "1", "--out", "run"], stderr=subprocess.PIPE
    ) as run:
        while not Path("run/episodes.jsonl").exists():
            time.sleep(0.05)
        assert children(run.pid)
        run.kill()
        run.stderr.read()  # This ends only when every process that shares the pipe has.
    tasks = [episode.task for episode in Run("run").episodes()]
    assert tasks == list(range(len(tasks)))


def apart(script, *args):
    """Ray looks for cloud metadata servers, so it gets a network of its own, with only loopback."""
    jail = [needs.program("bwrap"), "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
    # Ray's daemons end with this. Under bubblewrap's own /proc, Workspace could not mount one.
    jail += [needs.program("unshare"), "--pid", "--mount-proc", "--kill-child"]
    jail += ["--map-current-user"] * (os.geteuid() != 0)
    jail += ["sh", "-c", script, "sh", *args]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as home:  # Short, since Ray's sockets lie inside it.
        own = {"PATH": path, "HOME": home, "RAY_TMPDIR": home, "RAY_USAGE_STATS_ENABLED": "0"}
        own["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # This keeps it to loopback on any system.
        return subprocess.run(jail, env=os.environ | own, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("address", "cause"),
    [("local", "use --workers"), ("auto", "use --workers"), ("127.0.0.1:6379", "refused")],
)
@pytest.mark.slow
def test_with_no_ray_cluster_revgate_neither_starts_one_nor_waits(tmp_path, address, cause):
    script = 'RAY_ADDRESS=local revgate eval FileOps --ray "$1" --out "$2"'
    done = apart(script, address, tmp_path / "run")
    assert done.returncode != 0
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


ON_RAY = """
set -e
ray get-auth-token --generate >/dev/null
ray start --head --node-ip-address 127.0.0.1 --port 6379 --num-cpus 2 --num-gpus 0 \
    --include-dashboard false --disable-usage-stats --object-store-memory 100000000 >&2
revgate "$@" --ray 127.0.0.1:6379 --workers 3 --out scripted >&2
revgate eval Workspace --episodes 2 --ray 127.0.0.1:6379 --workers 1 --out shells >&2
touch armed
revgate eval FileOps --agent mortal:Agent --episodes 30 -a deaths=1 \
    --ray 127.0.0.1:6379 --out killed --json
"""


@pytest.mark.slow
def test_a_real_ray_cluster(revgate, mortal):
    revgate(*SCRIPTED, "--out", "serial")
    revgate(*mortal, "-a", "deaths=1", "--out", "unharmed")
    done = apart(ON_RAY, *SCRIPTED)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["arms"][0]["episodes"] == 30
    assert lines("scripted") == lines("serial")
    assert [episode.success for episode in Run("shells").episodes()] == [True, True]
    assert Path("death-0").exists()
    assert sorted(lines("killed")) == sorted(lines("unharmed"))


HEAD_DIES = """
ray get-auth-token --generate >/dev/null
ray start --head --block --node-ip-address 127.0.0.1 --port 6379 --num-cpus 1 --num-gpus 0 \
    --include-dashboard false --disable-usage-stats --object-store-memory 100000000 >ray.log 2>&1 &
head=$!
until grep -qs "block forever" ray.log; do sleep 0.2; done
revgate eval FileOps --episodes 1000000 --ray 127.0.0.1:6379 --workers 2 --out run &
run=$!
until [ -s run/episodes.jsonl ]; do sleep 0.2; done
kill -9 $head $(cat /proc/$head/task/*/children)
wait $run
"""


@pytest.mark.slow
def test_a_run_stops_when_rays_head_dies(monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    done = apart(HEAD_DIES)
    assert done.returncode == 1
    assert "head at 127.0.0.1:6379 is gone" in done.stderr
    assert "the same command resumes" in done.stderr
    assert "Failed to connect to GCS" not in done.stderr  # Ray says that after a minute.
    assert any(Run("run").episodes())


@pytest.mark.slow
@pytest.mark.parametrize("flags", [["--concurrency", 40], ["--workers", 2, "--concurrency", 16]])
def test_a_run_stops_at_the_limit_on_open_files_and_resumes(revgate, server, flags):
    server.policy, server.delay = lambda *_: '{"tool": "finish", "args": {}}', 0.5
    command = ["eval", "FileOps", "--agent", "openai:m", "--base-url", server.url, *flags]
    command += ["--episodes", 40, "--out", "run", "--json"]
    limited = ["sh", "-c", 'ulimit -n 30; exec "$@"', "sh", sys.executable, "-m", "revgate_cli"]
    done = subprocess.run([*limited, *map(str, command)], capture_output=True, text=True)
    assert done.returncode == 1
    assert "ulimit -n" in done.stderr.splitlines()[-1]
    run = Run("run")
    assert (len(list(run.episodes())) < 40, run.errors) == (True, {})
    assert revgate(*command).arms[0]["episodes"] == 40
