"""A guarded command starts without Gymnasium, and any other program gets the ids."""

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


@pytest.mark.parametrize(("command", "status"), [("touch new", "0"), ("git push", "75")])
def test_a_guarded_command_loads_none_of_the_slow_libraries(command, status):
    loaded = printed_by(
        "import sys; from revgate_cli.main import main\n"
        f"sys.argv = ['revgate', 'run', '--', *{command.split()}]\n"
        "try: main()\n"
        "except SystemExit as end: print(f'status={end.code}', *sys.modules)"
    )
    assert {f"status={status}", "revgate_agents.shell"} <= set(loaded)
    assert not {"numpy", "gymnasium", "pydantic", "typer"} & set(loaded)


@pytest.mark.parametrize("name", ["revgate_envs", "revgate_agents", "revgate_agents.confidence"])
def test_every_export_exists(name):
    package = import_module(name)
    assert [export for export in package.__all__ if not hasattr(package, export)] == []
    assert not hasattr(package, "no_such_name")


def test_a_module_is_an_attribute_of_its_package():
    assert printed_by("import revgate_envs; print(revgate_envs.wrappers.__name__)") == [
        "revgate_envs.wrappers"
    ]
