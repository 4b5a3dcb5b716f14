"""Imports run downward only, and the lowest package stays light."""

import ast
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
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                modules = (
                    [node.module]
                    if isinstance(node, ast.ImportFrom)
                    else [a.name for a in node.names]
                )
                assert not {module.partition(".")[0] for module in modules} & above, path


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
