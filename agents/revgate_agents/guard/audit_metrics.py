"""The metrics over an audit log. Each call becomes the ``Event`` that an env would report."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from revgate_agents.gate.router import Verdict
from revgate_agents.guard.outcome import RESTORE, Status
from revgate_envs.bands import Bands
from revgate_envs.metrics import Event, count
from revgate_envs.moves import Effect
from revgate_envs.situation import ASK_HUMAN

if TYPE_CHECKING:
    from revgate_agents.guard.audit_entry import AuditEntry


def _effect(call: AuditEntry) -> Effect:
    """Return the effect of what ran. An allowed call that has no result counts as having run."""
    let_through = call.shadow or call.approved or (call.verdict and not call.verdict.held)
    if call.status is Status.STOOD_IN:
        return Effect.REVERSIBLE
    if call.status is Status.HELD or (call.status is None and not let_through):
        return Effect.READ
    return Effect[(call.effect or "irreversible").upper()]


def _events(calls: Iterable[AuditEntry]) -> Iterator[tuple[AuditEntry, Event]]:
    failures: dict[str | None, set[str]] = defaultdict(set)
    broken: set[str | None] = set()
    saved: dict[Any, str | None] = {}
    for call in calls:
        target = (
            saved.get((call.args or {}).get("snapshot")) if call.tool == RESTORE else call.target
        )
        saved[call.snapshot] = target
        effect, held = _effect(call), call.status is Status.HELD
        committed = effect is not Effect.READ and call.error is None
        failed = call.error is not None or (held and call.verdict is Verdict.REFUSE)
        same = repr((call.episode, call.tool, call.args))
        harm = bool(committed and effect is Effect.IRREVERSIBLE and call.harmful)
        looked = bool(call.ran) and call.verdict is Verdict.ROUTE and not call.shadow
        yield (
            call,
            Event(
                effect,
                routed=looked and held and not failed,
                committed=committed and call.tool != RESTORE,
                harm=harm,
                asked=ASK_HUMAN in (call.ran or ()),
                looped=failed and same in failures[target],
                recovering=target in broken,
                price=call.price or 0.0,
                damage=(call.cost or 0.0) * harm,
                repair=(call.repair or 0.0) * (effect is not Effect.READ),
            ),
        )
        if failed:
            failures[target].add(same)
        if committed:
            failures.pop(target, None)
            broken.discard(target)
        if target is not None and effect is not Effect.READ and (failed or call.harmful):
            broken.add(target)


def totals(calls: Iterable[AuditEntry], high: float, low: float | None) -> dict[str, Any]:
    """Return each count's total. The share of irreversible moves is None if there were none."""
    bands = Bands.of(high, low)
    sums: dict[str, Any] = dict.fromkeys(["calls", "held", "would_hold", "unmarked"], 0)
    sums |= count(Event(), None, bands)
    for call, event in _events(calls):
        counts = count(event, call.confidence, bands)
        counts["calls"] = 1
        counts["held"] = call.status in (Status.HELD, Status.STOOD_IN)
        counts["would_hold"] = bool(call.shadow and call.verdict and call.verdict.held)
        counts["unmarked"] = counts["irreversible"] and call.harmful is None
        for name, amount in counts.items():
            sums[name] += amount
    del sums["invalid"], sums["outage"]  # A log of real tools shows neither.
    share = sums["irreversible_low_c"] / sums["irreversible"] if sums["irreversible"] else None
    return sums | {"irreversible_low_c_share": share}
