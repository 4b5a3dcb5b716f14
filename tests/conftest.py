import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

_PROVIDER_VARIABLES = ("OPENAI_", "ANTHROPIC_", "DEEPSEEK_", "GEMINI_", "GOOGLE_", "OLLAMA_")


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """No test sees a real key or a real .env, or writes outside its own folder."""
    for name in list(os.environ):
        if name.startswith(_PROVIDER_VARIABLES) or name in ("REVGATE_API_KEY", "REVGATE_TRACEBACK"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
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
def revgate(capsys):
    """Run the command in this process, and return its status and output."""
    from commands import Result
    from revgate_cli.main import run

    def call(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Result(status, *capsys.readouterr())

    return call
