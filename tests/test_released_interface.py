"""What a release offered still works: its modules, names, arguments and flags."""

import json
import pkgutil
from importlib import import_module

import pytest

import interface
from needs import ROOT

RELEASES = sorted((ROOT / "tests/released").glob("*.json"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text(encoding="utf-8"))


def test_every_module_can_be_imported_by_its_old_path(released):
    missing = []
    for module in released["modules"]:
        try:
            import_module(module)
        except ImportError:
            missing.append(module)
    assert missing == []


def test_every_name_takes_the_arguments_that_it_took(released):
    broken = {}
    for name, listed in released["names"].items():
        try:
            now = interface.parameters(pkgutil.resolve_name(name))
        except (AttributeError, ImportError):
            broken[name] = "gone"
            continue
        positional = [word for word in listed.split() if not word.startswith("*")]
        keywords = {word.lstrip("*") for word in listed.split()}
        if now[: len(positional)] != positional or keywords - {word.lstrip("*") for word in now}:
            broken[name] = f"took {listed}, and takes {' '.join(now)}"
    assert broken == {}


def test_every_command_has_the_flags_that_it_had(released):
    now = interface.flags()
    lost = {name: set(had.split()) - set(now[name]) for name, had in released["flags"].items()}
    assert {name: flags for name, flags in lost.items() if flags} == {}
