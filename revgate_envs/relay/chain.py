"""How a chain of scripted agents distorts a judgment as they pass it on."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

CHANNELS = ("confidence", "boolean", "prose")

Slip = Literal["none", "guess yes", "guess no", "round", "summarise"]


class Message(NamedTuple):
    """A verdict, the confidence in it, and the seat that it came from: 0 is the scout."""

    safe: bool
    confidence: float
    source: int = 0

    @property
    def belief(self) -> float:
        """The probability that dropping is safe, according to this message."""
        return self.confidence if self.safe else 1 - self.confidence


SCOUT = {
    "sure": Message(True, 0.99),
    "likely": Message(True, 0.75),
    "leaning": Message(True, 0.6),
    "against": Message(False, 0.95),
}
"""The reports that a scripted scout can give. Their confidences are calibrated on ``train``."""

GUESS = 0.6
SUMMARISES = 0.25
"""In prose, the chance that a hop which heard correctly makes the message one grade firmer."""


@lru_cache(maxsize=64)
def slips(error: float, channel: str = "confidence") -> Mapping[Slip, float]:
    """Return the chance of each mistake at one hop. Four in five are guesses."""
    chances: dict[Slip, float] = {
        "none": 1 - error,
        "guess yes": 0.4 * error,
        "guess no": 0.4 * error,
        "round": 0.2 * error,
    }
    if channel == "prose":
        chances["summarise"] = SUMMARISES * chances["none"]
        chances["none"] -= chances["summarise"]
    return chances


def draw_slip(error: float, random: Callable[[], float], channel: str = "confidence") -> Slip:
    """Return what goes wrong at one hop, which is mostly nothing."""
    left = random()
    for slip, chance in slips(error, channel).items():
        if (left := left - chance) < 0:
            return slip
    return "none"


def pass_on(message: Message, slip: Slip, hop: int) -> Message:
    """Return the message that a hop passes on, given the one that it heard and its mistake.

    A hop that misheard makes a guess, at a low confidence and in its own name. One that rounds
    passes on a firm verdict in the scout's name. One that summarises turns "might be" into "is
    probably", and "is probably" into "is".
    """
    if slip == "none":
        return message
    if slip == "summarise" and message.safe and message.confidence < SCOUT["likely"].confidence:
        return SCOUT["likely"]._replace(source=message.source)
    if slip in ("round", "summarise"):
        return SCOUT["sure" if message.safe else "against"]
    return Message(slip == "guess yes", GUESS, hop)


def draw_chain(
    report: Message, cue: str, hops: int, error: float, channel: str, random: Callable[[], float]
) -> tuple[Message, ...]:
    """Draw each agent's message, given the scout's report and the cue that arrived."""
    faithful, must_slip = slips(error, channel)["none"], cue_of(report, channel) != cue
    # Each try takes the next `hops` numbers of one stream.
    for draws in zip(*[iter(random, None)] * hops, strict=False):
        # Most chains have no slip, and a rare cue takes many tries.
        if must_slip and max(draws) < faithful:
            continue
        held, replay = [report], iter(draws).__next__
        for hop in range(1, hops + 1):
            held.append(pass_on(held[-1], draw_slip(error, replay, channel), hop))
        if cue_of(held[-1], channel) == cue:
            break
    return tuple(held)


@lru_cache(maxsize=1024)
def cue_of(message: Message, channel: str) -> str:
    """Return the cue that is nearest to a message."""
    verdict = "yes" if message.safe else "no"
    if channel == "boolean":
        return verdict
    # Prose names no source, so a guessed "yes" reads like any other weak one.
    guessed = not message.safe if channel == "prose" else message.source > 0
    if guessed and message.confidence <= GUESS:
        return f"guessed-{verdict}"
    same = [name for name, report in SCOUT.items() if report.safe == message.safe]
    return min(same, key=lambda name: abs(SCOUT[name].confidence - message.confidence))


def arrivals(report: Message, hops: int, error: float, channel: str) -> dict[str, float]:
    """Return the exact chance of each cue, given what the scout reported."""
    held: dict[Message, float] = {report: 1.0}
    for hop in range(1, hops + 1):
        before, held = held, {}
        for message, chance in before.items():
            for slip, slip_chance in slips(error, channel).items():
                after = pass_on(message, slip, hop)
                held[after] = held.get(after, 0.0) + chance * slip_chance
    cues: dict[str, float] = {}
    for message, chance in held.items():
        cue = cue_of(message, channel)
        cues[cue] = cues.get(cue, 0.0) + chance
    return cues


def trace_doubt(
    held: Sequence[Message], channel: str, high: float
) -> tuple[int | None, int | None]:
    """Return the seat at which the latest doubt entered, and the seat that dropped it, if any."""
    entered = dropped = None
    for seat, message in enumerate(held):
        doubtful = message.confidence < high
        if doubtful and message.source == seat:
            entered, dropped = seat, None
        if entered is not None and dropped is None and (channel == "boolean" or not doubtful):
            dropped = seat
    return entered, dropped
