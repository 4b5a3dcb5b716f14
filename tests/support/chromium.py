"""Chromium for the tests of pages. A test module imports the ``browser`` fixture from here."""

import base64
import os
from itertools import combinations
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import needs

DESKTOP = {"width": 1280, "height": 720}
PHONE = {"width": 390, "height": 844}
BOXES = """selector => [...document.querySelectorAll(selector)].map(element => {
    const {left, right, top, bottom} = element.getBoundingClientRect();
    return {left, right, top, bottom, text: element.textContent, style: element.style.cssText};
})"""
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


def open_page(browser, path, size=DESKTOP, **options):
    tab = browser.new_page(viewport=size, offline=True, **options)
    tab.goto(Path(path).resolve().as_uri(), timeout=120_000)
    return tab


def overlap(one, other, slack=1.5):
    """Say whether two boxes overlap. A line's box is a little taller than its letters."""
    across = min(one["right"], other["right"]) - max(one["left"], other["left"])
    down = min(one["bottom"], other["bottom"]) - max(one["top"], other["top"])
    return across > 0 and down > slack


def check_pictures(browser, tab):
    """Check that no label is covered or cut off, and that no point hides another."""
    images = tab.evaluate("[...document.images].map(image => [image.alt, image.src])")
    viewer = browser.new_page(offline=True)
    for name, address in images:
        viewer.set_content(base64.b64decode(address.partition(",")[2]).decode())
        [frame], labels = (viewer.evaluate(BOXES, selector) for selector in ("svg", "text"))
        points = viewer.evaluate(BOXES, "[id^=point] use")
        assert labels
        for label in labels:
            assert frame["left"] <= label["left"] < label["right"] <= frame["right"], (name, label)
            assert frame["top"] <= label["top"] < label["bottom"] <= frame["bottom"], (name, label)
            assert not any(overlap(label, point) for point in points), (name, label)
        for one, other in combinations(labels, 2):
            assert not overlap(one, other), (name, one, other)
        for one, other in combinations(points, 2):
            if overlap(one, other):
                assert all("fill-opacity: 0" in point["style"] for point in (one, other)), name
                assert max(abs(one[side] - other[side]) for side in ("left", "right")) > 2, name
    return [name for name, _ in images]
