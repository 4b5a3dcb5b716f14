"""Tells from a command's output that confinement has stopped it, since the kernel does not say."""

import re
import sys
from collections.abc import Sequence

from revgate_effects.confinement.credentials import PUSH_REFUSED

_WROTE = "it may write only in the project, the temporary folder and tools' caches"
_SIGNED_IN = "it does not get the owner's credentials, or the Docker daemon"
_CERTAIN_SIGNS = {
    r"[Rr]ead-only file ?system|\bEROFS\b|unable to create temporary object directory": _WROTE,
    r"(?:revgate\.toml|\.claude|\.codex|\.gemini|\.cursor)\b.*[Rr]esource busy": _WROTE,
    r"[Rr]esource busy.*(?:revgate\.toml|\.claude|\.codex|\.gemini|\.cursor)\b": _WROTE,
    PUSH_REFUSED: "it may not push",
    r'"no new privileges" flag|sudo.* owned by uid': "it may not become another user",
    r"Permission denied \(publickey|Host key verification failed|could not read Username"
    r"|Unable to locate credentials|gh auth login|\bENEEDAUTH\b|connect.*docker\.sock"
    r"|gpg failed to sign|Couldn't (?:load public key|get agent socket)": _SIGNED_IN,
}
# A failing test may well print these for reasons of its own.
_LIKELY_SIGNS = {
    r"readonly database|unable to open database file": _WROTE,
    r"(?i)\bE?401\b.*(?:unauthori[sz]ed|error)|error.*\b401\b|authentication (?:failed|required)"
    r"|not logged in|no credentials|credentials.* not (?:be )?found|no password supplied"
    r"|localhost:8080 was refused": _SIGNED_IN,
}
_LONGEST_LINE = 500
_SEARCHED_CHARACTERS = 200_000


def why_stopped(output: str, failed: bool, hidden_variables: Sequence[str]) -> str | None:
    """The limit that a command seems to have run into, with the line of output that shows it."""
    signs = dict(_CERTAIN_SIGNS)
    if failed:
        for name in hidden_variables:
            signs[rf"\b{re.escape(name)}\b"] = f"it does not get the owner's {name}"
        signs |= _LIKELY_SIGNS
        signs |= {"Operation not permitted": _WROTE} if sys.platform == "darwin" else {}
    half = _SEARCHED_CHARACTERS // 2
    ends = output if len(output) <= 2 * half else f"{output[:half]}\n{output[-half:]}"
    text = "\n".join(line[:_LONGEST_LINE] for line in ends.splitlines())
    for sign, limit in signs.items():
        if match := re.search(sign, text):
            line = text[text.rfind("\n", 0, match.start()) + 1 :].partition("\n")[0]
            return f"{limit} ({line.strip()[:200]!r})"
    return None
