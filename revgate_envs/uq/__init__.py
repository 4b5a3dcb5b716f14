"""Inequalities under uncertainty: estimators, exams, and reading a reply's answer."""

from revgate_envs.uq.answers import extract_answer
from revgate_envs.uq.estimators import front_door, mean_difference
from revgate_envs.uq.exams import generate_exam

__all__ = [
    "extract_answer",
    "front_door",
    "generate_exam",
    "mean_difference",
]
