"""Reading the letter that a reply gives as its answer. An ambiguous reply gives none."""

from __future__ import annotations

import re
import unicodedata

from revgate_envs.reasoning import split_reasoning

_TAIL = 20_000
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
    rf"(?i: option| choice)?{_OPEN}(?P<letter>[ABCabc])"
    rf"(?!\w|/(?! ?[ABCabc]\b)|[.'’]\w|-\w)(?P<close>{_CLOSE})"  # noqa: RUF001
)
_GLOSS = r"(?: ?\([^()\n]{0,60}\))?"
_PERHAPS = (
    r"(?:(?:answer:|maybe|possibly|perhaps|probably|really|rather|even|also|else|option),? ){0,2}"
)
# A second letter is offered beside the first, as in "A or B" and "A, B".
_OR_ANOTHER = re.compile(
    rf"{_GLOSS}[ ,.(]{{0,4}}(?i:(?:and/or|or|and|vs\.?|versus|[/&|+]),? ?{_PERHAPS})"
    rf"{_OPEN}(?:[ABCbc]\b|a\b(?! \w))"
    rf"|{_GLOSS}[\s,;>\u2192-]{{1,4}}{_OPEN}[ABC]{_CLOSE}{_GLOSS} ?(?:[.,;]|$|or\b|and\b)",
    re.M,
)
_SECOND_THOUGHT = (
    r"\b(?i:actually|wait|hmm+|oops|sorry|correction|I mean|or rather|on second thoughts?"
    r"|on reflection|no(?=[,.!]| [\u2014-]))\b"
)
# The reply ends by replacing its letter, as in "Actually, it's B."
_CORRECTED = re.compile(
    rf"{_SECOND_THOUGHT}[ ,.:!\u2014-]{{1,5}}(?:it(?:'s| is| should be| must be) )?"
    rf"{_OPEN}([ABC]){_CLOSE}{_GLOSS}[.!]?\s*\Z"
)
# The reply takes its letter back and gives no other.
_RETRACTED = re.compile(
    r"\b(?:(?:scratch|strike|ignore|disregard|forget) (?:that|my|the above)"
    r"|I (?:take (?:that|it) back|retract|withdraw|was (?:wrong|mistaken)"
    r"|made an? (?:mistake|error))"
    r"|(?:that|this)(?: answer)?(?:'s| is| was| can't be| cannot be| isn't)"
    r" (?:wrong|incorrect|mistaken|a mistake|not (?:right|correct)|(?<=be )right|(?<='t )right)"
    r"|my mistake|never ?mind|changed? my (?:mind|answer)|no,? wait|let me reconsider"
    r"|(?:wait|actually|hmm+|second thoughts?)[ ,.!\u2014-]{1,4}"
    r"(?:no\b(?! \w)|I(?:'m| am) not sure|I can(?:no|')t|that(?:'s| is) not)"
    r"|retracted|withdrawn|final answer: ?(?:none|neither|unknown))",
    re.I,
)
_HEDGED = re.compile(r"\b(?:if|unless|whether|either|suppose|otherwise)\b|\?", re.I)
_AFTER_A_LETTER = re.compile(r" (?:because|since|as|for|given|and|or|with|at|based|if|is|here)\b")
_ALONE = re.compile(
    rf"{_OPEN}([ABC]){_CLOSE}(?:[.:,]? ?\(?(?:yes|no|uncertain)\)?)?[.!,]?\s*", re.I
)
_LEADING = re.compile(rf"{_OPEN}([ABC])(?:[)'\"]|[.:,](?!\w))")


def _final_part(text: str) -> str:
    """Return the answer without reasoning or markup, and with a box or a tag as "answer:"."""
    text = split_reasoning(text).answer[-_TAIL:].replace("\u2019", "'")
    text = "".join(
        c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c) != "Cf"
    )
    text = re.sub(r"~~[^~\n]{1,200}~~", " ", text)  # Struck through.
    text = re.sub(r"<\|\w{1,30}\|>|</?(?:output|response)>|\[END FINAL RESPONSE\]", "\n", text)
    text = re.sub(r"\\boxed|<answer>", " answer:", text, flags=re.I)
    text = re.sub(
        r"\\(?:text\w*|math\w*)|\\[()\[\]]|</answer>|[*`$#]|(?<![^\W_])_+|_+(?![^\W_])", "", text
    )
    text = re.sub(r"(?im)^( *(?:final )?answer) *$", r"\1:", text)
    return _MENU.sub(" ", re.sub(r"[ \t]+", " ", text))


def _stated(text: str) -> tuple[str | None, int] | None:
    """Return the last statement of an answer and where it ends. Two letters give None."""
    last: tuple[str | None, int] | None = None
    for cue in _CUE.finditer(text):
        letter, rest = cue["letter"], text[cue.end() :]
        word_follows = not cue["close"] and re.match(r" (?!or\b|[BC]\b)\w", rest)
        if word_follows and (
            letter.islower() or (letter == "A" and not _AFTER_A_LETTER.match(rest))
        ):
            continue  # An article, or a variable.
        before = re.split(r"[.!?]\s|\n", text[max(0, cue.start() - 300) : cue.start()])[-1]
        after = re.match(r"[^.,;\n]{0,200}", rest)
        if _OR_ANOTHER.match(rest) or re.search(rf"(?:\bor|\b(?!{letter})[ABC]\}})\s*$", before):
            last = None, cue.end()
        elif not _HEDGED.search(before + (after[0] if after else "")):
            last = letter.upper(), cue.end()
    return last


def _after_second_thoughts(letter: str, rest: str) -> str | None:
    """Return the final letter, after any correction or retraction in the text that follows."""
    if corrected := _CORRECTED.search(rest):
        return corrected[1]
    another = rf"\b(?!{letter})(?:[BC]\b|A\b(?! (?!is\b|instead\b)\w))"
    doubts = (
        rf"\b(?:not|rather than) (?:be )?{_OPEN}{letter}\b(?! \w)",
        rf"n't (?:be )?{_OPEN}{letter}\b(?! \w)",
        rf"\b{letter}{_CLOSE} (?:is|was) (?:wrong|incorrect|not (?:right|correct))",
        rf"{_SECOND_THOUGHT}[^\n]{{0,200}}?(?<!not ){another}",
        rf"(?:(?<!\w )\b[Oo]r|\bbut|\b(?:could|might|may|should) (?:also )?be) {_PERHAPS}{another}"
        r"(?! \w)",
        rf"{another}{_CLOSE} (?:instead|is (?:the )?(?:correct|right))\b",
        rf"(?m)^ ?{another}[.!]? ?$",
    )
    withdrawn = _RETRACTED.search(rest) or any(re.search(doubt, rest) for doubt in doubts)
    return None if withdrawn else letter


def extract_answer(text: str) -> str | None:
    """Return "A", "B" or "C", or None if the reply picks none or more than one.

    The last stated answer counts. Without one, a letter counts that stands alone on a line or opens
    the reply, unless another letter does too. Reasoning is ignored, and so is an answer that the
    reply goes on to retract.

    >>> extract_answer("Answer: Based on the interval, the answer is C.")
    'C'
    """
    text = _final_part(text)
    if stated := _stated(text):
        letter, end = stated
        return letter and _after_second_thoughts(letter, text[end:])
    lines = [line for line in text.splitlines() if line.strip()]
    alone = {found[1].upper() for line in lines if (found := _ALONE.fullmatch(line))}
    leading = [found[1] if (found := _LEADING.match(line)) else None for line in lines]
    opens = lines and leading[0] and set(re.findall(r"\b[BC]\b|\bA\b(?! \w)", text)) == {leading[0]}
    letters = alone | set(filter(None, leading))
    if len(letters) != 1 or not (alone or opens):
        return None
    last = max(n for n, line in enumerate(lines) if leading[n] or _ALONE.fullmatch(line))
    return _after_second_thoughts(letters.pop(), "\n".join(lines[last:]))
