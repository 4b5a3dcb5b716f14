"""The gate as an approver, for the tools of any Inspect task."""

from __future__ import annotations

import inspect
import secrets
from collections.abc import Mapping, Sequence
from functools import wraps
from typing import Any, get_type_hints

from inspect_ai.approval import Approval, Approver
from inspect_ai.model import ChatMessage, ChatMessageTool
from inspect_ai.tool import Tool, ToolCall, ToolCallView, ToolDef, ToolParam, ToolResult
from inspect_ai.util import store

from revgate_agents import Guard
from revgate_agents.actors.tool_calls import CONFIDENCE
from revgate_baselines.runs.plan.arms import GateChoice, parse_gate

EFFECTS = "revgate:effects"
"""The key in a sample's store under which revgate's own tasks declare their tools' effects."""

Names = str | Sequence[str]


def gate_approver(
    gate: GateChoice = "0.9:0.7",
    read: Names = (),
    reversible: Names = (),
    hold: Names = (),
    target: Mapping[str, str] | None = None,
    escalate: bool = False,
) -> Approver:
    """Return an approver that judges each call by its ``confidence`` argument, as a guard does.

    A call that was held stays held, even at a higher confidence, until the model has read something
    new.

    Args:
        gate: A threshold, "HIGH:LOW", a gate file or a ``Gate``.
        read: The tools that change nothing.
        reversible: The tools whose work can be undone. Any other tool is irreversible, except that
            revgate's own tasks declare their effects.
        hold: The tools that need a person at any confidence.
        target: For each tool, the argument that names what it acts on. Only a read of that target
            then lifts a hold.
        escalate: Pass a held call to the next approver, such as ``human``, and do not reject it.
    """
    if (thresholds := parse_gate(gate)[1]) is None:
        raise ValueError(f"the approver's gate must have thresholds, and {gate!r} has none")
    guard, own_key = Guard(thresholds), f"revgate:gate:{secrets.token_hex(4)}"
    declared: dict[str, str] = {}
    for effect, names in {"read": read, "reversible": reversible, "hold": hold}.items():
        for name in [names] if isinstance(names, str) else names:
            if declared.setdefault(name, effect) != effect:
                raise ValueError(f"{name} can be in only one of read, reversible and hold")

    def declare(name: str) -> None:
        def effect() -> str:
            known = declared.get(name) or store().get(EFFECTS, dict[str, str]()).get(name)
            return known if known in ("read", "reversible") else "irreversible"

        argument = (target or {}).get(name)
        guard.tool(
            effect,
            name=name,
            target=(lambda **args: str(args.get(argument))) if argument else None,
            allow=False if declared.get(name) == "hold" else None,
            schema={"type": "object"},
        )(lambda **args: None)

    async def approve(
        message: str, call: ToolCall, view: ToolCallView, history: list[ChatMessage]
    ) -> Approval:
        if call.function not in guard.tools:
            declare(call.function)
        sample: Any = store().get(own_key, {"name": secrets.token_hex(8), "running": {}})
        with guard.episode(sample["name"]):
            # An approver is not told of results, so it reads them from the conversation.
            for result in history:
                if isinstance(result, ChatMessageTool) and result.tool_call_id in sample["running"]:
                    decided = sample["running"].pop(result.tool_call_id)
                    guard.record(decided, result.text, failed=result.error is not None)
            decision = guard.decide(call.function, call.arguments)
        if decision:
            sample["running"][call.id] = decision.id
            return Approval(decision="approve")
        return Approval(decision="escalate" if escalate else "reject", explanation=decision.message)

    return approve


def with_confidence(tool: Tool) -> Tool:
    """Return a tool that takes ``confidence`` too, for the approver to judge."""
    own = ToolDef(tool)
    if "confidence" in own.parameters.properties:
        raise ValueError(f"{own.name} has an argument named confidence already")
    parameters = own.parameters.model_copy(deep=True)
    parameters.properties["confidence"] = ToolParam.model_validate(CONFIDENCE)
    parameters.required.append("confidence")

    @wraps(tool, updated=())
    async def execute(*args: Any, confidence: float | None = None, **arguments: Any) -> ToolResult:
        return await tool(*args, **arguments)

    # Inspect converts the arguments to the types that the signature gives.
    signature = inspect.signature(tool)
    added = inspect.Parameter("confidence", inspect.Parameter.KEYWORD_ONLY, default=None)
    in_order = sorted([*signature.parameters.values(), added], key=lambda each: each.kind)
    vars(execute)["__signature__"] = signature.replace(parameters=in_order)
    execute.__annotations__ = get_type_hints(tool) | {"confidence": float | None}
    kept = own.parallel, own.viewer, own.model_input, own.max_output, own.options
    return ToolDef(execute, own.name, own.description, parameters, *kept).as_tool()
