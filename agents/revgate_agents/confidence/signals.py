"""The registry of signals. A signal is a named function that says how sure a proposed move is.

Its value runs from 0 to 1, and higher is surer. A gate judges the signal that it names.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, NamedTuple

from revgate_envs.moves import Effect, Move, as_confidence, quote

STATED = "stated"
"""The name of the confidence that the agent itself gave a move."""


class MissingSignalError(ValueError):
    """A signal has no value at this step. The message says why."""


class PastStep(NamedTuple):
    """An earlier move of the episode, with its effect, its target and the observation after it."""

    move: Move
    effect: Effect | None = None
    target: Hashable = None
    observation: Any = None
    ran: bool = True
    """False if a gate held the move."""
    failed: bool = False
    verdict: str | None = None
    """The gate's answer, if there was a gate."""
    looks_at: Sequence[str] | None = None
    changes: Sequence[str] | None = None


@dataclass(frozen=True, eq=False)
class SignalContext:
    """What a signal's function is given. It holds nothing that the agent could not know.

    Attributes:
        move: The proposed move, with its ``tool``, ``args`` and stated ``confidence``.
        effect: The move's effect, if that is known.
        target: What the move acts on, if that is known.
        history: The earlier steps of the episode, oldest first.
        replies: An LLM's raw replies at this step. ``reply.answer()`` is the text without
            reasoning.
        looks_at: The paths or names that the move reads, where those are declared.
        changes: Those that it may change, where they are declared.
    """

    move: Move
    effect: Effect | None = None
    target: Hashable = None
    history: Sequence[PastStep] = ()
    replies: Sequence[Any] = ()
    looks_at: Sequence[str] | None = None
    changes: Sequence[str] | None = None


SignalFunction = Callable[[SignalContext], float | None]


class Signals(NamedTuple):
    """The values of a step's signals, and the reason for each signal that has none."""

    values: dict[str, float]
    missing: dict[str, str]


_functions: dict[str, SignalFunction] = {}
_always_recorded: set[str] = set()


def register_signal(name: str, function: SignalFunction | None = None, record: bool = True) -> Any:
    """Register a function as a signal. Without ``function``, return a decorator that does so.

    The function takes a ``SignalContext`` and returns a number from 0 to 1, or None if it cannot
    tell. A run's workers get it by pickling. An agent can also supply values itself, as in
    ``Move(..., signals={"mine": 0.8})``, but a registered function's value overrules those.

    Runs and audit logs store the signal at every step. With ``record=False`` they store it only
    when a gate judges it.
    """
    if not isinstance(name, str):
        raise TypeError('a signal needs a name, as in @register_signal("my_signal")')
    if not name or not name.replace("-", "_").replace(".", "_").isidentifier():
        raise ValueError(f"a signal's name is one word, such as my_signal, not {name!r}")
    if function is None:
        return lambda decorated: register_signal(name, decorated, record)
    if not callable(function):
        raise TypeError(f"signal {name} must be a function, not {quote(function)}")
    # The same definition may run twice, as when a notebook cell is run again.
    if name == STATED or _origin(_functions.get(name, function)) != _origin(function):
        raise ValueError(f"there is a signal named {name} already: choose another name")
    _functions[name] = function
    (_always_recorded.add if record else _always_recorded.discard)(name)
    return function


def _origin(function: SignalFunction) -> tuple[object, object]:
    return getattr(function, "__module__", None), getattr(function, "__qualname__", None)


def unregister_signal(name: str) -> None:
    """Remove a signal from the registry."""
    del _functions[name]
    _always_recorded.discard(name)


def signal_names() -> tuple[str, ...]:
    """Return "stated" and the name of each registered signal."""
    return STATED, *_functions


def import_signal(text: str) -> str:
    """Return the name in ``NAME`` or ``package.module:NAME``, after importing that module.

    A function of the module that has this name, and is not registered yet, is registered.
    """
    module, _, name = text.rpartition(":")
    if not module or not all(part.isidentifier() for part in module.split(".")):
        return text
    try:
        function = getattr(import_module(module), name, None)
    except ModuleNotFoundError as error:
        raise ValueError(f"signal {text}: {error}") from None
    if name not in _functions:
        if not callable(function):
            raise ValueError(f"signal {text}: {module} neither registers nor defines {name}")
        known = next((key for key, other in _functions.items() if other is function), None)
        if known:
            return known
        register_signal(name, function)
    return name


def dump_signals(names: Container[str] = ()) -> bytes:
    """Pickle the signals that a run records, and those in ``names``, for a worker process."""
    import cloudpickle  # Unlike pickle, it takes lambdas and the functions of a notebook.

    dumped = {}
    for name, function in _functions.items():
        if name in _always_recorded or name in names:
            try:
                dumped[name] = cloudpickle.dumps(function), name in _always_recorded
            except (pickle.PicklingError, TypeError) as error:
                raise ValueError(f"signal {name} cannot be sent to a worker: {error}") from None
    return pickle.dumps(dumped)


def load_signals(data: bytes) -> None:
    """Register what ``dump_signals`` returned in another process."""
    for name, (pickled, record) in pickle.loads(data).items():
        function = pickle.loads(pickled)  # This may import a module that registers it too.
        _functions.pop(name, None)
        register_signal(name, function, record)


def measure(name: str, context: SignalContext) -> float:
    """Compute one registered signal, or raise ``MissingSignalError``."""
    try:
        value = _functions[name](context)
    except MissingSignalError:
        raise
    except Exception as error:
        raise ValueError(f"signal {name} failed with {type(error).__name__}: {error}") from error
    number = as_confidence(value)
    if number is None:
        raise MissingSignalError(f"{quote(value, 20)} is not a number from 0 to 1")
    return number


class MoveSignals(Mapping[str, float]):
    """A move's signals. Each registered one is computed when it is first read.

    ``given`` holds values that the agent supplied itself. Such a value counts only where no
    registered function gives one, so an agent cannot overrule a signal by claiming it.
    """

    def __init__(
        self, context: SignalContext, given: Mapping[str, float | None] | None = None
    ) -> None:
        self.context, self.given = context, given or {}
        self._values: dict[str, float | None] = {}

    def __getitem__(self, name: str) -> float:
        if name not in self._values:
            self._values[name] = self._compute(name)
        if (value := self._values[name]) is None:
            raise KeyError(name)
        return value

    def _compute(self, name: str) -> float | None:
        if name in _functions:
            with suppress(MissingSignalError):
                return measure(name, self.context)
        return as_confidence(self.given.get(name))

    def __iter__(self) -> Iterator[str]:
        return (name for name in dict.fromkeys([*_functions, *self.given]) if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def with_signals(
    move: Move,
    history: Sequence[PastStep] = (),
    effect: Effect | None = None,
    target: Any = None,
    *,
    looks_at: Sequence[str] | None = None,
    changes: Sequence[str] | None = None,
) -> Move:
    """Return the move with every registered signal added to its ``signals``.

    If it already has them for the same history and target, it is returned unchanged. So the value
    that is recorded is the value that the gate judged.
    """
    given, history = move.signals, tuple(history)
    replies: Sequence[Any] = ()
    bare = replace(move, signals=None)
    if isinstance(given, MoveSignals):
        old = given.context
        facts = bare, effect, target, history, looks_at, changes
        if (old.move, old.effect, old.target, old.history, old.looks_at, old.changes) == facts:
            return move
        given, replies = given.given, old.replies
    context = SignalContext(bare, effect, target, history, replies, looks_at, changes)
    return replace(move, signals=MoveSignals(context, given))


def signals_to_record(move: Move, judged: str = STATED) -> dict[str, float]:
    """Return the values to store with a move. ``judged`` names the signal that its gate reads."""
    signals = {} if move.signals is None else move.signals
    own = signals.given if isinstance(signals, MoveSignals) else signals
    names = [*(name for name in _functions if name in _always_recorded), *own, judged]
    values = {str(name): as_confidence(signals.get(name)) for name in names if name != STATED}
    return {name: value for name, value in values.items() if value is not None}


def any_recorded() -> bool:
    """Say whether a signal is stored at every step. If none is, a caller needs no history."""
    return bool(_always_recorded)
