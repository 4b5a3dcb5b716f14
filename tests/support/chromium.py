"""Chromium for the tests of pages. A test module imports the ``browser`` fixture from here."""

import os

import pytest
from playwright.sync_api import sync_playwright

import needs

DESKTOP = {"width": 1280, "height": 720}
PHONE = {"width": 390, "height": 844}
_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def browser():
    program = os.environ.get("CHROMIUM") or needs.program(
        "chromium", "chromium-browser", "google-chrome"
    )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_OFFLINE)
