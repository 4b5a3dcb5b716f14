"""Adds the hook to a host's settings file in one project, and takes it out again."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from revgate_cli.hooks import json_text
from revgate_cli.hooks.hosts import CURSOR, DEFAULT_TIMEOUT, HOSTS, Host
from revgate_effects.files.whole import replacing

_MAX_BYTES = 4 * 2**20
_BOM = "\ufeff"


class SettingsFile:
    """A host's settings in a project. A file that cannot be edited safely raises ``ValueError``.

    Attributes:
        text: Its content without any byte order mark, or None if there is no file.
    """

    def __init__(self, host: Host, root: Path) -> None:
        self.host, self.path = host, (root / host.settings_file).resolve()
        if root == Path.home().resolve():
            raise ValueError(f"{root} is your home folder: run this in a project")
        if not self.path.is_relative_to(root):
            raise self._refusal(f"is a link to {self.path}, outside the project")
        self.text: str | None = None
        self._mark = ""
        if self.path.exists():
            self._read()

    def _refusal(self, problem: str) -> ValueError:
        return ValueError(f"{self.host.settings_file} {problem}. Nothing was changed.")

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
        for event in (*self.host.before_events, *self.host.after_events):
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
    def disables_hooks(self) -> bool:
        settings = json.loads(self._document)
        return bool(settings.get("disableAllHooks")) or any(
            isinstance(table := settings.get(name), dict) and table.get("enabled") is False
            for name in ("hooksConfig", "hooks")
        )

    def with_hook(self, program: str, timeout: int) -> str:
        """The text with the hook in it once. ``program`` is the command that starts revgate."""
        host, text = self.host, self._document
        command = f"{program} hook {host.name}"
        command += f" --timeout {timeout}" if timeout != DEFAULT_TIMEOUT else ""
        if not self._is_ours({"command": command}):
            raise ValueError(f"--program must end in revgate, and {program!r} does not")
        entries = {
            event: host.entry(command, timeout, event in host.before_events)
            for event in (*host.before_events, *host.after_events)
        }
        hooks = json.loads(text).get("hooks", {})
        has_all = all(entry in hooks.get(event, ()) for event, entry in entries.items())
        if has_all and len(list(self._places(text))) == len(entries):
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
        """The text without the hook, or None if that leaves no settings."""
        text = self._stripped(self._document)
        if text == self._document:
            return self.text
        is_empty = json.loads(text) == ({"version": 1} if self.host is CURSOR else {})
        return None if is_empty else text

    def _stripped(self, text: str) -> str:
        """Delete each of our handlers, and each list or table that held nothing else."""
        while place := next(self._places(text), None):
            settings = json.loads(text)
            while len(place) > 1 and len(reduce(getitem, place[:-1], settings)) == 1:
                is_in_group = len(place) == 5
                place = place[:-2] if is_in_group else place[:-1]
            text = json_text.delete(text, place)
        return text

    def _places(self, text: str) -> Iterator[list[str | int]]:
        """Where our handlers are: in an event's list, or in a matcher's group in that list."""
        for event, entries in json.loads(text).get("hooks", {}).items():
            for at, entry in enumerate(entries if isinstance(entries, list) else ()):
                if self._is_ours(entry):
                    yield ["hooks", event, at]
                elif isinstance(entry, dict) and isinstance(group := entry.get("hooks"), list):
                    ours = (n for n, handler in enumerate(group) if self._is_ours(handler))
                    yield from (["hooks", event, at, "hooks", n] for n in ours)

    def _is_ours(self, handler: object) -> bool:
        command = handler.get("command") if isinstance(handler, dict) else None
        form = r"\brevgate(?:_cli)?['\"]? hook ([\w-]+)(?: --timeout \d+)?(?: \|\| exit 2)?$"
        match = re.search(form, command) if isinstance(command, str) else None
        return match is not None and HOSTS.get(match[1]) is self.host

    def save(self, text: str | None) -> None:
        """Replace the file in one step and keep its permissions, or delete it for None."""
        if text is None:
            self.path.unlink()
            with suppress(OSError):  # The folder holds other files.
                self.path.parent.rmdir()
            return
        with replacing(self.path) as file:
            if self.path.exists():
                Path(file.name).chmod(self.path.stat().st_mode)
            file.write(self._mark + text)
