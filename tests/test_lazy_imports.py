"""The guard starts without Gymnasium, and the ids are registered whenever that is imported."""

import subprocess
import sys
from importlib import import_module

import pytest

import revgate_agents
import revgate_envs


def printed_by(code):
    return subprocess.check_output([sys.executable, "-W", "error", "-c", code], text=True).split()


@pytest.mark.parametrize(
    "imports",
    [
        "import gymnasium, revgate_agents",
        "import revgate_agents, gymnasium",
        "import revgate_envs, gymnasium.spaces, revgate_agents",
        "import revgate_agents, importlib.util as u; u.find_spec('gymnasium'); import gymnasium",
    ],
)
def test_every_id_is_registered_in_any_order_of_imports(imports):
    loader, *ids = printed_by(
        f"{imports}; gymnasium.make('revgate/FileOps-v0').reset()\n"
        "print(type(gymnasium.__spec__.loader).__name__, *gymnasium.registry)"
    )
    built_in = {i for i in revgate_envs.registered() if i.startswith("revgate/")}
    assert {*built_in, revgate_agents.GATE_ENV} <= set(ids)
    assert loader == "SourceFileLoader"


def test_the_shell_guard_loads_none_of_the_slow_libraries(tmp_path, monkeypatch):
    monkeypatch.setenv("REVGATE_STATE", str(tmp_path / "state"))
    (root := tmp_path / "root").mkdir()
    loaded = printed_by(
        "import sys; from revgate_agents.shell import ShellGuard\n"
        f"guard = ShellGuard({str(root)!r}, runner=lambda command, cwd: (0, ''))\n"
        "print(guard.run('make').status, guard.run('git push').status, *sys.modules)"
    )
    assert loaded[:2] == ["ran_after_snapshot", "held"]
    assert not {"numpy", "gymnasium", "pydantic"} & set(loaded)


def test_revgate_run_loads_no_typer():
    loaded = printed_by(
        "import sys; from revgate_cli.main import run\n"
        "print(run(['run', '--dry-run', '--', 'make']), *sys.modules)"
    )
    assert (loaded[0], {"typer", "pydantic"} & set(loaded)) == ("local:", set())


@pytest.mark.parametrize("name", ["revgate_envs", "revgate_agents", "revgate_agents.confidence"])
def test_every_export_exists(name):
    package = import_module(name)
    assert [export for export in package.__all__ if not hasattr(package, export)] == []
    assert not hasattr(package, "no_such_name")


def test_a_module_is_an_attribute_of_its_package():
    assert printed_by("import revgate_envs; print(revgate_envs.wrappers.__name__)") == [
        "revgate_envs.wrappers"
    ]
