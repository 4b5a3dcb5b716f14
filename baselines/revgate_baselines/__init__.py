"""Measuring agents: plan a run, play it, and analyse what it stored."""

from revgate_baselines.analysis.summary import analyse
from revgate_baselines.budget import RunStoppedError
from revgate_baselines.folder import Run
from revgate_baselines.planning import plan, plan_agent
from revgate_baselines.prices import Price
from revgate_baselines.report.writing import write_report
from revgate_baselines.runner import evaluate

__all__ = [
    "Price",
    "Run",
    "RunStoppedError",
    "analyse",
    "evaluate",
    "plan",
    "plan_agent",
    "write_report",
]
