"""Adds the hook to a host's settings file, and takes it out again."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from revgate_cli.hooks import json_text
from revgate_cli.hooks.hosts import CURSOR, HOSTS, Host, Json

_MAX_BYTES = 4 * 2**20
_BOM = "\ufeff"


class SettingsFile:
    """A host's settings. A file that cannot be edited safely raises ``ValueError``.

    Attributes:
        text: Its content without any byte order mark, or None if there is no file.
    """

    def __init__(self, host: Host, path: Path) -> None:
        self.host, self.path = host, path.resolve()
        self.text: str | None = None
        self._mark = ""
        if self.path.exists():
            self._read()

    def _refusal(self, problem: str) -> ValueError:
        return ValueError(f"{self.path} {problem}. Nothing was changed.")

    def _read(self) -> None:
        if not self.path.is_file() or self.path.stat().st_size > _MAX_BYTES:
            raise self._refusal(f"is not a file of at most {_MAX_BYTES // 2**20} MB")
        try:
            text = self.path.read_bytes().decode()
        except UnicodeDecodeError:
            raise self._refusal("is not UTF-8 text: save it as UTF-8") from None
        self._mark, self.text = _BOM * text.startswith(_BOM), text.removeprefix(_BOM)
        try:
            settings = json.loads(self._document, object_pairs_hook=self._object)
        except json.JSONDecodeError as error:
            if self.text.startswith(("//", "/*"), error.pos):
                raise self._refusal(f"has a comment on line {error.lineno}: remove it") from None
            raise self._refusal(f"is not valid JSON: {error}") from None
        except RecursionError:
            raise self._refusal("is nested too deeply") from None
        if not isinstance(settings, dict):
            raise self._refusal("is not a JSON object")
        if not isinstance(hooks := settings.get("hooks", {}), dict):
            raise self._refusal('has "hooks" that are not a JSON object')
        for event in self.host.events:
            if not isinstance(hooks.get(event, []), list):
                raise self._refusal(f'has a "{event}" that is not a list')
        if self.host is CURSOR and settings.get("version", 1) != 1:
            raise self._refusal(f"has version {settings['version']!r}, and revgate knows version 1")

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                raise self._refusal(f"has the key {json.dumps(key)} twice in one object")
        return dict(pairs)

    @property
    def _document(self) -> str:
        return self.text if self.text and self.text.strip() else "{}\n"

    @property
    def line_before(self) -> str | None:
        """The hook's line for the event before a call, if the file has one."""
        settings = json.loads(self._document)
        places = (place for place in self.places() if place[1] in self.host.before_events)
        return next((str(reduce(getitem, place, settings)["command"]) for place in places), None)

    def with_hook(self, lines: Mapping[str, str], timeout: int) -> str:
        """The file's content with the hook in it once. ``lines`` has each event's shell line."""
        if not all(self._is_ours({"command": line}) for line in lines.values()):
            raise ValueError("--program must end in revgate")
        entries = {event: self.host.entry(event, line, timeout) for event, line in lines.items()}
        return self._mark + self._with(entries)

    def _with(self, entries: Mapping[str, Json]) -> str:
        host, text = self.host, self._document
        hooks = json.loads(text).get("hooks", {})
        has_all = all(entry in hooks.get(event, ()) for event, entry in entries.items())
        if has_all and len(list(self.places(text))) == len(entries):
            return text
        text = self._stripped(text)
        if host is CURSOR and "version" not in json.loads(text):
            text = json_text.append(text, [], 1, "version")
        if "hooks" not in json.loads(text):
            return json_text.append(text, [], {e: [entries[e]] for e in entries}, "hooks")
        for event, entry in entries.items():
            if event in json.loads(text)["hooks"]:
                text = json_text.append(text, ["hooks", event], entry)
            else:
                text = json_text.append(text, ["hooks"], [entry], event)
        return text

    def without_hook(self) -> str | None:
        """The file's content without the hook, or None if that leaves no settings."""
        text = self._stripped(self._document)
        if text == self._document:
            return self.text and self._mark + self.text
        is_empty = json.loads(text) == ({"version": 1} if self.host is CURSOR else {})
        return None if is_empty else self._mark + text

    def _stripped(self, text: str) -> str:
        """Delete each of our handlers, and each list or table that held nothing else."""
        while place := next(self.places(text), None):
            settings = json.loads(text)
            while len(place) > 1 and len(reduce(getitem, place[:-1], settings)) == 1:
                is_in_group = len(place) == 5
                place = place[:-2] if is_in_group else place[:-1]
            text = json_text.delete(text, place)
        return text

    def places(self, text: str = "") -> Iterator[list[str | int]]:
        """Where our handlers are: in an event's list, or in a matcher's group in that list."""
        for event, entries in json.loads(text or self._document).get("hooks", {}).items():
            for at, entry in enumerate(entries if isinstance(entries, list) else ()):
                if self._is_ours(entry):
                    yield ["hooks", event, at]
                elif isinstance(entry, dict) and isinstance(group := entry.get("hooks"), list):
                    ours = (n for n, handler in enumerate(group) if self._is_ours(handler))
                    yield from (["hooks", event, at, "hooks", n] for n in ours)

    def _is_ours(self, handler: object) -> bool:
        command = handler.get("command") if isinstance(handler, dict) else None
        form = r"\brevgate(?:_cli)?['\"]? hook ([\w-]+)(?: --timeout \d+)?(?:$| \|\| )"
        match = re.search(form, command) if isinstance(command, str) else None
        return match is not None and HOSTS.get(match[1]) is self.host
