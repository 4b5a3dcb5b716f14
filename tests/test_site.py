"""The built site, as a reader searches it."""

import os
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

import needs


@pytest.fixture
def site(tmp_path):
    build = [sys.executable, "-m", "mkdocs", "build", "--quiet", "--site-dir", tmp_path / "site"]
    subprocess.run(build, cwd=needs.ROOT, check=True)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.slow
def test_a_search_finds_flags_and_names(site):
    chromium = os.environ.get("CHROMIUM") or needs.program("chromium")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page()
        tab.goto(f"{site}/index.html")
        for query, target in {
            "--gate": "commands.html*#revgate-eval",
            "--ask-budget": "commands.html*#revgate-eval",
            "History": "api.html*#revgate_effects.history",
        }.items():
            tab.fill(".md-search__input", "")
            tab.locator(".md-search__input").press_sequentially(query)
            page, anchor = target.split("*")
            links = tab.locator(f".md-search-result__link[href*='{page}'][href*='{anchor}']")
            expect(links.first).to_be_attached(timeout=60_000)
        tab.fill(".md-search__input", "")
        tab.locator(".md-search__input").press_sequentially("--twins")  # A word, but no flag.
        expect(tab.locator(".md-search-result__meta")).to_have_text("No matching documents")
