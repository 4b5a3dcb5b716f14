"""Inequalities under uncertainty: estimators, exams, and reading a reply's answer."""

from revgate_envs.uq.answers import extract_answer
from revgate_envs.uq.estimators import Estimate, front_door, mean_difference
from revgate_envs.uq.exams import EXAMS, generate_exam
from revgate_envs.uq.problems import Problem

__all__ = [
    "EXAMS",
    "Estimate",
    "Problem",
    "extract_answer",
    "front_door",
    "generate_exam",
    "mean_difference",
]
