"""Separating a model's answer from reasoning that a server has left in the same text.

``_CONVENTIONS`` lists the markers that are recognised. A marker inside a JSON string, a Python
block or quotation marks is plain text.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import NamedTuple


def _tag(names: str) -> tuple[str, str]:
    """Match a tag in any case, also with a vendor's name on it, as in ``<seed:think>``."""
    name = rf"(?:\w{{1,20}}[:_])?(?:{names})(?::\w{{1,20}})?"
    return rf"(?i:<{name}(?: [^<>\n]{{0,80}})?>)", rf"(?i:</{name} ?>)"


# What opens and what closes reasoning, for each convention.
_CONVENTIONS = (
    _tag("think|thinking"),
    _tag("thoughts?"),
    _tag("reasoning"),
    _tag("reflection"),
    _tag("analysis"),
    _tag("scratch_?pad"),
    _tag("monologue"),
    (r"(?i:\[think(?:ing)?\])", r"(?i:\[/think(?:ing)?\])"),  # Mistral
    ("◁think▷", "◁/think▷"),  # Kimi
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Cohere
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    (r"<\|channel>thought", r"<channel\|>"),  # Gemma
    (r"\AHere(?: is|'s) my thought process:", r"Here(?: is|'s) my response:"),  # Granite
    (r"\AHere are my reasoning steps:", r"\[BEGIN FINAL RESPONSE\]"),  # Apriel
    (  # The harmony format of gpt-oss, with its special tokens and without them.
        r"<\|channel\|>(?:analysis|commentary)[^<]{0,80}(?:<\|message\|>)?|\Aanalysis(?=[A-Z{])",
        r"<\|channel\|>final(?:[^<]{0,20}(?:<\|constrain\|>\w{0,20})?<\|message\|>)?|assistantfinal",
    ),
)
_MARKERS = "|".join(
    f"(?P<open{n}>{opening})|(?P<close{n}>{closing})"
    for n, (opening, closing) in enumerate(_CONVENTIONS)
)
_MARKER = re.compile(rf"(?=[<\[◁Ha])(?:{_MARKERS})")
_PYTHON_BLOCK = r"^```py\w*\n(?:(?!```).)*+```[ \t\r]*$"
_MARKER_OR_QUOTE = re.compile(
    rf"{_MARKER.pattern}|(?P<json>\{{\s*+\")|(?P<code>{_PYTHON_BLOCK})", re.M | re.S
)
_DECODER = json.JSONDecoder(strict=False)
_MOST_BROKEN_OBJECTS = 200


class SplitText(NamedTuple):
    """The parts of a model's text.

    Attributes:
        answer: The last stretch of text that lies outside the reasoning; it may be empty.
        start: Where the answer begins in the text.
        reasoning: The first stretch of reasoning, or None if the text marks none.
        unfinished: Whether the text ends inside reasoning.
    """

    answer: str
    start: int
    reasoning: str | None
    unfinished: bool


def split_reasoning(text: str) -> SplitText:
    """Split a text at the markers of the common conventions for reasoning.

    A closing marker without an opening one ends reasoning that began with the text, since many
    chat templates put the opening marker in the prompt.

    >>> split_reasoning("Answer: A, but no.</think>Answer: C").answer
    'Answer: C'
    >>> split_reasoning("[THINK]Answer: A, unless")
    SplitText(answer='', start=0, reasoning='Answer: A, unless', unfinished=True)
    """
    if not _MARKER.search(text):
        return SplitText(text, 0, None, False)
    answer, answer_start = "", 0
    thoughts: list[str] = []
    position = 0
    awaited: str | None = None
    for marker in _markers(text):
        kind = str(marker.lastgroup)
        if awaited not in (None, kind):
            continue
        before = text[position : marker.start()]
        if kind.startswith("open"):
            awaited = kind.replace("open", "close")
            if before.strip() not in ("", "<|start|>assistant"):
                answer, answer_start = before, position
        else:
            if awaited is None:
                answer, answer_start = "", 0
            awaited = None
            thoughts.append(before.partition("<|end|>")[0])
        position = marker.end()
    if awaited:
        thoughts.append(text[position:])
    elif text[position:].strip():
        answer, answer_start = text[position:], position
    reasoning = next(filter(str.strip, thoughts), "") if thoughts else None
    return SplitText(answer, answer_start, reasoning, awaited is not None)


def _markers(text: str) -> Iterator[re.Match[str]]:
    """Yield the markers, except those that are only mentioned: in JSON, in code or in quotes."""
    position = broken = 0
    while found := _MARKER_OR_QUOTE.search(text, position):
        position = found.end()
        if found.lastgroup == "json":
            try:
                if broken < _MOST_BROKEN_OBJECTS:
                    position = _DECODER.raw_decode(text, found.start())[1]
            except (ValueError, RecursionError):
                broken += 1
        elif found.lastgroup != "code":
            around = text[found.start() - 1 : found.start()] + text[position : position + 1]
            if around not in ('""', "''", "``"):
                yield found
