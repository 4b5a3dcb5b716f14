"""Things that a user's machine may lack. There a test skips, and in CI it fails."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or lacking(f"needs {names[0]}")


def shared(name):
    path = ROOT.parent / "shared" / name
    return path if path.exists() else lacking(f"needs the test data in {path}")
