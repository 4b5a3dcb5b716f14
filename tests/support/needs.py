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
    """Return a path in the test data. A clone that has none of that data skips, even in CI."""
    path = ROOT.parent / "shared" / name
    if not (ROOT.parent / "shared").is_dir():
        pytest.skip(f"needs the test data in {path}")
    return path if path.exists() else lacking(f"needs the test data in {path}")


def live_url():
    """Return the address of a real model. CI builds one from the test data, where it has that."""
    if "REVGATE_LIVE_URL" not in os.environ and not (ROOT.parent / "shared/llm").is_dir():
        pytest.skip("needs a model server: set REVGATE_LIVE_URL")
    return os.environ.get("REVGATE_LIVE_URL") or lacking("REVGATE_LIVE_URL is not set")
