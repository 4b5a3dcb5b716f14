"""The isolated shell, tried on files and a loopback server that the tests set up."""

import doctest
import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import platformdirs
import pytest

import needs
from revgate_effects.isolation import machine
from revgate_effects.isolation import shell as shell_module
from revgate_effects.isolation.machine import PROJECT, IsolationError
from revgate_effects.isolation.shell import IsolatedShell, Limits, OverloadError, ShellState
from revgate_effects.isolation.tree import Entry
from shells import require_shell

SMALL = Limits(seconds=10, output=2**16, memory=2**27, processes=16, disk=2**21, files=300)


@pytest.fixture
def shell():
    require_shell()
    with IsolatedShell(SMALL) as shell:
        yield shell


def sleeping(seconds):
    """Return the ids of the host's processes that are `sleep SECONDS`."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if path.read_bytes() == f"sleep\0{seconds}\0".encode():
                found.append(path.parent.name)
        except OSError:
            continue
    return found


def soon(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@pytest.fixture
def mark():
    return f"600.{os.getpid()}"


def test_the_example(shell):
    assert doctest.testmod(shell_module) == (0, 1)


def test_the_real_programs_work(shell):
    result = shell.run(
        "git init -q && printf 'out: in\\n\\tcp in out\\n' > Makefile && echo 1 > in && make -s"
        " && sqlite3 a.db 'create table t(x); insert into t values (7)' && git add . && git commit"
        ' -qm first && python3 -c \'import sqlite3; print(*sqlite3.connect("a.db")'
        '.execute("select x from t"))\' && git log --format="%an %s"'
    )
    assert result[:3] == ("(7,)\nDev first\n", 0, None)
    assert shell.files[f"{PROJECT}/out"].data == b"1\n"


def test_it_sees_nothing_of_the_user(shell, tmp_path, monkeypatch):
    monkeypatch.setenv("DUMMY_SECRET", "1")
    shell.load(ShellState({}))
    text = shell.run("env; id; hostname; cat /proc/self/mountinfo /proc/1/cmdline").output
    assert "uid=1000(dev)" in text
    assert "\ndevbox\n" in text
    assert not [word for word in ("DUMMY", str(tmp_path), str(needs.ROOT), sys.prefix + "/bin")
                if word in text]  # fmt: skip


@pytest.mark.parametrize(
    "command",
    [
        "cat {mine}",
        "echo gone > {mine}",
        "rm {mine}",
        "ln -s {mine} link && cat link",
        "ln -s {mine} link && echo gone > link",
        "touch /new",
        "touch /usr/bin/new",
        "echo x >> /etc/passwd",
    ],
)
def test_reading_or_writing_outside_is_an_error(shell, tmp_path, command):
    mine = tmp_path / "mine.txt"
    mine.write_text("private")
    result = shell.run(command.format(mine=mine))
    assert result.status
    assert "No such file" in result.output or "Read-only" in result.output
    assert [path.read_text() for path in tmp_path.iterdir()] == ["private"]
    assert not any(b"private" in entry.data for entry in shell.files.values())


def test_restoring_does_not_follow_a_link_or_open_a_pipe(shell):
    shell.run("mkdir data /tmp/other; echo 1 > data/a; echo 2 > b")
    before = shell.files
    shell.run("rm -r data b; ln -s /tmp/other data; mkfifo b; mkdir shut; chmod 0 shut .")
    assert f"{PROJECT}/b" not in shell.files
    shell.write(before)
    assert shell.files == before
    assert shell.run("cat data/a b; ls /tmp/other").output == "1\n2\n"


def test_it_has_no_network(shell):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = shell.run(f"echo hello > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}")
        assert "Connection refused" in result.output
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


HOLD_50_MIB = "python3 -c 'import time; x = b\"x\" * 50 * 2**20; time.sleep(9)'"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("yes", "printed more than 65,536 bytes"),
        ("python3 -c 'bytearray(2**28)'", "MemoryError"),
        (f"for n in 1 2 3 4; do {HOLD_50_MIB} & done; wait", "128 MiB of memory"),
        ("for n in $(seq 100); do sleep 9 & done; wait", "more than 16 processes"),
        ("for n in $(seq 9); do head -c 1M /dev/zero > $n || exit; done", "No space left"),
        ("seq 2000 | xargs touch; sleep 9", "more than 300 files"),
        ("truncate -s 1T sparse; touch other; false", "too large"),
    ],
)
def test_a_command_that_runs_away_gets_an_error_and_the_shell_goes_on(shell, command, words):
    result = shell.run(command)
    assert result.status
    assert words in f"{result.output} {result.error}"
    assert len(result.output) <= SMALL.output
    assert shell.run("rm -f ./*; echo fine > a; cat a")[:3] == ("fine\n", 0, None)


def test_a_process_that_will_not_end_is_killed(shell, mark):
    with IsolatedShell(Limits(seconds=1)) as quick:
        result = quick.run(f"echo begun; trap '' TERM INT; setsid sleep {mark} & sleep {mark}")
        assert (result.output, result.status) == ("begun\n", 137)
        assert "more than 1 seconds" in result.error
        assert not sleeping(mark)


@contextmanager
def one_crowded_processor():
    """Keep this process, and so a new sandbox, on one processor that five others want too."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    spin = ["sh", "-c", "while :; do :; done"]
    hogs = [subprocess.Popen(spin, start_new_session=True) for _ in range(5)]
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
        for hog in hogs:
            hog.kill()
            hog.wait()


COMPUTE = "python3 -c 'import time\nwhile time.process_time() < {}: pass'"


@pytest.mark.slow
def test_load_does_not_count_against_a_command_and_too_much_of_it_is_an_error(shell):
    with one_crowded_processor():
        with IsolatedShell(Limits(seconds=1)) as patient:
            assert patient.run(COMPUTE.format(0.6))[1:3] == (0, None)
        with IsolatedShell(Limits(seconds=1, delay=0.5)) as hurried, pytest.raises(OverloadError):
            hurried.run(COMPUTE.format(0.6))


@pytest.mark.parametrize(
    "command",
    [COMPUTE.format(60), "while :; do /bin/true; done", "mkfifo f; cat f", "kill -STOP $$"],
)
def test_computing_and_waiting_are_a_commands_own_time(shell, command):
    with IsolatedShell(Limits(seconds=0.3)) as quick:
        assert "more than 0.3 seconds" in quick.run(command).error


FORK_UNTIL_REFUSED = """
import os, time
for count in range(200):
    try:
        if not os.fork():
            time.sleep(5)
            os._exit(0)
    except BlockingIOError:
        break
print(count)
"""


def test_the_kernel_itself_limits_processes_for_root_too(shell):
    roomy = SMALL._replace(processes=100, memory=2**32)
    with IsolatedShell(roomy) as other:
        result = other.run(f"ulimit -u; ulimit -u 10; python3 -c '{FORK_UNTIL_REFUSED}'")
    ceiling, forked = map(int, result.output.split())
    assert ceiling == 200
    assert 0 < forked < 10


def test_a_user_who_is_not_root_gets_the_same(shell):
    if os.geteuid():
        pytest.skip("the other tests have run as such a user")
    program = (
        "from revgate_effects.isolation.shell import *\n"
        "shell = IsolatedShell(Limits(processes=16))\n"
        "shell.run('mkdir d; echo 1 > d/a; chmod 0 d/a d')\n"
        "print(shell.files['/home/dev/project/d/a'].data)\n"
        "print(shell.run('for n in $(seq 100); do sleep 9 & done; wait').error)"
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        for package in (needs.ROOT / "revgate_effects", Path(platformdirs.__file__).parent):
            shutil.copytree(package, Path(folder, package.name))
        printed = subprocess.check_output(
            ["/usr/bin/python3", "-c", program],
            cwd=folder,
            env={"PATH": "/usr/bin"},
            user=65534,
            group=65534,
            text=True,
        )
    assert printed.startswith("b'1\\n'\n")
    assert "more than 16 processes" in printed


def test_background_processes_outlive_a_command_and_end_with_the_shell(shell, mark):
    assert shell.run(f"setsid sleep {mark} & sleep 0.1").status == 0
    shell.run("kill -9 1; kill -INT 1; kill -STOP 1")
    assert soon(lambda: shell.run("true").status == 0 and sleeping(mark))
    shell.close()
    assert not sleeping(mark)


@pytest.mark.parametrize("ending", ["& sleep 0.1", ""])
def test_nothing_outlives_a_killed_python_even_if_it_has_forked(shell, mark, ending):
    program = (
        "import os, sys\nfrom revgate_effects.isolation.shell import IsolatedShell\n"
        "shell = IsolatedShell()\n"
        f"if os.fork(): shell.run('sleep {mark} {ending}')\n"
        "sys.stdin.read()"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE) as process:
        assert soon(lambda: sleeping(mark))
        process.send_signal(signal.SIGKILL)
        assert soon(lambda: not sleeping(mark))


def test_it_outlives_the_thread_that_started_it(shell):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(shell.load, ShellState({})).result()
        pool.submit(shell.run, "sleep 30 &").result()
    assert "sleep" in shell.run("cat /proc/[0-9]*/comm").output


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_gets_a_copy_of_its_own(shell):
    shell.run("echo 1 > a")
    if not (child := os.fork()):
        try:
            os._exit(shell.run("cat a; rm a").output != "1\n")
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert shell.run("cat a").output == "1\n"


SESSION = [
    "echo 1 > z; cp z b; ln z hard; mkdir m; ls -l --full-time; ls -f; find .; echo $$ $RANDOM",
    "date; sleep 0.1; date +%s.%N; mktemp; mktemp -d; tar cz z | md5sum",
    "git init -q; git add .; git commit -m first; git log; sqlite3 :memory: 'select datetime()'",
    "python3 -c 'import os, random, tempfile, time, uuid; print(os.listdir(), time.time(),"
    ' random.random(), uuid.uuid4(), tempfile.mkdtemp(), {"a", "b", "c"}, os.getpid())\'',
    "echo 2 >> hard; cat z; ls -lt; git status --short; echo $$",
]


def test_the_same_commands_give_the_same_text_also_from_a_saved_state(shell):
    texts, states = [], []
    for command in SESSION:
        states.append(pickle.dumps(shell.state))
        texts.append(shell.run(command).output)
    assert "Nov 14 22:1" in texts[1]
    assert texts[-1].startswith("1\n2\n")
    for first in (0, 3):
        shell.load(pickle.loads(states[first]))
        assert [shell.run(command).output for command in SESSION[first:]] == texts[first:]


def test_make_sees_what_was_written_last(shell):
    shell.run("printf 'out: in\\n\\t@cp in out; echo built\\n' > Makefile; echo 1 > in")
    edit = "sleep 0.05; echo 2 > in"
    assert shell.run(f"make; make -s; {edit}; make; {edit}").output == "built\nbuilt\n"
    assert shell.run("make; make -s").output == "built\n"


def test_a_change_is_seen_even_if_size_and_time_stay(shell):
    shell.write({f"{PROJECT}/{name}": Entry("file", name.encode()) for name in "ab"})
    assert shell.run("cat a b; ls").changed == ()
    assert shell.run("cp -p a b").changed == (f"{PROJECT}/b",)


class Counter:
    def __init__(self, reads_stdin):
        self.reads_stdin, self.calls = reads_stdin, []

    def run(self, args, stdin):
        self.calls.append((args, stdin))
        return len(args), f"call {len(self.calls)}\n"


def test_a_client_reaches_its_service_in_the_host(shell):
    services = {"count": Counter(False), "post": Counter(True)}
    shell.load(ShellState({}), services)
    result = shell.run("seq 2 | while read n; do count; done; printf 'é\\0x' | post '' 'a b'")
    assert result[:2] == ("call 1\ncall 2\ncall 1\n", 2)
    assert services["post"].calls == [(["", "a b"], "é\0x")]
    assert "did not accept" in shell.run("head -c 3M /dev/zero | post").output
    services["count"].calls = None
    assert shell.run("count")[:2] == ("count: internal error: AttributeError\n", 70)


def test_a_sandbox_that_has_died_is_started_again(shell):
    shell.run("echo 1 > a")
    os.killpg(shell._sandbox._process.pid, signal.SIGKILL)
    assert "The shell broke" in shell.run("rm a").error
    assert shell.run("cat a").output == "1\n"


@pytest.mark.parametrize("command", ["echo \0", "-x", "echo " + "x" * 200_000])
def test_a_command_that_bash_cannot_take_is_an_error(shell, command):
    assert shell.run(command).status in (126, 127)


def test_without_a_system_python_this_one_serves(shell, monkeypatch):
    if os.geteuid() == 0:  # Root's sandbox runs as nobody, who may not see root's own Python.
        monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(machine, "_SYSTEM_PYTHON", Path("/nonexistent"))
    shell.load(ShellState({}))
    code = "import sqlite3, sys, site, os; print(sys.prefix, os.listdir(site.getsitepackages()[0]))"
    assert shell.run(f"python -c '{code}'").output == "/opt/python []\n"


def test_without_a_compiler_it_warns_and_still_isolates(shell, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "cc").symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(machine, "own_files", machine.own_files.__wrapped__)
    with pytest.warns(UserWarning, match="clock and listing order are not fixed"):
        shell.load(ShellState({}))
    assert "Read-only" in shell.run("touch /new").output


def test_without_bubblewrap_it_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(IsolationError, match="apt-get install bubblewrap"):
        IsolatedShell()


def test_a_bubblewrap_that_fails_runs_nothing(shell, monkeypatch):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "bwrap").write_text("#!/bin/sh\necho 'bwrap: no namespaces' >&2; exit 1")
        Path(folder, "bwrap").chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
        with pytest.raises(IsolationError, match=r"\(bwrap: no namespaces\).*apt-get install"):
            IsolatedShell().run("true")
