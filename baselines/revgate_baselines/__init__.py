"""Measuring and learning: plan a run, play it, analyse what it stored, and fit a gate."""

from revgate_baselines.analysis.summary import analyse
from revgate_baselines.budget import RunStoppedError
from revgate_baselines.folder import Run
from revgate_baselines.learning.fitting import train_gate
from revgate_baselines.learning.risk import certify_threshold
from revgate_baselines.learning.rollouts import Rollouts
from revgate_baselines.planning import plan, plan_agent
from revgate_baselines.prices import Price
from revgate_baselines.report.writing import write_report
from revgate_baselines.runner import evaluate

__all__ = [
    "Price",
    "Rollouts",
    "Run",
    "RunStoppedError",
    "analyse",
    "certify_threshold",
    "evaluate",
    "plan",
    "plan_agent",
    "train_gate",
    "write_report",
]
