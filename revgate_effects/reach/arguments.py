"""Sorts a program's arguments into flags and operands, however the flags are spelled."""

from collections.abc import Sequence
from itertools import pairwise

from revgate_effects.reach.rules import VALUE_FIELDS, Rule, matches
from revgate_effects.reach.unknown import ANY, NAME, known


class Arguments:
    """The flags and operands in ``words``. With ``stop_after``, all that follows that many
    operands is left in ``rest``, from the next operand on."""

    def __init__(self, words: Sequence[str], rule: Rule, stop_after: int | None = None) -> None:
        self._rule = rule
        self._takes_value = {flag for field in VALUE_FIELDS for flag in rule.get(field, ())}
        self.flags: list[tuple[str, str | None]] = []
        self.operands: list[str] = []
        self.rest: list[str] = []
        self.may_hide_flags = False
        self._words = words
        pending, flags_ended = list(reversed(words)), False
        while pending:
            word = pending.pop()
            if not flags_ended and word[:1] in ("-", ANY, NAME):
                self.may_hide_flags |= not known(word.partition("=")[0])
            if word == "--" and not flags_ended:
                flags_ended = True
            elif flags_ended or word == "-" or not word.startswith("-"):
                if len(self.operands) == stop_after:
                    self.rest = [word, *reversed(pending)]
                    break
                self.operands.append(word)
            elif word.startswith("--") or rule.get("single_dash"):
                self._long(word, pending)
            else:
                self._cluster(word, pending)

    def _long(self, word: str, pending: list[str]) -> None:
        flag, equals, value = word.partition("=")
        if self._rule.get("single_dash"):
            flag = "-" + flag.lstrip("-")
        elif flag not in self._takes_value and not self._rule.get("exact_flags"):
            flag = next((f for f in sorted(self._takes_value) if f.startswith(flag)), flag)
        # After an abbreviation, a word with a dash may be a flag of its own.
        exact = flag.lstrip("-") == word.lstrip("-")
        if not equals and flag in self._takes_value and pending:
            self.flags.append((flag, pending.pop() if exact or pending[-1][:1] != "-" else ""))
        else:
            self.flags.append((flag, value if equals else None))

    def _cluster(self, word: str, pending: list[str]) -> None:
        for at in range(1, len(word)):
            flag, attached = f"-{word[at]}", word[at + 1 :]
            if flag in self._rule.get("attached_flags", ()):
                self.flags.append((flag, attached or None))
                return
            if flag in self._takes_value:
                self.flags.append((flag, attached or (pending.pop() if pending else "")))
                return
            self.flags.append((flag, None))

    def destinations(self) -> list[str]:
        """The last operand, and those before it that it may stand in for.

        A word after a flag that the rule does not list may be that flag's value, and no operand.
        """
        after_flags = {b for a, b in pairwise(self._words) if a[:1] == "-" and "=" not in a}
        before_values = [a for a, b in pairwise(self.operands[1:]) if b in after_flags]
        return [*self.operands[-1:], *before_values]

    def _harmless(self, flag: str, value: str | None) -> bool:
        text = flag if value is None else f"{flag}={value}"
        return ANY not in text and any(matches(text, p) for p in self._rule.get("harmless", ()))

    def values(self, field: str) -> list[str]:
        """The values given to the flags that the rule lists in a field."""
        return [
            value
            for flag, value in self.flags
            if flag in self._rule.get(field, ())
            and value is not None
            and not self._harmless(flag, value)
        ]

    def value(self, *names: str) -> str | None:
        """The last value of one of these flags. It is empty for a flag without one."""
        values = (v or "" for flag, v in self.flags if any(self._is(flag, n) for n in names))
        return [None, *values][-1]

    def _is(self, flag: str, name: str) -> bool:
        """Whether a flag is the named one, or may be an abbreviation of it."""
        may_be_short = flag.startswith("--") and not self._rule.get("exact_flags")
        return matches(flag, name) or (may_be_short and name.startswith(flag))

    def raising(self, field: str) -> str | None:
        """The first flag that could be one of those in a field, even as an abbreviation."""
        for flag, value in self.flags:
            for entry in self._rule.get(field, ()):
                name, equals, pattern = entry.partition("=")
                fits = not equals or ANY in (value or "") or matches(value or "", pattern)
                if self._is(flag, name) and fits and not self._harmless(flag, value):
                    return flag
        return None

    def only_reads(self) -> bool:
        """Whether a flag such as ``--dry-run`` is certainly given, and not taken back."""
        listed = self._rule.get("read_flags", ())
        given = [flag if value is None else f"{flag}={value}" for flag, value in self.flags]
        if any(text.startswith("--no-d") or text.endswith(("=false", "=none")) for text in given):
            return False
        return any(matches(text, entry) for text in given for entry in listed)
