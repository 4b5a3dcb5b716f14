"""What the guarded calls in one step of a LangGraph graph must remember and agree on.

LangGraph resumes a node by running it again from its start, and ``interrupt()`` hands out answers
in the order in which it is called. Neither suits the parallel calls of a ``ToolNode``. So each call
has an interrupt id of its own, and what became of it is saved beside the step's checkpoint, where
it lasts exactly as long as the paused run does. This is the only module that relies on LangGraph's
internals.
"""

from __future__ import annotations

import asyncio
import hashlib
import json
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar, copy_context
from typing import Any, Literal, NotRequired, TypedDict
from uuid import UUID
from weakref import WeakKeyDictionary

from langgraph._internal import _constants as keys
from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt

from revgate_agents.guard.driving import Do, Procedure

_ID_PREFIX = b"rvgt".hex()
_ANSWERS = str(UUID(b"revgate.answers.".hex()))
"""The task under which a step's answers are saved. Each call's record goes under its id."""
_CONTROL_CHANNELS = (keys.INTERRUPT, keys.RESUME, keys.ERROR, keys.ERROR_SOURCE_NODE)
_SAVE_TIMEOUT = 10.0


class Record(TypedDict):
    """What became of a call. The value is its result, or the name of the error that it raised."""

    state: Literal["started", "returned", "raised"]
    value: NotRequired[Any]


class Step:
    """The state that the calls of one step share, during one invocation of the graph.

    One question is asked at a time, since LangGraph refuses ``Command(resume=True)`` while several
    interrupts are pending.

    Attributes:
        arrivals: How many calls have come with each tool, id and arguments.
        records: What became of each call.
        answers: Whether a person said yes, by the call's id.
        question: The interrupt that this step pauses with.
        asking_tasks: The graph's tasks that raise it. Any other pauses without an interrupt.
        running: The async calls in progress, by task.
        paused: The interrupts of each async task that has paused already.
    """

    def __init__(self, checkpoint_id: str) -> None:
        self.checkpoint_id = checkpoint_id
        self.lock = threading.Lock()
        self.arrivals: Counter[str] = Counter()
        self.loaded = False
        self.records: dict[str, Record | None] = {}
        self.answers: dict[str, bool] = {}
        self.question: Interrupt[Any] | None = None
        self.asking_tasks: set[str] = set()
        self.running: defaultdict[str, set[asyncio.Future[Any]]] = defaultdict(set)
        self.paused: dict[str, Sequence[Interrupt[Any]]] = {}


# By invocation, for each of which LangGraph makes a new stream writer, and then by graph.
_STEPS: WeakKeyDictionary[Any, dict[str, Step]] = WeakKeyDictionary()
_STEPS_LOCK = threading.Lock()
_ENCLOSING_TASK = ContextVar("enclosing_task", default="")


def in_graph(config: Mapping[str, Any]) -> bool:
    return keys.CONFIG_KEY_SCRATCHPAD in config.get(keys.CONF, {})


class GraphCall:
    """One tool call in a step of a graph. Its ``id`` is the same whenever the step is resumed."""

    def __init__(self, config: Mapping[str, Any], identity: Any, is_async: bool) -> None:
        self._conf, self._is_async = config[keys.CONF], is_async
        self._saver = self._conf.get(keys.CONFIG_KEY_CHECKPOINTER)
        runtime = self._conf[keys.CONFIG_KEY_RUNTIME]
        info = runtime.execution_info
        self._task, self._graph = info.task_id, info.checkpoint_ns.rpartition(keys.NS_SEP)[0]
        self._is_function_task = config["metadata"]["langgraph_path"][-1] is True
        self.batch: str = info.checkpoint_id
        with _STEPS_LOCK:
            steps = _STEPS.setdefault(runtime.stream_writer, {})
            if self._graph not in steps or steps[self._graph].checkpoint_id != self.batch:
                steps[self._graph] = Step(self.batch)
            self._step = step = steps[self._graph]
        # Calls that agree in all of this are interchangeable, so any order may number them.
        name = json.dumps([info.thread_id, self._task, identity], sort_keys=True, default=repr)
        with step.lock:
            step.arrivals[f"{info.node_attempt}{name}"] += 1
            name += str(step.arrivals[f"{info.node_attempt}{name}"])
        self.id = _ID_PREFIX + hashlib.sha256(name.encode()).hexdigest()[:24]

    def _checkpoint(self, graph: str) -> dict[str, Any]:
        checkpoint_id = self._conf[keys.CONFIG_KEY_CHECKPOINT_MAP][graph]
        thread = self._conf[keys.CONFIG_KEY_THREAD_ID]
        return {
            keys.CONF: {"thread_id": thread, "checkpoint_ns": graph, "checkpoint_id": checkpoint_id}
        }

    def _read(self, graph: str) -> Procedure[list[tuple[str, str, Any]]]:
        if not self._saver:
            return []
        read = self._saver.aget_tuple if self._is_async else self._saver.get_tuple
        saved = yield Do(read, (self._checkpoint(graph),))
        writes = (saved and saved.pending_writes) or ()
        return [(str(task), channel, value) for task, channel, value in writes]

    def _write(self, graph: str, task: str, value: Any) -> Procedure[None]:
        # A write to this channel replaces the last one, and never changes the graph's state.
        if self._saver:
            write = self._saver.aput_writes if self._is_async else self._saver.put_writes
            yield Do(write, (self._checkpoint(graph), [(keys.RESUME, value)], task))

    def _bare_answer(self, consume: bool = False) -> Any:
        """Return the value of a ``Command(resume=...)`` that names no interrupt, or None."""
        return self._conf[keys.CONFIG_KEY_SCRATCHPAD].get_null_resume(consume)

    def load(self, is_answered: Callable[[str], bool]) -> Procedure[Record | None]:
        """Return what became of this call in an earlier run of the step.

        ``is_answered`` says whether a hold has been answered outside the graph.
        """
        step = self._step
        with step.lock:
            is_loaded = step.loaded
        if not is_loaded:
            writes = yield from self._read(self._graph)
            outermost = (yield from self._read("")) if self._graph else writes
            with step.lock:
                is_first, step.loaded = not step.loaded, True
                if is_first:
                    self._take_in(writes, outermost, is_answered)
            if is_first and step.answers:
                # The node may pause again before the call that was answered has started.
                yield from self._write(self._graph, _ANSWERS, dict(step.answers))
        return step.records.get(str(UUID(self.id)))

    def _take_in(self, writes: Any, outermost: Any, is_answered: Callable[[str], bool]) -> None:
        step = self._step
        shown = {question.id for _, question in _pending(outermost)}
        step.answers = next((value for task, _, value in writes if task == _ANSWERS), {})
        step.answers |= self._new_answers(shown)
        for task, question in _pending(writes):
            step.asking_tasks.add(task)
            is_open = question.id.startswith(_ID_PREFIX) and question.id not in step.answers
            if is_open and question.id in shown and not is_answered(question.value["id"]):
                step.question = question
        # After an error that stopped the graph, resuming is a request to try that call again.
        retries = any(channel == keys.ERROR for _, channel, _ in writes) or not step.asking_tasks
        for task, channel, record in writes:
            is_record = channel == keys.RESUME and task.startswith(_ID_PREFIX) and record
            if is_record and not (retries and record["state"] == "raised"):
                step.records[task] = record

    def _new_answers(self, shown: set[str]) -> dict[str, bool]:
        """Return the answers to our questions with which this invocation was resumed.

        A bare answer belongs to the interrupt that the outermost graph showed to the person.
        """
        given = dict(self._conf.get(keys.CONFIG_KEY_RESUME_MAP) or {})
        if not given and len(shown) == 1 and min(shown).startswith(_ID_PREFIX):
            given[min(shown)] = self._bare_answer()
            self._bare_answer(consume=True)
        ours = (question for question in given if question.startswith(_ID_PREFIX))
        return {
            question: given[question] is True for question in ours if given[question] is not None
        }

    @property
    def answer(self) -> bool | None:
        """Whether a person said yes to this very call, or None if nobody has answered."""
        return self._step.answers.get(self.id)

    def save(self, record: Record | None) -> Procedure[None]:
        name = str(UUID(self.id))
        # The error itself is on its way to the node, whose retry policy may call again.
        self._step.records[name] = None if record and record["state"] == "raised" else record
        yield from self._write(self._graph, name, record)

    def pause(self, value: Any) -> Procedure[GraphInterrupt]:
        """Return the exception that asks about this call, or that waits for its turn."""
        step = self._step
        with step.lock:
            asks = step.question is None
            question = step.question = step.question or Interrupt(value, self.id)
            if asks or self._is_function_task:
                step.asking_tasks.add(self._task)
            # A node passes on only one of its calls' exceptions, so they must all be the same.
            repeats = self._task in step.asking_tasks
        if asks and self._bare_answer() is not None:
            yield from self._erase_bare_answer()
        return GraphInterrupt([question] if repeats else [])

    def _erase_bare_answer(self) -> Procedure[None]:
        """Erase the saved answer, which LangGraph would give to the next question as well."""
        if self._conf.get(keys.CONFIG_KEY_DURABILITY) != "exit":
            # LangGraph saves the answer in the background, and must not do so after this write.
            deadline = time.monotonic() + _SAVE_TIMEOUT
            while not _has_bare_answer((yield from self._read(""))) and time.monotonic() < deadline:
                yield Do(time.sleep, (0.01,))
        yield from self._write("", keys.NULL_TASK_ID, None)

    async def beside_others(self, work: Callable[[], Any]) -> Any:
        """Await a call's work. If it pauses the node, first let the node's other calls finish.

        An async ``ToolNode`` stops at the first exception, and would abandon them halfway.
        """
        step, running = self._step, self._step.running[self._task]
        if _ENCLOSING_TASK.get() == self._task:  # A tool calls another, and waits for it itself.
            return await work()
        if self._task in step.paused:
            raise GraphInterrupt(step.paused[self._task])
        context = copy_context()
        context.run(_ENCLOSING_TASK.set, self._task)
        running.add(future := asyncio.create_task(work(), context=context))
        try:
            return await future
        except GraphInterrupt as pause:
            while unfinished := {other for other in running if not other.done()}:
                await asyncio.wait(unfinished)
            step.paused[self._task] = pause.args[0]
            raise
        finally:
            running.discard(future)


def _pending(writes: Any) -> list[tuple[str, Interrupt[Any]]]:
    """Return the interrupts of the tasks that have not finished, each with its task."""
    finished = {task for task, channel, _ in writes if channel not in _CONTROL_CHANNELS}
    return [
        (task, question)
        for task, channel, questions in writes
        if channel == keys.INTERRUPT and task not in finished
        for question in questions
    ]


def _has_bare_answer(writes: Any) -> bool:
    slot = keys.NULL_TASK_ID, keys.RESUME
    return any((task, channel) == slot and value is not None for task, channel, value in writes)
