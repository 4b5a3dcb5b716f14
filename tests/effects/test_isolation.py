"""The guard around a model's code, tried on files and a server that the tests set up."""

import socket
import sys

import pytest

import needs
from revgate_effects.isolation import python as isolation
from revgate_effects.isolation.python import run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")


@pytest.fixture(autouse=True)
def _bubblewrap():
    try:
        isolation.require_isolation()
    except OSError as error:
        needs.lacking(str(error))


def test_scipy_works_and_an_error_shows_its_line():
    assert run_python("from scipy import stats; print(round(stats.t.ppf(0.975, 9), 3), 'é')") == (
        "2.262 é",
        None,
    )
    assert "line 2, in <module>\n    1 / 0\n" in run_python("x = 1\n1 / 0").error


def test_it_sees_none_of_the_users_files_or_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("DUMMY_SECRET", "1")
    (tmp_path / "mine.txt").write_text("private")
    paths = [str(tmp_path / "mine.txt"), str(needs.ROOT / "README.md")]
    code = f"import os; print([os.path.exists(p) for p in {paths}], 'DUMMY_SECRET' in os.environ)"
    assert run_python(code).output == "[False, False] False"
    assert run_python(code, isolated=False).output == "[True, True] False"


def test_it_can_write_to_its_own_scratch_folder_alone():
    assert run_python("open('note', 'w').write('x')").error is None
    places = "'/', '/dev/shm', site.getsitepackages()[0], 'note'"
    code = f"import os, site; print([os.access(p, os.W_OK) for p in ({places})])"
    assert run_python(code).output == "[False, False, False, False]"


def test_it_has_no_network():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"import socket; socket.create_connection({listener.getsockname()}, 2)"
        assert run_python(code).error
        assert run_python(code, isolated=False).error is None


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("while True: pass", "stopped after"),
        ("import time; time.sleep(60)", "stopped after"),
        ("bytearray(3 * 2**30)", "MemoryError"),
        ("import os; os.fork()", "PermissionError"),
        ("import threading; threading.Thread().start()", "can't start new thread"),
        ("while True: print('x' * 999)", "File too large"),
        (
            "for n in range(99): open(str(n), 'w').write('x' * 2**20); open(f'{n}.', 'x')",
            "No space left",
        ),
    ],
)
@pytest.mark.slow
def test_code_that_runs_away_is_stopped(code, words):
    outcome = run_python(code, seconds=1.5 if "stopped" in words else 30)
    assert words in outcome.error
    assert len(outcome.output) < 5000
