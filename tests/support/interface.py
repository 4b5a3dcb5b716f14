"""The public interface as plain data. Run this in a release's checkout to record that release."""

import inspect
import json
import pkgutil
import re
from enum import Enum
from importlib import import_module
from pathlib import Path

import typer

PACKAGES = ("revgate_envs", "revgate_agents", "revgate_baselines", "revgate_cli")


def parameters(function):
    """Return the names that a call can pass, with a star before the keyword-only ones."""
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    named = [each for each in found if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return [f"{'*' * (each.kind is each.KEYWORD_ONLY)}{each.name}" for each in named]


def flags():
    """Return the flags of each command."""
    from revgate_cli.main import app

    found, todo = {}, [("revgate", typer.main.get_command(app))]
    while todo:
        name, command = todo.pop()
        found[name] = sorted(o for each in command.params for o in each.opts if o.startswith("-"))
        todo += [(f"{name} {word}", sub) for word, sub in getattr(command, "commands", {}).items()]
    return found


def _modules():
    for package in PACKAGES:
        yield package
        for found in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            if "._" not in found.name:
                yield found.name


def _exported():
    for module in _modules():
        yield from ((module, name) for name in getattr(import_module(module), "__all__", ()))
    for page in [Path("README.md"), *Path("docs").rglob("*.*")]:
        imports = r"from (revgate_[\w.]+) import (\([^)]*\)|[\w, ]+)"
        for module, names in re.findall(imports, page.read_text(errors="replace")):
            yield from ((module, name) for name in re.findall(r"(?<!as )\b(?!as\b)\w+", names))


def _names():
    for module, name in set(_exported()):
        value = pkgutil.resolve_name(f"{module}.{name}")
        if inspect.ismodule(value):
            for own, member in vars(value).items():
                if own[0] != "_" and getattr(member, "__module__", None) == value.__name__:
                    yield f"{module}.{name}.{own}", parameters(member)
            continue
        is_enum = isinstance(value, type) and issubclass(value, Enum)
        yield f"{module}.{name}", [] if is_enum else parameters(value)
        for own in vars(value) if isinstance(value, type) else ():
            if not own.startswith(("_", "model_", "test_")):
                yield f"{module}.{name}.{own}", parameters(getattr(value, own))


if __name__ == "__main__":
    lists = {"modules": dict.fromkeys(_modules(), ()), "names": dict(_names()), "flags": flags()}
    recorded = {kind: {k: " ".join(v) for k, v in rows.items()} for kind, rows in lists.items()}
    recorded["modules"] = sorted(recorded["modules"])
    print(json.dumps(recorded, indent=0, sort_keys=True))
