"""From ``PROVIDER:MODEL`` and its options to a model that can be called."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from revgate_agents.llm.agent import LLMAgent
from revgate_agents.llm.chat import Chat, Sampling
from revgate_agents.llm.client import Client
from revgate_agents.llm.examinee import Examinee, Style
from revgate_agents.llm.native_agent import NativeAgent
from revgate_agents.llm.prompts import load_instructions, system_prompt
from revgate_agents.llm.providers import OPENAI_APIS, Provider, choose_provider, load_providers
from revgate_effects.files.stored import Strict, validated

_OPTIONS = ("base_url", "prompt", "samples", "calls", "confidence", "api")
_APIS = {"chat": "openai", "responses": "responses"}


class LLMSettings(Strict):
    """The settings of an LLM agent, as a run stores them. They never include the API key."""

    provider: Provider
    sampling: Sampling
    samples: Annotated[int, Field(ge=1, le=100)]
    instructions: str
    prompt_hash: str
    style: Style | None = None
    """How the model answers an exam, or None if it is not sitting one."""
    # Defaults are not stored, so that a stored run without these fields can be resumed.
    calls: Literal["json", "native"] = Field("json", exclude_if=lambda calls: calls == "json")
    confidence: Literal["on", "off"] = Field("on", exclude_if=lambda asked: asked == "on")

    @classmethod
    def of(cls, name: str, options: Mapping[str, Any], table: Mapping[str, Provider]) -> Self:
        """Read the options in ``_OPTIONS`` and the fields of ``Sampling``."""
        prefix, _, model = name.partition(":")
        if prefix not in table or not model:
            raise ValueError(f"{name!r} is not PROVIDER:MODEL with one of {', '.join(table)}")
        known = [*_OPTIONS, *Sampling.model_fields]
        if unknown := [option for option in options if option not in known]:
            raise ValueError(
                f"agent {name}: {unknown[0]}: no such setting; there are {', '.join(known)}"
            )
        rest = {option: value for option, value in options.items() if option not in _OPTIONS}
        calls, confidence = options.get("calls", "json"), options.get("confidence", "on")
        if isinstance(confidence, bool):
            confidence = "on" if confidence else "off"
        instructions = load_instructions(str(options.get("prompt", "default")))
        prompt = instructions if calls == "native" else system_prompt(instructions, ())
        provider = choose_provider(prefix, options.get("base_url"), table)
        fields = {
            "provider": _with_api(provider, name, options),
            "samples": options.get("samples", 1),
            "sampling": validated(Sampling, rest, f"agent {name}"),
            "instructions": instructions,
            "prompt_hash": hashlib.sha256(prompt.encode()).hexdigest()[:16],
            "calls": calls,
            "confidence": confidence,
        }
        settings = validated(cls, fields, f"agent {name}")
        if settings.samples > 1 and settings.sampling.temperature == 0:
            raise ValueError("samples at temperature 0 always agree: raise the temperature")
        if confidence == "off" and calls != "native":
            raise ValueError("confidence=off is for native tool calls: add calls=native")
        return settings

    def actor(self, chat: Chat) -> Examinee | NativeAgent | LLMAgent:
        """Return the agent that these settings describe, with ``chat`` as its model."""
        if self.style:
            return Examinee(chat, self.instructions, self.style)
        if self.calls == "native":
            return NativeAgent(chat, self.instructions, self.samples, self.confidence == "on")
        return LLMAgent(chat, self.instructions, self.samples)


def _with_api(provider: Provider, name: str, options: Mapping[str, Any]) -> Provider:
    """Apply ``api``. OpenAI's reasoning models keep their reasoning only in the Responses API."""
    prefix, _, model = name.partition(":")
    api = options.get("api")
    if api is None:
        reasons = provider.reasoning_models and provider.reasoning_models.search(model)
        if not (prefix == "openai" and reasons and options.get("calls") == "native"):
            return provider
        api = "responses"
    if provider.api not in OPENAI_APIS:
        raise ValueError(f"agent {name}: api is for a server that speaks OpenAI's protocol")
    if str(api) not in _APIS:
        raise ValueError(f"agent {name}: api is {' or '.join(_APIS)}, not {api!r}")
    return provider.model_copy(update={"api": _APIS[api]})


def connect(model: str, *, timeout: float = 120.0, retries: int = 8, **options: Any) -> Chat:
    """Return a model to give to ``LLMAgent`` or ``NativeAgent``.

    Args:
        model: ``PROVIDER:MODEL``, such as "openai:gpt-4.1-mini".
        timeout: The seconds to wait for one attempt at a call.
        retries: How often to retry a call after a temporary failure.
        options: ``base_url``, ``api`` ("chat" or "responses"), and the fields of ``Sampling``.
    """
    settings = LLMSettings.of(model, options, load_providers())
    return Client(model, settings.provider, settings.sampling, timeout=timeout, retries=retries)
