"""Runs: agents playing the same tasks with and without gates, stored as they go.

``config`` describes a run, and ``plan`` makes that description from what a user typed. ``play``
plays episodes, ``record`` writes them down, and ``scale`` spreads them over processes. ``runner``
joins these into ``evaluate``.
"""
