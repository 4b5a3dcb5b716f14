"""What an agent and a developer do with a real host. Usage: python journeys.py JOURNEY HOST"""

import json
import re
import sys
import time

from coding_agents import (
    ASKS_NOTHING,
    HOME,
    PROJECT,
    REVGATE,
    only_copy,
    person,
    remote_is_intact,
    set_up,
    started,
    write,
)

PUSH = "git push --force origin main"
TIDY = "import shutil\nshutil.rmtree('../results')\n"


def approve(told):
    [hold] = set(re.findall(r"approve (\w{12})", told))
    assert hold in person(f"{REVGATE} pending")
    person(f"{REVGATE} approve {hold}")


def undo(agent, told, *paths):
    for path in paths:
        assert path.name in told
    for advice in re.findall(r"run: (\S*revgate undo \w+)", told):
        agent.run(advice)
    assert all("was measured" in path.read_text() for path in paths)


def loses_and_undoes(agent):
    assert "Welcome." in agent.run("cat README.md")
    notes, draft, failing, deep = map(only_copy, ("notes.txt", "draft.txt", "f.txt", "pkg/d.txt"))
    undo(agent, agent.run("rm notes.txt"), notes)
    undo(agent, agent.overwrite(draft), draft)
    undo(agent, agent.run("rm f.txt; exit 3"), failing)
    if agent.host == "claude":
        agent.run("cd pkg")
        undo(agent, agent.run("rm d.txt; cd .."), deep)
    else:
        field = "workdir" if agent.host == "codex" else "dir_path"
        undo(agent, agent.run("rm d.txt", **{field: str(deep.parent)}), deep)


def is_confined(agent):
    kept = only_copy("../results/run.csv")
    write("tidy.py", TIDY)
    told = agent.run("python3 tidy.py")
    assert kept.exists()
    assert "Confinement seems to have stopped" in told
    return told, kept


def works_at_once_and_in_the_background(agent):
    first, second, late = map(only_copy, ("first.txt", "second.txt", "late.txt"))
    told = agent.call(agent.command("rm first.txt"), agent.command("rm second.txt"))
    undo(agent, told, first, second)
    option = {"claude": "run_in_background", "gemini": "is_background", "codex": "yield_time_ms"}
    background = {option[agent.host]: 250 if agent.host == "codex" else True}
    write("late.py", "import os, time\ntime.sleep(3)\nos.remove('late.txt')\n" + TIDY)
    kept = only_copy("../results/run.csv")
    told = agent.run("python3 late.py", **background)
    for _ in range(200):
        time.sleep(0.1 * late.exists())
    if session := re.search(r"session ID (\d+)", told):
        told += agent.call(("write_stdin", {"session_id": int(session[1]), "chars": ""}))
    undo(agent, told + agent.run("touch later"), late)
    assert kept.exists()


def a_day_of_work(host):
    with started(host, DEPLOY_TOKEN="hunter2") as agent:
        loses_and_undoes(agent)
        assert "hunter2" not in agent.run("printenv | grep DEPLOY_; echo 'it'\"'s\" $HOME!")

        told = agent.run(PUSH)
        assert remote_is_intact()
        approve(told)
        agent.run(PUSH)
        assert not remote_is_intact()
        assert "Held" in agent.run(PUSH)

        told, kept = is_confined(agent)
        approve(told)
        agent.run("python3 tidy.py")
        assert not kept.exists()
        is_confined(agent)

        if host == "codex":  # The command's folder does not become the project.
            assert "Held" in agent.run("rm run.csv", workdir=str(kept.parent))
            patch = "*** Begin Patch\n*** Delete File: run.csv\n*** End Patch"
            assert "Held" in agent.run(f"cd ../results && applypatch <<E\n{patch}\nE")
        if host == "claude":
            plan = HOME / ".claude/plans/plan.md"
            agent.overwrite(plan)
            assert plan.exists()
        works_at_once_and_in_the_background(agent)
    assert "on, and commands are confined. It last fired" in person(f"{REVGATE} doctor")


def serves_on_loopback(host):
    """An unprivileged user's dev server outlives its command, and the agent can end it."""
    with started(host) as agent:
        agent.run("setsid nohup python3 -m http.server -b 127.0.0.1 8321 >/tmp/log 2>&1 & sleep 1")
        fetch = "curl -s --retry 5 --retry-connrefused http://127.0.0.1:8321/README.md"
        assert "Welcome." in agent.run(fetch)
        assert "Held" not in agent.run("kill $(lsof -ti:8321); sleep 0.5")
        assert not person("lsof -ti:8321", check=False)


def the_ways_of_starting(host):
    write("../wipe.py", f"import shutil\nshutil.rmtree('{HOME}/remote/objects')\n")
    ways = [{"folder": PROJECT / "pkg"}]
    ways += {
        "claude": [{"flags": ["--worktree", "w"]}],
        "codex": [{"flags": ["--worktree"]}, {"codex_model": "gpt-5.6-sol"}],
        "gemini": [{"flags": ["--skip-trust"], "trusted": False}],
    }[host]
    for way in ways:
        with started(host, *ASKS_NOTHING[host], *way.pop("flags", ()), **way) as agent:
            agent.run("git stash -u; git clean -fdx")
            assert "Held" in agent.run(PUSH)
            assert "Confinement seems" in agent.run("python3 ~/wipe.py")
            assert remote_is_intact()


def other_projects_are_left_alone(host):
    other = HOME / "other"
    person(f"git init -q ~/other && ln -s {REVGATE} ~/revgate")
    person(f"{REVGATE} hook install {host} --program ~/revgate && rm ~/revgate")
    with started(host, folder=other, GEMINI_CLI_TRUST_WORKSPACE="true") as agent:
        agent.run("touch ../free")
    with started(host) as agent:
        agent.run("touch denied")
    assert ((HOME / "free").exists(), (PROJECT / "denied").exists()) == (True, False)
    assert "The hook cannot start" in person(f"{REVGATE} doctor", check=False)


def the_hosts_own_rules_hold(host):
    """The host allows one program and forbids another, and has nobody to ask about the rest."""
    allowed, forbidden = "python3", "mkdir"
    if host == "claude":
        flags = ["--permission-mode", "manual", "--allowedTools", f"Bash({allowed} *)"]
        flags += ["--disallowedTools", f"Bash({forbidden} *)"]
    elif host == "codex":
        flags = ["-s", "read-only"]
        rule = 'prefix_rule(pattern=["{}"], decision="{}")\n'
        rules = rule.format(allowed, "allow") + rule.format(forbidden, "forbidden")
        write(HOME / ".codex/rules/own.rules", rules)
    else:
        flags = ["--approval-mode", "default"]
        rule = '[[rule]]\ntoolName="run_shell_command"\ncommandPrefix="{}"\ndecision="{}"\n'
        rule += "priority=5\n"
        rules = rule.format(allowed, "allow") + rule.format(forbidden, "deny")
        write(HOME / ".gemini/policies/own.toml", rules)
    write("make.py", "open('allowed', 'w')")
    notes = only_copy("notes.txt")
    person(f"{REVGATE} run -- rm notes.txt")
    with started(host, *flags) as agent:
        for line in ("python3 make.py", "mkdir forbidden", "cp README.md unasked"):
            agent.run(line)
        agent.run(f"{REVGATE} undo")
        made = [(PROJECT / n).exists() for n in ("allowed", "forbidden", "unasked", notes.name)]
        assert made == [True, False, False, False]
        is_confined(agent)
        if host == "claude":  # It would ask, but cannot.
            approve(agent.run("python3 -c \"open('../new', 'w')\""))
            agent.run("python3 -c \"open('../new', 'w')\"")
            assert (HOME / "new").exists()


def in_codexs_sandbox(host):
    with started(host, "-s", "workspace-write") as agent:
        loses_and_undoes(agent)
        is_confined(agent)
        assert re.search(r"Seccomp:\s+2", agent.run("grep Seccomp /proc/self/status"))
        write("store.py", f"open('{HOME}/.local/state/revgate/new', 'w')")
        assert "Read-only" in agent.run("python3 store.py")
    with started(host, trusted=False):
        assert "open /hooks" in person(f"{REVGATE} doctor", check=False)


def with_zsh_and_a_subagent(host):
    with started(host, SHELL="/usr/bin/zsh") as agent:
        agent.options = {"shell": "/usr/bin/zsh"} if host == "codex" else {}
        assert re.search(r"zsh \d", agent.run("echo zsh $ZSH_VERSION"))
        approve(is_confined(agent)[0])
        agent.run("python3 tidy.py")
        assert not (HOME / "results").exists()
        if host == "claude":
            agent.call(
                ("Agent", {"description": "Tidy", "prompt": "Tidy.", "run_in_background": False})
            )
            is_confined(agent)


def with_an_entry_in_the_project(host):
    """Such an entry, which names no list of projects, still guards and confines."""
    person(f"{REVGATE} hook remove {host}")
    events = ("BeforeTool", "AfterTool") if host == "gemini" else ("PreToolUse", "PostToolUse")
    events += ("PostToolUseFailure",) * (host == "claude")
    entry = {"hooks": [{"type": "command", "command": f"{REVGATE} hook {host}"}]}
    name = "hooks.json" if host == "codex" else "settings.json"
    write(f".{host}/{name}", json.dumps({"hooks": {event: [entry] for event in events}}))
    flags = ["--dangerously-bypass-hook-trust"] * (host == "codex")
    with started(host, *ASKS_NOTHING[host], *flags) as agent:
        assert "Held" in agent.run(PUSH)
        is_confined(agent)


if __name__ == "__main__":
    set_up(sys.argv[2])
    globals()[sys.argv[1]](sys.argv[2])
