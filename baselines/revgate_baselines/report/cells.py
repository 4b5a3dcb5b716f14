"""Tables of text, which the terminal and the page both show, and how their cells are written."""

from __future__ import annotations

import unicodedata
from collections.abc import Mapping
from typing import Any, NamedTuple

from revgate_baselines.analysis.intervals import Interval

Arm = Mapping[str, Any]
"""An arm as ``analyse`` describes it."""

_LONGEST_CELL = 32_000  # A spreadsheet's cell holds 32,767 characters.
_INVISIBLE = ("Cc", "Cs", "Zl", "Zp")
_REORDERING = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def visible(text: str) -> str:
    """Escape the characters that could control a terminal or reorder a line."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(
        ascii(c)[1:-1]
        if c not in "\n\t" and (unicodedata.category(c) in _INVISIBLE or c in _REORDERING)
        else c
        for c in text
    )


class Cell(NamedTuple):
    """A value, and its interval or a remark in smaller print.

    Attributes:
        estimate: The unrounded numbers, for CSV.
        shows_interval: Whether ``detail`` is the estimate's interval.
        link: Where on the page the cell leads.
    """

    value: str
    detail: str = ""
    estimate: Interval | None = None
    shows_interval: bool = False
    link: str = ""

    @property
    def text(self) -> str:
        """The value and the detail on one line."""
        return ", ".join(filter(None, (self.value, self.detail)))


UNDEFINED = Cell("n/a")


class Table(NamedTuple):
    """A table with a title and a note below it. The first cell of each row names that row."""

    title: str
    note: str
    header: list[str]
    rows: list[list[Cell]]

    @property
    def caption(self) -> str:
        """The note, after a key to the intervals and the "n/a" if the table has any."""
        cells = [cell for row in self.rows for cell in row]
        key = {
            "The two numbers with an estimate are its 95% interval.": any(
                cell.shows_interval for cell in cells
            ),
            "n/a means not defined.": UNDEFINED in cells,
        }
        return " ".join([self.note, *(text for text, applies in key.items() if applies)]).strip()

    def without_undefined_columns(self) -> Table:
        """Return the table without the columns in which every cell is "n/a"."""
        kept = [
            place
            for place in range(len(self.header))
            if not place or any(row[place] != UNDEFINED for row in self.rows)
        ]
        rows = [[row[place] for place in kept] for row in self.rows]
        return self._replace(header=[self.header[place] for place in kept], rows=rows)


def as_spreadsheet_text(text: str) -> str:
    """Keep text text: a spreadsheet would run a cell that starts like a formula."""
    text = visible(text)[:_LONGEST_CELL]
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def cell(interval: Interval | None, percent: bool = False, sign: str = "") -> Cell:
    """Format an estimate. One that is undefined is "n/a", never 0."""
    if interval is None:
        return UNDEFINED
    largest = max(abs(end or 0) for end in (interval["mean"], interval["low"], interval["high"]))
    scale, digits = (100, 1) if percent else (1, 2 if largest < 100 else 0)
    needed = _digits_for(interval["mean"], digits) if percent and not sign else digits
    value = f"{scale * interval['mean']:{sign}z.{needed}f}{'%' if percent else ''}"
    if interval["low"] is None or interval["high"] is None:
        return Cell(value, estimate=interval)
    low, high = (f"{scale * end:z.{digits}f}" for end in (interval["low"], interval["high"]))
    return Cell(value, f"{low}, {high}", interval, shows_interval=True)


def amount(number: float | None, text: str) -> Cell:
    """Return a cell for a number that has no interval, and is None if it is unknown."""
    return Cell(
        text, estimate=None if number is None else Interval(mean=number, low=None, high=None)
    )


def whole_number(count: int) -> Cell:
    return amount(count, f"{count:,}")


def difference(interval: Interval | None, of_shares: bool) -> Cell:
    """Format a difference with its sign. One between shares is in percentage points."""
    found = cell(interval, of_shares, "+")
    return found._replace(value=found.value.replace("%", " pp"))


def _digits_for(share: float, digits: int) -> int:
    """Add digits until only 0 and 1 themselves come out as 0% and 100%."""
    size = round(100 * abs(share), 9)
    while size not in (0, 100) and round(size, digits) in (0, 100):
        digits += 1
    return digits


def points(share: float, digits: int = 1) -> str:
    """Write a share in hundredths, for a sentence."""
    return f"{100 * share:z.{_digits_for(share, digits)}f}".removesuffix(".0")


def percent(share: float, digits: int = 1) -> str:
    return f"{points(share, digits)}%"


def percent_range(interval: Mapping[str, Any]) -> str:
    """Write the interval of a share, in whole percent where that hides nothing much."""
    ends = interval["low"], interval["high"]
    return " to ".join(percent(end, 1 if end < 0.1 else 0) for end in ends)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def sentences(*parts: str) -> str:
    """Join the parts that are not empty, each with a capital letter."""
    return " ".join(part[0].upper() + part[1:] for part in parts if part)


def short(name: str, limit: int) -> str:
    """Make a name one line of plain text, cut in the middle, since both ends tell names apart."""
    name, half = " ".join(visible(name).split()), (limit - 3) // 2
    return name if len(name) <= limit else f"{name[:half]}...{name[half + 3 - limit :]}"


def money(cost: float | None) -> str:
    """Format a cost, in whatever currency the prices were."""
    return "unknown" if cost is None else f"{cost:,.2f}" if cost >= 1 else f"{cost:.4f}"


def tokens(count: int | None) -> str:
    return "unknown" if count is None else f"{count:,}"
