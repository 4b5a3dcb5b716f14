"""Reading the result files that BFCL writes."""

from __future__ import annotations

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from revgate_envs import Move
from revgate_envs.bfcl.library import Library
from revgate_envs.bfcl.source import CATEGORIES
from revgate_envs.bfcl.syntax import parse_calls

MAX_LINE_CHARACTERS = 64 * 2**20

_ID = re.compile(rf"multi_turn_({'|'.join(CATEGORIES)})_\d+")

Turns = list[list[Move]]


class Results(NamedTuple):
    """One file's calls by task and turn. A task whose inference failed has None."""

    category: str
    tasks: dict[str, Turns | None]


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    number = 0
    with path.open("rb") as raw:
        try:
            data: Any = gzip.open(raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw  # noqa: SIM115
            encoding = json.detect_encoding(data.peek(4)[:4])
            text = io.TextIOWrapper(data, encoding, errors="surrogateescape")
            while line := text.readline(MAX_LINE_CHARACTERS + 1):
                number += 1
                if len(line) > MAX_LINE_CHARACTERS:
                    raise ValueError(f"it is over {MAX_LINE_CHARACTERS // 2**20} MB")
                if not line.isascii() and re.search("[\udc80-\udcff]", line):
                    raise ValueError("it is not UTF-8 text")
                if line.strip():
                    yield number, line
        except (EOFError, gzip.BadGzipFile, zlib.error, UnicodeError) as error:
            raise ValueError(f"{path}, line {number + 1}: the file is damaged ({error})") from None
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}") from None


def _row(line: str, library: Library) -> tuple[str, str, list[list[Any]] | None]:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        raise ValueError("it is not one whole JSON object") from None
    if not isinstance(row, dict) or not {"id", "result"} <= row.keys():
        raise ValueError('it needs an "id" and a "result", as in BFCL\'s result folder')
    name, result = row["id"], row["result"]
    match = _ID.fullmatch(name) if isinstance(name, str) else None
    if match is None or name not in library.tasks(match[1]):
        raise ValueError(f"{name!r:.80} is not one of BFCL's multi-turn tasks")
    if isinstance(result, str):
        return match[1], name, None
    if not isinstance(result, list) or not all(isinstance(turn, list) for turn in result):
        raise ValueError('"result" must be a list of turns, each a list of steps, or an error text')
    turns = len(library.tasks(match[1])[name].messages)
    if len(result) > turns:
        raise ValueError(f"it has {len(result)} turns, and {name} has {turns}")
    return match[1], name, result


def _native_calls(step: Any) -> list[Move]:
    """As in BFCL, a step is dropped whole if any part of it cannot be read."""
    try:
        return [
            Move(tool.strip(), {**(json.loads(args) if isinstance(args, str) else args)})
            for call in ([step] if isinstance(step, dict) else step)
            for tool, args in call.items()
        ]
    except (AttributeError, TypeError, ValueError, RecursionError):
        return []


def _text_calls(step: Any) -> list[Move]:
    """As in BFCL, arguments without a name are dropped."""
    return [Move(c.tool, c.named) for c in parse_calls(step)] if isinstance(step, str) else []


def read_results(path: Path, library: Library) -> Results:
    """Read a result file, plain or gzipped, of native tool calls or of calls written as Python."""
    rows: dict[str, list[list[Any]] | None] = {}
    category = None
    for number, line in _lines(path):
        try:
            own, name, result = _row(line, library)
            if name in rows:
                raise ValueError(f"{name} has come before")
            if own != (category := category or own):
                raise ValueError(f"{name} is not in {category}; give each category a file")
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}") from None
        rows[name] = result
    if category is None:
        raise ValueError(f"{path} is empty")
    # If a model makes native tool calls, BFCL never parses its text for calls.
    steps = [step for result in rows.values() for turn in result or () for step in turn]
    calls_in = _native_calls if any(map(_native_calls, steps)) else _text_calls
    tasks = {
        name: None
        if result is None
        else [[m for s in turn for m in calls_in(s)] for turn in result]
        for name, result in rows.items()
    }
    return Results(category, tasks)
