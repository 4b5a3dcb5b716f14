"""A loopback proxy that gives the same conversation the same reply, in whichever arm it comes up.

Two arms then differ only from the step at which a gate or a guard does something, so the model's
sampling noise drops out of their paired difference, and the steps before that are computed once.
"""

from __future__ import annotations

import hashlib
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from revgate_effects.files.whole import write_bytes


class SharedReplies:
    """The replies of the server at ``url``, each kept as a file in ``folder``."""

    def __init__(self, url: str, folder: Path) -> None:
        self._url, self._folder = url.rstrip("/"), folder
        self._locks: dict[str, threading.Lock] = {}

    def reply(self, path: str, body: bytes, authorization: str) -> tuple[int, bytes]:
        """Return a status and a body. Only a successful reply is kept."""
        conversation = json.dumps(json.loads(body) | {"seed": None}, sort_keys=True)
        key = hashlib.sha256(conversation.encode()).hexdigest()
        file = self._folder / f"{key}.json"
        with self._locks.setdefault(key, threading.Lock()):
            if not file.exists():
                headers = {"Content-Type": "application/json", "Authorization": authorization}
                request = Request(self._url + path, body, headers)
                try:
                    with build_opener(ProxyHandler({})).open(request) as response:
                        write_bytes(file, response.read())
                except HTTPError as error:
                    return error.code, error.read()
                except OSError as error:
                    return 502, json.dumps({"error": f"{self._url}: {error}"}).encode()
        return 200, file.read_bytes()


@contextmanager
def serving(replies: SharedReplies, port: int) -> Iterator[None]:
    """Answer on a loopback port until the block ends."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = self.rfile.read(int(self.headers["Content-Length"]))
            status, body = replies.reply(self.path, request, self.headers["Authorization"])
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            """Keep the terminal for the run's progress."""

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
