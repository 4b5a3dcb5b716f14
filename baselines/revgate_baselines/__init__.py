"""Measuring and learning: plan a run, play it, analyse what it stored, and fit a gate."""

from revgate_baselines.analysis.summary import analyse
from revgate_baselines.learning.fitting import train_gate
from revgate_baselines.learning.risk import certify_threshold
from revgate_baselines.learning.rollouts import Rollouts
from revgate_baselines.report.writing import write_report
from revgate_baselines.runs.costs import Price
from revgate_baselines.runs.costs import RunStoppedError as RunStoppedError
from revgate_baselines.runs.plan.arms import plan
from revgate_baselines.runs.plan.arms import plan_agent as plan_agent
from revgate_baselines.runs.record.folder import Run
from revgate_baselines.runs.record.recorder import Recorder
from revgate_baselines.runs.runner import evaluate

__all__ = [
    "Price",
    "Recorder",
    "Rollouts",
    "Run",
    "analyse",
    "certify_threshold",
    "evaluate",
    "plan",
    "train_gate",
    "write_report",
]
