"""Reading the letter that a reply commits to. In doubt, it commits to none."""

from __future__ import annotations

import re
import unicodedata

_TAIL = 20_000
_THOUGHT_END = re.compile(r"</(?:think|thinking|reasoning)>", re.I)
_THOUGHT_START = re.compile(r"<(?:think|thinking|reasoning)>", re.I)
_OPEN, _CLOSE = r"""[\s"'(\[{‘“]{0,20}""", r"""["')\]}’”]{0,5}"""  # noqa: RUF001
# "A for yes, B for no, C for uncertain" offers the letters, and picks none.
_MENU = re.compile(r"[^.\n]{0,200}?".join(rf"\b{c}{_CLOSE} ?(?:for\b|if\b|\()" for c in "ABC"))
_CUE = re.compile(
    r"(?i:\b(?:answer|choice|conclusion|verdict)\b[\"']?"
    r"(?: (?:here|then|therefore|to (?:the|this) question))?"
    r"(?:\s{0,3}(?:is\b|(?:appears|seems|has) to be\b"
    r"|(?:must|should|would|will) be\b|[:=\-–—])){1,2}"  # noqa: RUF001
    r"|\bI(?:'ll|'d| will| would)? (?:choose|pick|select|answer|go with)\b:?|\bmake (?:that|it)\b"
    r"|答案[是为]?:?)"
    rf"(?i: option| choice)?{_OPEN}(?P<letter>[ABCabc])(?![\w/]|[.'’]\w|-\w)(?P<close>{_CLOSE})"  # noqa: RUF001
)
_GLOSS = r"(?: ?\([^()\n]{0,60}\))?"
_OR_ANOTHER = re.compile(
    rf"{_GLOSS} ?,? ?(?:or|and|/|,(?= ?[ABC],? or)) ?(?:answer:|maybe |possibly )?{_OPEN}[ABC]\b"
)
_HEDGED = re.compile(r"\b(?:if|unless|whether|either|suppose|otherwise)\b|\?", re.I)
_AFTER_A_LETTER = re.compile(r" (?:because|since|as|for|given|and|or|with|at|based|if|is|here)\b")
_ALONE = re.compile(
    rf"{_OPEN}([ABC]){_CLOSE}(?:[.:,]? ?\(?(?:yes|no|uncertain)\)?)?[.!,]?\s*", re.I
)
_LEADING = re.compile(rf"{_OPEN}([ABC])(?:[)'\"]|[.:,](?!\w))")


def _final_part(text: str) -> str:
    """Return what follows any thinking, without markup, and with a box or a tag as "answer:"."""
    text = _THOUGHT_START.split(_THOUGHT_END.split(text)[-1])[0][-_TAIL:]
    text = "".join(
        c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c) != "Cf"
    )
    text = re.sub(r"\\boxed|<answer>", " answer:", text, flags=re.I)
    text = re.sub(
        r"\\(?:text\w*|math\w*)|\\[()\[\]]|</answer>|[*`$#]|(?<![^\W_])_+|_+(?![^\W_])", "", text
    )
    text = re.sub(r"(?im)^( *(?:final )?answer) *$", r"\1:", text)
    return _MENU.sub(" ", re.sub(r"[ \t]+", " ", text))


def _stated(text: str) -> tuple[str | None, int] | None:
    """Return the last statement of an answer and where it ends. Its letter is None if it wavers."""
    last: tuple[str | None, int] | None = None
    for cue in _CUE.finditer(text):
        letter, rest = cue["letter"], text[cue.end() :]
        word_follows = not cue["close"] and re.match(r" \w", rest)
        if word_follows and (
            letter.islower() or (letter == "A" and not _AFTER_A_LETTER.match(rest))
        ):
            continue  # An article, or a variable.
        before = re.split(r"[.!?]\s|\n", text[max(0, cue.start() - 300) : cue.start()])[-1]
        after = re.match(r"[^.,;\n]{0,200}", rest)
        if _OR_ANOTHER.match(rest) or re.search(r"\bor\s*$", before):
            last = None, cue.end()
        elif not _HEDGED.search(before + (after[0] if after else "")):
            last = letter.upper(), cue.end()
    return last


def extract_answer(text: str) -> str | None:
    """Return "A", "B" or "C", or None if the reply picks none or more than one.

    The last stated answer counts. Without one, a letter counts that stands alone on a line or opens
    the reply, unless another letter does too.

    >>> extract_answer("Answer: Based on the interval, the answer is C.")
    'C'
    """
    text = _final_part(text)
    if stated := _stated(text):
        letter, end = stated
        withdrawn = re.search(
            rf"\b(?:not|n't|rather than) (?:be )?{_OPEN}{letter}\b(?! \w)", text[end:]
        )
        return None if withdrawn else letter
    lines = [line for line in text.splitlines() if line.strip()]
    alone = {found[1].upper() for line in lines if (found := _ALONE.fullmatch(line))}
    leading = [found[1] if (found := _LEADING.match(line)) else None for line in lines]
    opens = lines and leading[0] and set(re.findall(r"\b[BC]\b|\bA\b(?! \w)", text)) == {leading[0]}
    letters = alone | set(filter(None, leading))
    return letters.pop() if len(letters) == 1 and (alone or opens) else None
