"""An agent whose next step depends on how sure it is."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

from revgate_agents.flow.policy import EvidenceRequired, Policy, StepBudget, current_budget
from revgate_agents.flow.prediction import Prediction
from revgate_envs.settings import probability

Handler = TypeVar("Handler", bound=Callable[..., Any])


def on_confidence(*, below: float) -> Callable[[Handler], Handler]:
    """Mark a method as the handler of predictions whose confidence is below this, or missing.

    It returns a new prediction, which is judged again, or None to end the run. Two handlers of one
    agent cannot have the same threshold.
    """
    threshold = probability("below", below)

    def mark(method: Handler) -> Handler:
        vars(method)["below"] = threshold
        return method

    return mark


class _Escalation(BaseException):
    """Ends a run from inside ``goal``, past any ``except Exception`` on the way."""

    def __init__(self, budget: StepBudget, prediction: Prediction[Any]) -> None:
        self.budget, self.prediction = budget, prediction


class Agent(ABC):
    """An agent that hands its doubtful predictions to handlers. Write ``goal`` and call ``run``.

    Of the handlers that match a prediction, the one with the lowest threshold takes it. Agents are
    synchronous.

    >>> class Oracle(Agent):
    ...     def goal(self, question):
    ...         return Prediction("yes", 0.4)
    ...     @on_confidence(below=0.7)
    ...     def hand_over(self, prediction):
    ...         return None
    >>> Oracle().run("Is it safe?").escalated_by
    'hand_over'
    """

    policy: Policy = Policy()
    _rules: ClassVar[list[tuple[float, str]]] = []

    def __init__(self, policy: Policy | None = None) -> None:
        if policy is not None:
            self.policy = policy

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        rules: dict[float, str] = {}
        for name in dir(cls):
            # An override keeps the threshold of the handler that it replaces.
            versions = [vars(base)[name] for base in cls.__mro__ if name in vars(base)]
            marked = [v for v in versions if inspect.isfunction(v) and "below" in vars(v)]
            if marked and (other := rules.setdefault(vars(marked[0])["below"], name)) != name:
                raise TypeError(f"{cls.__name__}.{other} and {name} have the same threshold")
        cls._rules = sorted(rules.items())

    @abstractmethod
    def goal(self, *args: Any, **kwargs: Any) -> Prediction[Any]:
        """Do the job, and return a first prediction."""

    def run(self, *args: Any, **kwargs: Any) -> Prediction[Any]:
        """Call `goal`, and pass its prediction to the handlers until none matches it.

        If a handler returns None, the prediction that it was given is returned with ``escalated``
        set.
        """
        return self._as_run(lambda: self.goal(*args, **kwargs), "goal")

    def resolve(self, prediction: Prediction[Any]) -> Prediction[Any]:
        """Pass one step's prediction to the handlers, from inside `goal`.

        If a handler returns None, that ends the whole run.
        """
        budget = current_budget.get()
        if budget is None or budget.agent is not self:
            return self._as_run(lambda: prediction, "resolve")
        return self._judge(budget, prediction, "resolve")

    def _as_run(self, first: Callable[[], Prediction[Any]], source: str) -> Prediction[Any]:
        budget = StepBudget(self, self.policy.max_steps, current_budget.get())
        token = current_budget.set(budget)
        try:
            return self._judge(budget, first(), source)
        except _Escalation as end:
            if end.budget is not budget:
                raise
            return end.prediction
        finally:
            current_budget.reset(token)

    def _judge(self, budget: StepBudget, prediction: object, source: str) -> Prediction[Any]:
        name = type(self).__name__
        while True:
            if not isinstance(prediction, Prediction):
                raise TypeError(f"{name}.{source} needs a Prediction, not {prediction!r:.80}")
            judged = prediction if prediction.origin else replace(prediction, origin=name)
            if judged.escalated:  # Another agent gave up on it, so this one must not accept it.
                raise _Escalation(budget, judged)
            confidence = -1 if judged.confidence is None else judged.confidence
            source = next((handler for below, handler in self._rules if confidence < below), "")
            if not source:
                break
            budget.count(source)
            if (prediction := getattr(self, source)(judged)) is None:
                raise _Escalation(budget, replace(judged, escalated_by=source))
        if self.policy.require_evidence and not judged.evidence:
            raise EvidenceRequired(f"{name} has no evidence for {judged.value!r:.80}")
        return judged
