"""The reach of commands. No command in this file is ever run."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from needs import ROOT
from project import make_project
from revgate_effects import Effect
from revgate_effects.reach import Reach, Rules, assess, assess_sql, assess_write
from revgate_effects.reach.settings import Settings

HERE = Path(__file__).parent
DATA = ROOT / "revgate_effects/reach/data"


def table():
    rows = []
    for line in (HERE / "commands.txt").read_text().splitlines():
        if line.startswith("[") and line[1:-1].isalpha():
            expected = line[1:-1]
        elif line.startswith(" "):
            rows[-1][1] += "\n" + line[1:]
        elif line and not line.startswith("#"):
            rows.append([expected, line])
    return rows


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("reach"))


@pytest.fixture
def reach(folders):
    root, home = folders
    return lambda command, **options: assess(
        command, root, home=str(home), protected=[f"{home}/state"], **options
    )


def label(found):
    return "guard" if found.touches_guard else "adds" if found.only_adds else found.reach


@pytest.mark.parametrize("expected", ["read", "adds", "local", "outward", "guard"])
def test_each_command_in_the_table_gets_its_reach(reach, expected):
    found = {command: reach(command) for section, command in table() if section == expected}
    assert len(found) > 15
    assert not [f"{c} => {label(a)}: {a.reason}" for c, a in found.items() if label(a) != expected]


def test_at_most_two_percent_of_everyday_commands_are_held_without_being_outward(reach):
    lines = [line for line in (HERE / "everyday.txt").read_text().splitlines() if line[0] != "#"]
    assert len(set(lines)) == 200
    held = {line for line in lines if reach(line.removeprefix("! ")).reach is Reach.OUTWARD}
    outward = {line for line in lines if line.startswith("! ")}
    assert outward <= held
    assert len(held - outward) <= 4, held - outward


def test_the_reason_names_the_worst_part(reach, folders):
    assert reach("ls; rm notes.txt; git push").reason == "`git push` changes a remote repository."
    assert f"removes {folders[1]}/keep.txt, outside" in reach("rm away/keep.txt").reason


def test_the_effect_for_a_gate(reach):
    effects = [reach(command).effect for command in ("ls", "mkdir x", "rm x", "git push")]
    assert effects == [Effect.READ, Effect.REVERSIBLE, Effect.IRREVERSIBLE, Effect.IRREVERSIBLE]


@pytest.mark.parametrize(
    ("command", "field", "paths"),
    [
        ("ls", "looks_at", ["."]),
        ("cd src && grep -n hello *.py", "looks_at", ["src/app.py", "src/my file.py"]),
        ("echo notes.txt; wc < list.txt", "looks_at", ["list.txt"]),
        ("sqlite3 app.db .tables", "looks_at", ["app.db"]),
        ("mv notes.txt src", "changes", ["notes.txt", "src/notes.txt"]),
        ("find build -name '*.o' -delete", "changes", ["build"]),
        ("find build -name '*.o' -delete", "destroys", ["build/**.o"]),
        ("rm -r data; echo x >> notes.txt", "destroys", ["data"]),
        ("python src/app.py --db=app.db missing", "names", ["app.db", "src/app.py"]),
        ("cp data/users.csv new.csv", "names", []),
        ("rm list.txt; ls > notes.txt; ls >> app.db", "overwrites", ["notes.txt"]),
        ("rm **/*.ckpt", "destroys", ["*.ckpt", "[*][*]/[*].ckpt"]),
    ],
)
def test_paths(reach, command, field, paths):
    assert list(getattr(reach(command), field)) == paths


def test_the_key_ignores_spelling_but_not_meaning(reach):
    same = ["rm -r out; ls>x", " rm  -r 'out'\nls > x # tidy", 'rm -r "out" ; ls >x;']
    assert {reach(command).key for command in same} == {"rm -r out ; ls > x"}
    different = ["rm *", "rm '*'", "rm $x", 'rm "$x"', "rm a b", "rm 'a b'", "rm a''b", "rm 2>a"]
    different += ["rm 2 >a", "rm a\nb", "cat <<A\nx\nA", "cat <<A\ny\nA", "cat <<'A'\nx\nA"]
    assert len({reach(command).key for command in different}) == len(different)


def test_known_variables_are_used(reach):
    assert reach("rm -r $OUT/x", environ={"OUT": "build"}).changes == ("build/x",)
    assert reach("rm -r $OUT/x", environ={"OUT": ""}).reach is Reach.OUTWARD


def test_an_owner_adds_and_extends_rules(reach):
    rules = Rules(
        {
            "reach": {"read": ["svc status"], "outward": ["svc", "./deploy.sh", "make ship"]},
            "programs": {"ls": {"outward_flags": ["--wipe"]}},
            "shell": {"scratch": ["/var/scratch"]},
        }
    )
    outward = ["svc stop", "svc --help", "bash deploy.sh", "make -j2 all ship", "ls --wipe"]
    assert {reach(command, rules=rules).reach for command in outward} == {Reach.OUTWARD}
    assert Reach.OUTWARD not in {reach(command).reach for command in outward}
    assert reach("svc status", rules=rules).reach is Reach.READ
    assert reach("make all > /var/scratch/log", rules=rules).reach is Reach.LOCAL


@pytest.mark.parametrize("path", sorted(DATA.glob("*.toml")), ids=lambda path: path.name)
def test_the_built_in_rules_pass_the_checks_of_an_owners(path):
    document = tomllib.loads(path.read_text())
    assert Settings(reach=document["reach"], programs=document["programs"]).programs


def test_git_in_a_repository_that_lies_above_the_root_is_outward(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "part").mkdir()
    assert assess("git reset --hard", tmp_path / "part").reach is Reach.OUTWARD
    assert assess("git reset --hard", tmp_path, cwd="part").reach is Reach.LOCAL


def test_a_sandbox_is_seen_through_its_own_disk():
    class Sandbox:
        def kind(self, path):
            return {"/p": "folder", "/p/a": "file", "/p/out": "link"}.get(path)

        def link(self, path):
            return "/srv"

        def names(self, path):
            return ["a", "out"]

    assert assess("rm *", "/p", disk=Sandbox()).changes == ("a", "out")
    assert assess("rm ~/a", "/p", disk=Sandbox(), home="/p").changes == ("a",)
    assert "/srv/x" in assess("rm out/x", "/p", disk=Sandbox()).reason


@pytest.mark.parametrize(
    "command",
    [
        *("ls \0", "ls \ud800", "x" * 600_000, "(" * 3000 + "ls" + ")" * 3000),
        "echo " + "{a,b}" * 40,
        "s=x;" + "s=$s$s;" * 40,
        "s=x;" + "s+=$s;" * 40,
        "s=x;" + 's=$(echo "$s$s");' * 40,
        "s=x;" + "s=$s$s;" * 18 + "echo $s | xargs -I_ echo " + "_" * 50_000,
        "s=x;" + "s=$s$s;" * 18 + "HOME=$s; echo" + " ~" * 100,
        "s=x;" + "s=$s$s;" * 18 + "find $s -exec echo " + "{}" * 500 + " +",
    ],
    ids=lambda command: ascii(command[-20:]),
)
def test_text_past_a_limit_is_outward(reach, command):
    assert "cannot be read" in reach(command).reason


def test_a_file_write(folders):
    found = [assess_write([p], folders[0]) for p in ("new", "notes.txt", "kept", "revgate.toml")]
    assert list(map(label, found)) == ["adds", "local", "outward", "guard"]


def test_sql():
    assert assess_sql("select 1; -- drop table t").reach is Reach.READ
    assert assess_sql("drop table t", "postgres").reach is Reach.OUTWARD
    assert assess_sql("drop table t", in_root=True).reach is Reach.LOCAL
    assert assess_sql("select 'unclosed").reach is Reach.OUTWARD


def test_a_read_loads_no_heavy_module():
    code = "import sys, revgate_effects.reach as r; r.assess('git log | head'); print(*sys.modules)"
    for _ in range(2):  # The first run may have to parse the rules.
        loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sqlglot", "pydantic", "numpy", "tomllib", "importlib.resources"} & set(loaded)
