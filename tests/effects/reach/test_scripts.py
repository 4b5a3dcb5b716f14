"""Scripts that a line runs are read. No command in this file is ever run."""

import json

import pytest

from revgate_effects.reach import Rules, assess

TASKS = """#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
ship() { git push; }
if [ "$2" = --publish ]; then npm publish; fi
[[ "$2" == "--sync" ]] && rsync -a . host:app
case "$1" in
  ship|s) ship ;;
  test) "$RUNNER" tests; rm -r "$SCRATCH"; eval "$(tool init)"; notify send done ;;
  *) rm ../diary.txt ;;
esac
"""
SCRIPTS = {
    "test": "vitest run",
    "release": "npm run build && git push --force",
    "build": "tsc",
    "preship": "gh release create",
    "ship": "echo shipped",
    "db": "dotenv -e .env -- prisma",
    "db:reset": "npm run db -- migrate reset",
    "everything": "run-s build db:*",
    "again": "npm run again",
}


@pytest.fixture
def reach(tmp_path):
    root = tmp_path / "project"
    files = {
        "tidy.sh": "#!/bin/sh\nrm ../diary.txt\n",
        "windows.sh": "\ufeff#!/bin/sh\r\ngit push\r\n",
        "calls.sh": "# caf\udce9\nsh tidy.sh",
        "itself.sh": "sh itself.sh",
        "broken.sh": "if then (",
        "tool.py": "#!/usr/bin/env python\nssh = 1\n",
        "scripts/tasks": TASKS,
        "package.json": json.dumps({"scripts": SCRIPTS}),
        "apps/api/package.json": '{"name": "@shop/api", "scripts": {"wipe": "prisma db push"}}',
        "apps/web/package.json": "[not JSON",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode(errors="surrogateescape"))
    return lambda command, **options: assess(command, root, **options).reach


def test_what_a_script_is_known_to_do_outside_is_outward(reach):
    commands = [
        *("bash tidy.sh", "./tidy.sh", "source tidy.sh", ". ./tidy.sh", "sh -x calls.sh"),
        *("chmod +x tidy.sh && ./tidy.sh", "make && ./tidy.sh", "./windows.sh"),
        *("scripts/tasks ship", "scripts/tasks", "scripts/tasks test --publish"),
        *("scripts/tasks test --sync", 'scripts/tasks "$task"'),
        *("npm run release", "yarn release", "pnpm run --silent release", "bun run ship"),
        *("npm run db -- migrate reset", "pnpm db:reset", "npm run everything"),
        *("cd scripts && npm run release", "npm --prefix apps/api run wipe"),
        *("pnpm --filter api wipe", "npm run wipe -w @shop/api", "yarn workspace @shop/api wipe"),
        "pnpm -r run wipe",
    ]
    assert [command for command in commands if reach(command) != "outward"] == []


def test_the_rest_of_a_script_is_local(reach):
    commands = [
        *("scripts/tasks test", "sh itself.sh", "sh broken.sh", "./tool.py", "sh missing.sh"),
        *("echo ls > tidy.sh; sh tidy.sh", "npm test", "npm run build", "npm run again"),
        *("npm run db -- generate", "npm run wipe", "pnpm --filter web wipe"),
    ]
    assert [command for command in commands if reach(command) != "local"] == []


def test_an_owners_rule_for_a_script_takes_the_place_of_reading_it(reach):
    rules = Rules({"reach": {"local": ["tidy.sh"]}})
    assert {reach(command, rules=rules) for command in ("./tidy.sh", "sh tidy.sh")} == {"local"}
