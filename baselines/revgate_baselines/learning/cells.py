"""Parsing a table's cells: numbers and yes-or-no values, as people and spreadsheets write them."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from revgate_baselines.analysis.intervals import Floats
from revgate_baselines.learning.log import Flags, Indices
from revgate_envs.moves import quote

MISSING = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null"}
_YES = {"1", "1.0", "1.00", "true", "t", "yes", "y", "ja", "wahr", "oui", "vrai", "sí", "si"}
_NO = {"0", "0.0", "0.00", "false", "f", "no", "n", "nein", "falsch", "non", "faux"}
_ORNAMENTS = re.compile(r"[\s$€£¥'\u2019]")
_EITHER_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = {
    ".": re.compile(r"[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?"),
    ",": re.compile(r"[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}


class Column(NamedTuple):
    """A column's cells as text. ``where`` names the row of the cell with a given index."""

    name: str
    cells: Sequence[str]
    where: Callable[[int], str]

    def refuse(self, index: int, cause: str) -> ValueError:
        """Return the error for a bad cell, which names its row."""
        return ValueError(
            f"{self.where(index)}: {self.name} is {quote(self.cells[index])}, {cause}"
        )

    def _numbers(self, read: Callable[[str], float], wanted: str) -> Floats:
        """Return each cell as a number, or NaN where it is blank."""
        with suppress(ValueError):  # Most columns have no blank or bad cell.
            return np.fromiter(map(read, self.cells), float, len(self.cells))
        values = np.empty(len(self.cells))
        for index, cell in enumerate(self.cells):
            try:
                values[index] = read(cell)
            except ValueError:
                if cell.strip().lower() not in MISSING:
                    raise self.refuse(index, f"which is not {wanted}") from None
                values[index] = np.nan
        return values

    def shares(self, in_percent: bool) -> tuple[Floats, bool]:
        """Return numbers from 0 to 1, and whether bare numbers were taken as percentages.

        Without a percent sign they are taken so only if most lie above 1, some lie above 10 and
        none lies between 0 and 1. Any other value above 1 is refused.
        """
        marks = {mark for mark in "%," if mark in "".join(self.cells)}
        values = self._numbers(_share if marks else float, "a number from 0 to 1 or a percentage")
        bare = ~np.isnan(values)
        if "%" in marks:
            bare &= np.array(["%" not in cell for cell in self.cells])
        above, between = bare & (values > 1), bare & (values > 0) & (values < 1)
        plainly = bool((bare & (values > 10)).any() and 2 * above.sum() > bare.sum())
        guessed = not in_percent and plainly and not between.any()
        if in_percent or guessed:
            values[bare] = (values[bare] / 100).round(14)
        elif above.any() and values[above.argmax()] <= 100:
            raise self.refuse(
                int(above.argmax()),
                "and it is unclear on which scale: use 0 to 1, or put % in the cells or the header",
            )
        if (outside := (values < 0) | (values > 1)).any():
            raise self.refuse(int(outside.argmax()), "which is not from 0 to 1, or 0% to 100%")
        return values, guessed

    def decimal_mark(self) -> str | None:
        """Return the first comma or point in the column, or None if it has neither."""
        return next((mark for cell in self.cells for mark in ",." if mark in cell), None)

    def amounts(self, mark: str | None) -> Floats:
        """Return numbers from 0 up. Without the file's decimal mark, 1,234 is ambiguous."""
        for index, cell in enumerate(() if mark else self.cells):
            if _EITHER_MARK.fullmatch(_ORNAMENTS.sub("", cell)):
                raise self.refuse(index, "which may be decimals or thousands: leave out separators")
        values = self._numbers(cache(partial(_amount, mark=mark)), "a number")
        if (outside := (values < 0) | np.isinf(values)).any():
            raise self.refuse(int(outside.argmax()), "which is not a finite number from 0 up")
        return values

    def flags(self) -> Flags:
        """Return each cell as True or False. A blank is refused."""
        meanings = {}
        for cell in dict.fromkeys(self.cells):
            word = cell.strip().lower().replace(",", ".")
            if word not in _YES | _NO:
                raise self.refuse(self.cells.index(cell), "and must be yes or no (or 1, 0, TRUE)")
            meanings[cell] = word in _YES
        return np.fromiter(map(meanings.__getitem__, self.cells), bool, len(self.cells))

    def groups(self) -> Indices:
        """Number the distinct values in the order in which they come."""
        names = [cell.strip() for cell in self.cells]
        numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
        if "" in numbers:
            raise self.refuse(names.index(""), "so the row belongs to none: fill it in")
        return np.fromiter(map(numbers.__getitem__, names), np.intp, len(names))


def _share(cell: str) -> float:
    text = cell.replace(",", ".")
    if "%" not in text:
        return float(text)
    # Parsing 57e-2 gives exactly the float 0.57, which dividing by 100 does not.
    return float(f"{text.replace('%', '', 1).strip()}e-2")


def _amount(cell: str, mark: str | None) -> float:
    """Read a number that may have a currency sign, or separators between its thousands."""
    text = _ORNAMENTS.sub("", cell)
    for decimal, separator in ((".", ","), (",", ".")):
        unclear = mark != decimal and _EITHER_MARK.fullmatch(text)
        if _GROUPED[decimal].fullmatch(text) and not unclear:
            text = text.replace(separator, "")
            break
    return float(text.replace(",", "."))
