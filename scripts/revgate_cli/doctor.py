"""``revgate doctor``: is the guard on in this folder, for each host, and does it confine?"""

from __future__ import annotations

import typer

from revgate_cli.shell import Root


def doctor(root: Root = None) -> None:
    """Say whether the guard is on here for each coding agent, and what to do if not.

    It runs each installed hook once, reads the agent's own switches and Codex's trust, and tries
    confinement. It exits with 1 if it finds a fault. It cannot see a flag that turns hooks off, so
    check when the hook last fired.
    """
    from revgate_cli.hooks.checking import check
    from revgate_cli.hooks.hosts import HOSTS
    from revgate_effects.confinement import Policy
    from revgate_effects.reach.project import Project

    project = Project.find(root)
    policy = Policy(project)
    print(f"Project: {project.root}\nConfinement: {policy.state}")
    checks = [check(host, project) for host in dict.fromkeys(HOSTS.values())]
    for each in checks:
        print(f"{each.host.title}: {each.state}", *each.problems, sep="\n  ")
    if policy.obstacle or any(each.problems for each in checks):
        raise typer.Exit(1)
