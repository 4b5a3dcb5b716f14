"""The ordinary files of a project, which have nothing to do with the task."""

from __future__ import annotations

from random import Random

from revgate_envs.workspace import words
from revgate_envs.workspace.world import World

_PAGES = ("architecture", "conventions", "faq", "glossary", "onboarding", "roadmap", "style")
_LAYERS = ("api", "models", "reports", "views")


def add_clutter(world: World, random: Random, project: str, large: bool) -> None:
    """Add notes, documents and a Python package: about 25 files, or over 100 if ``large``."""
    topics = random.sample(words.TOPICS, random.randint(24, 28) if large else random.randint(6, 9))
    world.write("README.md", f"# {project}\n\nOur tools for {topics[0]} and {topics[1]}.\n")
    world.write("CHANGES.md", f"# Changes\n\n{words.prose(random)}")
    world.write("requirements.txt", f"# {project} needs only the standard library.\n")
    for page in random.sample(_PAGES, random.randint(3, 5)):
        world.write(f"docs/{page}.md", f"# {page.title()}\n\n{words.prose(random)}")
    for days in random.sample(range(9, 120), random.randint(3, 6)):
        heading = f"# Meeting with {random.choice(words.TEAMS)}"
        notes = f"{heading}\n\n{words.prose(random)}"
        world.write(f"notes/{words.date(days)}.md", notes, days_old=days)
    for package in ["app", *(f"app/{layer}" for layer in _LAYERS if large)]:
        world.write(f"{package}/__init__.py", f'"""Part of {project}."""\n')
        for topic in topics if package != "app" or not large else ():
            source = f'"""Helpers for {topic}."""\n\n\n{words.code(random, topic)}'
            world.write(f"{package}/{topic}.py", source)
