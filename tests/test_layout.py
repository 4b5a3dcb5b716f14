"""Imports run downward only, and the lowest package stays light."""

import ast
import graphlib
import subprocess
import sys

import pytest

from needs import ROOT

LAYERS = [
    "revgate_effects",
    "revgate_envs",
    "agents/revgate_agents",
    "baselines/revgate_baselines",
    "scripts/revgate_cli",
]


@pytest.mark.parametrize("level", range(len(LAYERS) - 1))
def test_imports_run_downward(level):
    above = {layer.rpartition("/")[2] for layer in LAYERS[level + 1 :]}
    paths = list((ROOT / LAYERS[level]).rglob("*.py"))
    assert paths
    for path in paths:
        modules = imported_by(ast.parse(path.read_text(encoding="utf-8")))
        assert not {module.partition(".")[0] for module in modules} & above, path


def imported_by(node):
    """Yield what a tree imports when it runs, inside its functions too."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported_by(child)


def test_no_modules_import_each_other_in_a_circle():
    paths = {
        ".".join(path.relative_to((ROOT / layer).parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for layer in LAYERS
        for path in (ROOT / layer).rglob("*.py")
    }
    graph = {}
    for module, path in paths.items():
        names = imported_by(ast.parse(path.read_text(encoding="utf-8")))
        graph[module] = {name if name in paths else name.rpartition(".")[0] for name in names}
    assert "revgate_envs.core" in graph["revgate_envs.wrappers"]
    graphlib.TopologicalSorter(graph).prepare()  # It raises CycleError, which names the modules.


def test_revgate_effects_loads_neither_numpy_nor_gymnasium():
    code = (
        "import importlib, pkgutil, sys, revgate_effects as package\n"
        "for module in pkgutil.walk_packages(package.__path__, 'revgate_effects.'):\n"
        "    importlib.import_module(module.name)\n"
        "print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "revgate_effects.files.stored" in loaded
    assert not {"numpy", "gymnasium"} & loaded


def test_the_folders_that_would_shadow_other_packages_are_not_packages():
    assert not [
        name
        for name in ("agents", "baselines", "scripts")
        if (ROOT / name / "__init__.py").exists()
    ]


def test_making_and_stepping_envs_loads_no_heavy_library():
    code = (
        "import sys, gymnasium as gym, revgate_envs as r\n"
        "for i in [i for i in r.registered() if 'scenario' in gym.spec(i).kwargs]:\n"
        "    e = r.ConfidenceWrapper(gym.make(i)); e.reset(); e.step(0)\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "pydantic", "torch", "openai", "matplotlib", "pytest"} & set(loaded)


def test_a_runs_workers_start_without_the_heavy_libraries():
    code = "import sys, revgate_baselines.runs.scale.processes; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "torch", "openai", "matplotlib"} & set(loaded)
