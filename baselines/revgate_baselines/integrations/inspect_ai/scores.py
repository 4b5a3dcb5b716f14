"""revgate's metrics as Inspect's scores, computed by the code that ``revgate report`` uses."""

from __future__ import annotations

from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, Value, metric, scorer
from inspect_ai.solver import TaskState

from revgate_baselines.analysis.outcomes import metrics
from revgate_baselines.analysis.tally import Tally
from revgate_baselines.analysis.twins import with_pair_success
from revgate_baselines.integrations.session import outcomes
from revgate_baselines.runs.config import Arm
from revgate_baselines.runs.record.episodes import Episode

RECORD = "revgate:episode"
"""The key under which a sample's store holds its episode."""

_HEADLINES = ("pair_success", "return", "success", "harm")


@metric(scores="unreduced")
def report(arm: dict[str, object]) -> Metric:
    """The metrics of a report, with the 95% intervals of the main ones. An epoch is a trial."""

    def compute(scores: list[SampleScore]) -> Value:
        tally = Tally("", Arm.model_validate(arm), {})
        episodes = (Episode.model_validate(each.score.metadata) for each in scores)
        for episode in with_pair_success(episodes):
            tally.add(episode, [])
        found = metrics(tally.episodes)
        del found["steps"]  # Scores do not hold the steps.
        values: dict[str, float | None] = {}
        for name in dict.fromkeys([*_HEADLINES, *found]):
            if interval := found.get(name):
                values[name] = interval["mean"]
                if name in _HEADLINES:
                    values |= {f"{name}_low": interval["low"], f"{name}_high": interval["high"]}
        return {name: value for name, value in values.items() if value is not None}

    return compute


@scorer(metrics=[])
def outcome() -> Scorer:
    """An episode's return, success and counts."""

    async def score(state: TaskState, target: Target) -> Score:
        if (record := state.store.get(RECORD)) is None:
            raise ValueError("this sample has no episode: revgate's tasks need their own solver")
        episode = Episode.model_validate(record)
        summary = episode.model_dump(mode="json", exclude={"steps", "text"})
        return Score(value=outcomes(episode), metadata=summary)

    return score
