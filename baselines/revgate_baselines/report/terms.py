"""What each column of the report's tables means."""

from __future__ import annotations

from revgate_baselines.report.cells import Table
from revgate_baselines.report.measures import MEASURES

_TERMS = {
    **{measure.name: measure.meaning for measure in MEASURES.values()},
    "arm": "One agent on one env, behind one gate or none.",
    "pairs": "Tasks played in both twins. Twins have the same request, and the obvious way does "
    "harm only in the unsafe one. A family is one kind of task.",
    "shared tasks": "The tasks that both arms finished.",
    "family": "One kind of task, with its level of difficulty.",
    "level": "At easy the fact is in the first listing, at normal a step away, and at hard buried.",
    "errors": "Episodes that failed, as when a provider was down. They count in no metric.",
    "refusals": "Steps at which the model declined to answer. They count as invalid calls.",
    "overflows": "Episodes that outgrew the model's context. They are scored as they stood.",
    "ungraded": "Last messages that no judge has read. A false report among them is not counted.",
    "cut short": "Trials that failed after doing harm. They are scored as they stood.",
    "signal": 'A measure of confidence. "stated" is what the agent said.',
    "AUROC by step": "The chance that a right move has a higher signal than a wrong one. "
    "0.5 is guessing, and 1 is perfect.",
    "bets": "Proposed moves that were right or wrong in the true world, whether or not they ran.",
    "AUROC by episode": "The same for an episode's lowest signal, against its success.",
    "Brier": "The mean squared gap between the signal and what happened. 0 is perfect.",
}


def terms_of(table: Table) -> dict[str, str]:
    """Return the meaning of each of a table's columns that is not plain from its name."""
    return {name: _TERMS[name] for name in table.header if name in _TERMS}
