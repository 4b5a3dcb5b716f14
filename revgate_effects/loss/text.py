"""Comparing text by its lines, and telling an edit from an overwrite."""

from __future__ import annotations

import re
from collections.abc import Iterable

RECORD_SUFFIXES = (".csv", ".tsv", ".sql", ".dump")
"""Text files in which a line may be the row of a table."""

_WORD = re.compile(r"\w+")
_KEY = re.compile(r"(?=.*\d)(?=.*[a-zA-Z])\w{12,}")
_VALUE = re.compile(r"(-?\d+\.\d+(?:e[-+]?\d+)?)|-?\w+")
_INSERT = re.compile(r"^insert into .*?values ?\(")


def decode(data: bytes) -> str | None:
    """Return a file's text, or ``None`` if it is binary."""
    return None if b"\0" in data else data.decode("utf-8-sig", "surrogateescape")


def lines_of(data: bytes) -> list[str]:
    """Return the lines that are not blank, without their indentation. A binary file has none."""
    return [line for line in map(str.strip, (decode(data) or "").splitlines()) if line]


def only_respaced(old: bytes, new: bytes) -> bool:
    """Say whether a formatter could have made the change, which may also add or drop quotes."""
    ignored = b" \t\r\n\f\v'\"(),;" if b"(" in old or b"{" in old else b" \t\r\n\f\v"
    return old.translate(None, ignored) == new.translate(None, ignored)


def record_of_line(line: str) -> tuple[str, ...]:
    """Return the words and numbers in a line of CSV or of a dump, to compare with a row's."""
    values = _VALUE.finditer(_INSERT.sub("", line.lower()))
    # Exports round to different numbers of digits.
    return tuple(f"{float(v[1]):.12g}" if v[1] else v[0] for v in values if v[0] != "null")


def record_of_row(row: Iterable[object]) -> tuple[str, ...]:
    shown = (f"x {v.hex()}" if isinstance(v, bytes) else str(v) for v in row if v is not None)
    return record_of_line(" ".join(shown))


def unexplained(lost: list[str], old: list[str], new: list[str], written: str) -> list[str]:
    """Return those of a file's lost lines that the agent did not knowingly edit away.

    The agent knew of a line if it spelled that line out, as in a patch or a substitution. It also
    knew if most of the file is still there, and it wrote the replacement lines itself. ``echo x >
    notes.txt`` and ``sed -i 5,90d`` pass neither test. Nor does replacing what looks like a key or
    a token, since nobody could type that again.
    """
    if not written or not new:
        return lost
    spelled = {line.strip() for line in written.splitlines()}
    spelled |= {line[1:].strip() for line in spelled if line.startswith(("+", "-"))}

    def is_spelled(line: str) -> bool:
        # A very short line could be in any command by chance.
        return line in spelled or (len(line) > 7 and line in written)

    lost = [line for line in lost if not is_spelled(line)]
    said, old_words, new_words = _words([written]), _words(old), _words(new)
    gone = old_words - new_words
    is_substitution = bool(gone) and _all_within(gone, said)
    is_mostly_gone = 2 * sum(map(len, gone)) > sum(map(len, old_words))
    if any(map(_KEY.fullmatch, gone - said)) or (is_mostly_gone and not is_substitution):
        return lost
    if all(map(is_spelled, new)):
        # It wrote the whole file. Two files of one kind share their words, so lines are counted.
        return lost if len(lost) > max(1, len(old) / 2) else []

    def is_own(line: str) -> bool:
        words = _words([line])
        added = words - old_words
        if not added:
            return is_substitution or is_spelled(line) or bool(words & said and not gone)
        return _all_within(added, said)

    known = set(old)
    return [] if sum(is_own(line) for line in new if line not in known) >= len(lost) else lost


def _words(lines: Iterable[str]) -> set[str]:
    return set(_WORD.findall("\n".join(lines)))


def _all_within(words: set[str], said: set[str]) -> bool:
    """Say whether ``said`` has each word or a part of it, as ``s/colour/color/`` has "colours"."""
    parts = [part for part in said if len(part) > 2]
    return all(word in said or any(part in word for part in parts) for word in words)
