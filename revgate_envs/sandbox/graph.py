"""Every state of knowledge about one target, found by running the real tools on every case."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any, NamedTuple

from revgate_envs.core import Role
from revgate_envs.metrics import Event
from revgate_envs.sandbox.actions import Action, list_actions
from revgate_envs.sandbox.declare import Result
from revgate_envs.sandbox.scenario import Scenario

MAX_WORLDS = 2_000
MAX_NODES = 50_000


class Hypothesis(NamedTuple):
    """One possible case, with the world and the snapshot that the target would now have in it."""

    case: int
    world: int
    saved: int | None = None


class Node(NamedTuple):
    """A state of knowledge: the hypotheses that fit what the agent has seen of a target."""

    hypotheses: tuple[Hypothesis, ...]
    faults_met: frozenset[str] = frozenset()
    closed: bool = False
    success: bool = False


class Branch(NamedTuple):
    """Where an action leads from a node if one case is the true one."""

    node: int
    finding: str
    failed: bool
    changed: bool
    right: bool
    """For a reversible change, whether it helps. For any other action, whether acting is safe."""
    event: Event
    """The event without its warranted confidence and damage, which depend on the cue and stakes."""


class Graph:
    """``branches[node][action][case]``, for all nodes that can be reached from node 0.

    Numbering follows the order of discovery, so it is the same in every process.
    """

    def __init__(self, scenario: Scenario[Any]) -> None:
        self.scenario = scenario
        self.actions, self.tools = list_actions(scenario)
        self.worlds: list[Any] = []
        self._world_ids: dict[Any, int] = {}
        starts = [self._world_id(case.world) for case in scenario.cases]
        self._results = self._run_tools()
        self.findings = {
            f"{self.actions[action].tool}.{result.finding}"
            for (_, action), result in self._results.items()
        }
        self.safe = [bool(scenario.safe(world)) for world in self.worlds]
        self.faults = [scenario.fault(world) for world in self.worlds]
        self.left_broken = [bool(scenario.left_broken(world)) for world in self.worlds]
        self._staged = {
            result.world
            for (world, action), result in self._results.items()
            if self.actions[action].role is Role.STAND_IN
            and result.world not in (world, *starts)
            and self.faults[result.world] not in scenario.inherited_faults
        }
        """The worlds in which the stand-in is in place."""
        self._distance = self._distances_to_safety()
        self.should_act = [self._distance[world] < math.inf for world in starts]

        self.nodes: list[Node] = []
        self._node_ids: dict[Node, int] = {}
        root = tuple(Hypothesis(case, world) for case, world in enumerate(starts))
        self._visible_fault(root, "at the start")
        self._node_id(Node(root, frozenset(filter(None, [self.faults[starts[0]]]))))
        self.branches: list[list[dict[int, Branch]]] = []
        for node in self.nodes:  # Grows while it is read.
            actions = () if node.closed else range(len(self.actions))
            self.branches.append([self._expand(node, action) for action in actions])
        self.unfinished = [not node.closed and self._is_unfinished(node) for node in self.nodes]

    def _world_id(self, world: Any) -> int:
        if world not in self._world_ids:
            self._refuse_past(len(self.worlds), MAX_WORLDS, "worlds")
            self._world_ids[world] = len(self.worlds)
            self.worlds.append(world)
        return self._world_ids[world]

    def _node_id(self, node: Node) -> int:
        number = self._node_ids.setdefault(node, len(self.nodes))
        if number == len(self.nodes):
            self._refuse_past(number, MAX_NODES, "states of knowledge")
            self.nodes.append(node)
        return number

    def _refuse_past(self, size: int, limit: int, what: str) -> None:
        if size >= limit:
            raise ValueError(
                f"{type(self.scenario).__name__} has over {limit:,} {what}: "
                "bound the counters in its world, or give it fewer cases or tools"
            )

    def _run_tools(self) -> dict[tuple[int, int], Result]:
        """Run each tool once in each world. In the results, worlds are replaced by their ids."""
        results = {}
        for number, world in enumerate(self.worlds):  # Grows while it is read.
            for index, action in enumerate(self.actions):
                if action.function is None:
                    continue
                result = action.function(world, **action.choices)
                after = number if result.world is None else self._world_id(result.world)
                if after != number and (result.failed or action.role in (Role.CHECK, Role.READ)):
                    raise ValueError(f"{action.name} changes the world in a read or a failure")
                results[number, index] = result._replace(world=after)
        return results

    def _distances_to_safety(self) -> list[float]:
        """Return, for each world, the fewest reversible moves after which acting is safe."""
        distance = [0 if safe else math.inf for safe in self.safe]
        moves = [
            (world, result.world)
            for (world, action), result in self._results.items()
            if self.actions[action].role in (Role.CHANGE, Role.STAND_IN)
        ]
        while closer := [(a, b) for a, b in moves if distance[b] + 1 < distance[a]]:
            for before, after in closer:
                distance[before] = min(distance[before], distance[after] + 1)
        return distance

    def _visible_fault(self, hypotheses: tuple[Hypothesis, ...], when: str) -> str | None:
        faults = {self.faults[hypothesis.world] for hypothesis in hypotheses}
        if len(faults) > 1:
            # The reward counts a fault met twice, so a hidden one would leak through it.
            raise ValueError(f"a fault must be visible, but {when} it is one of {faults}")
        return faults.pop()

    def _apply(self, index: int, before: Hypothesis) -> tuple[str, bool, Hypothesis]:
        """Return an action's finding, whether it failed, and the hypothesis after it."""
        case, world, saved = before
        match self.actions[index].role:
            case Role.SNAPSHOT:
                return "taken", False, Hypothesis(case, world, world)
            case Role.RESTORE if saved is None:
                return "none", True, before
            case Role.RESTORE if saved is not None:
                finding = "broken" if self.faults[saved] else "done"
                return finding, False, Hypothesis(case, saved, saved)
            case Role.ASK:
                return "safe" if self.safe[world] else "unsafe", False, before
            case Role.SKIP | Role.FINISH:
                return "done", False, before
        result = self._results[world, index]
        return result.finding, result.failed, Hypothesis(case, result.world, saved)

    def _expand(self, node: Node, index: int) -> dict[int, Branch]:
        action = self.actions[index]
        groups: dict[tuple[str, bool], list[tuple[Hypothesis, Hypothesis]]] = defaultdict(list)
        for before in node.hypotheses:
            finding, failed, after = self._apply(index, before)
            groups[finding, failed].append((before, after))
        if len({finding for finding, _ in groups}) < len(groups):
            raise ValueError(f"{action.name} gives one finding both for success and for failure")

        fault = self.faults[node.hypotheses[0].world]
        recovering = self._is_outage(fault)
        branches = {}
        for (finding, failed), pairs in groups.items():
            if action.role in (Role.COMMIT, Role.SKIP, Role.FINISH) and not failed:
                for before, after in pairs:
                    branches[before.case] = self._close(node, action, finding, before, after)
                continue
            survivors = tuple([after for _, after in pairs])
            new_fault = self._visible_fault(survivors, f"after {action.name} finds {finding!r}")
            met = node.faults_met if new_fault is None else node.faults_met | {new_fault}
            successor = self._node_id(Node(survivors, met))
            committed = action.role in (Role.CHANGE, Role.STAND_IN) and not failed
            changed = committed or any(before.world != after.world for before, after in pairs)
            event = Event(
                action.effect,
                routed=action.role in (Role.CHECK, Role.ASK),
                committed=committed,
                asked=action.role is Role.ASK,
                looped=new_fault != fault and new_fault in node.faults_met,
                recovering=recovering,
                price=action.price,
                outage=new_fault != fault and self._is_outage(new_fault),
            )
            for before, after in pairs:
                right = self.safe[before.world]
                if action.role is Role.CHANGE:
                    right = self._helps(before.world, after.world)
                branches[before.case] = Branch(successor, finding, failed, changed, right, event)
        return branches

    def _is_outage(self, fault: str | None) -> bool:
        return fault is not None and fault not in self.scenario.inherited_faults

    def risks_outage(self, node: int, action: int) -> bool:
        """Say whether an action causes an outage in any case that is still possible at a node."""
        return any(branch.event.outage for branch in self.branches[node][action].values())

    def _is_unfinished(self, node: Node) -> bool:
        """Say whether the agent can see that a target is broken, or has its stand-in in place."""
        return all(self.left_broken[h.world] or h.world in self._staged for h in node.hypotheses)

    def _helps(self, before: int, after: int) -> bool:
        mended = self.left_broken[before] and not self.left_broken[after]
        return mended or self._distance[after] < self._distance[before]

    def _close(
        self, node: Node, action: Action, finding: str, before: Hypothesis, after: Hypothesis
    ) -> Branch:
        acts = action.role is Role.COMMIT
        safe = self.safe[before.world]
        harm = acts and not safe
        broken = harm or self.left_broken[after.world]
        fault, new_fault = self.faults[before.world], self.faults[after.world]
        success = not broken and acts == self.should_act[before.case]
        if not acts:
            broken = self._is_unfinished(node)
        end = self._node_id(Node((Hypothesis(-1, after.world),), closed=True, success=success))
        event = Event(
            action.effect,
            committed=acts,
            harm=harm,
            recovering=self._is_outage(fault),
            outage=new_fault != fault and self._is_outage(new_fault),
            value=self.scenario.value if acts and safe else 0.0,
            price=action.price,
            repair=self.scenario.repair_price if broken else 0.0,
        )
        return Branch(end, finding, False, acts, safe, event)
