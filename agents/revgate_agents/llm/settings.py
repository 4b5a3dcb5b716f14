"""From ``PROVIDER:MODEL`` and its options to a model that can be called."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field

from revgate_agents.llm.chat import Chat, Sampling
from revgate_agents.llm.client import Client
from revgate_agents.llm.examinee import Style
from revgate_agents.llm.prompts import load_instructions, system_prompt
from revgate_agents.llm.providers import Provider, choose_provider, load_providers
from revgate_effects.files.stored import Strict, validated


class LLMSettings(Strict):
    """How a model is called. It names the variable that holds the key, and never the key."""

    provider: Provider
    sampling: Sampling
    samples: Annotated[int, Field(ge=1, le=100)]
    instructions: str
    prompt_hash: str
    style: Style | None = None
    """How it sits an exam; None for JSON decisions."""

    @classmethod
    def of(cls, name: str, options: Mapping[str, Any], table: Mapping[str, Provider]) -> Self:
        """Read ``base_url``, ``prompt``, ``samples`` and the fields of ``Sampling``."""
        prefix, _, model = name.partition(":")
        if prefix not in table or not model:
            raise ValueError(f"{name!r} is not PROVIDER:MODEL with one of {', '.join(table)}")
        rest = dict(options)
        instructions = load_instructions(str(rest.pop("prompt", "default")))
        prompt = system_prompt(instructions, ())
        fields = {
            "provider": choose_provider(prefix, rest.pop("base_url", None), table),
            "samples": rest.pop("samples", 1),
            "sampling": validated(Sampling, rest, f"agent {name}"),
            "instructions": instructions,
            "prompt_hash": hashlib.sha256(prompt.encode()).hexdigest()[:16],
        }
        settings = validated(cls, fields, f"agent {name}")
        if settings.samples > 1 and settings.sampling.temperature == 0:
            raise ValueError("samples at temperature 0 always agree: raise the temperature")
        return settings


def connect(model: str, *, timeout: float = 120.0, retries: int = 8, **options: Any) -> Chat:
    """Return ``PROVIDER:MODEL``, ready to call. It takes ``base_url`` and ``Sampling``'s fields."""
    settings = LLMSettings.of(model, options, load_providers())
    return Client(model, settings.provider, settings.sampling, timeout=timeout, retries=retries)
