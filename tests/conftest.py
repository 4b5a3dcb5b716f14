import gc
import os
import socket
import subprocess
import time
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

_PROVIDER_VARIABLES = (
    "OPENAI_",
    "ANTHROPIC_",
    "DEEPSEEK_",
    "GEMINI_",
    "GOOGLE_",
    "OLLAMA_",
    "LANGCHAIN_",
    "LANGSMITH_",
    "LOGFIRE_",
)
_NO_TELEMETRY = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
}
os.environ.update(_NO_TELEMETRY)
# Under `make test`, a make that a test runs would take itself for a part of that one.
for _name in ("MAKEFLAGS", "MAKELEVEL", "MFLAGS"):
    os.environ.pop(_name, None)
# The tests fill every core already, and with so many libraries loaded a collection is slow.
os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1"))
gc.set_threshold(50_000, 20, 20)
# Models are large, so they stay in the user's own cache, which the tests otherwise hide.
os.environ.setdefault(
    "HF_HOME", str(Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "huggingface"))
)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True)
def _isolated(tmp_path, tmp_path_factory, monkeypatch):
    """No test sees a real key or a real .env, or writes outside its own folder."""
    for name in list(os.environ):
        if name.startswith(_PROVIDER_VARIABLES) or name in ("REVGATE_API_KEY", "REVGATE_TRACEBACK"):
            monkeypatch.delenv(name)
    for name, value in _NO_TELEMETRY.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    # The shell guard refuses to keep its state inside the folder that it guards.
    state = tmp_path_factory.getbasetemp() / "guard-state" / tmp_path.name
    monkeypatch.setenv("REVGATE_STATE", str(state))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    monkeypatch.setenv("MPLCONFIGDIR", str(tmp_path.parent / "matplotlib"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1,localhost")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def bfcl_wheel():
    """BFCL's wheel, from the user's own cache: this fixture is made before that is hidden."""
    import needs
    from revgate_envs.bfcl import source

    try:
        return source.fetch()
    except OSError as error:
        needs.lacking(str(error))


@pytest.fixture
def bfcl(bfcl_wheel, monkeypatch):
    monkeypatch.setenv("REVGATE_BFCL_DIR", str(bfcl_wheel))
    return bfcl_wheel


@pytest.fixture
def server():
    from model_server import ModelServer

    with ModelServer() as running:
        yield running


@pytest.fixture
def store(tmp_path):
    """A client of a Redis server of the test's own."""
    import redis

    import needs

    binary = needs.program("redis-server", "valkey-server")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [binary, "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            for _ in range(200):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            with redis.Redis("127.0.0.1", port) as client:
                yield client
        finally:
            process.terminate()


@pytest.fixture
def live():
    """A real model's name and address, from REVGATE_LIVE_MODEL and REVGATE_LIVE_URL."""
    import needs

    url = needs.live_url()
    return os.environ.get("REVGATE_LIVE_MODEL", "smollm2-360m"), url


@pytest.fixture
def revgate(capsys):
    """Run the command in this process, and return its status and output."""
    from commands import Result
    from revgate_cli.main import run

    def call(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Result(status, *capsys.readouterr())

    return call
