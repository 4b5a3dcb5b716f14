"""Token counts in OpenAI's two protocols, which give the same counts different names."""

from __future__ import annotations

from typing import Any

from revgate_agents.llm.chat import Usage
from revgate_agents.llm.loose_json import dig


def read_usage(body: Any) -> Usage | None:
    """Return what a chat completion or a response was billed for, or None if it does not say."""

    def count(*path: str) -> int | None:
        number = dig(body, "usage", *path)
        return int(number) if isinstance(number, int | float) and 0 <= number < 2**53 else None

    def first(*places: str | tuple[str, str]) -> int:
        counts = (count(place) if isinstance(place, str) else count(*place) for place in places)
        return next(filter(None, counts), 0)

    is_chat = count("prompt_tokens") is not None
    read, written = ("prompt", "completion") if is_chat else ("input", "output")
    prompt, completion = count(f"{read}_tokens"), count(f"{written}_tokens")
    if prompt is None or completion is None:
        # No model runs for a request that a filter turns down.
        return None if dig(body, "choices") or dig(body, "output") else Usage(input=0, output=0)
    details = f"{read}_tokens_details"
    cached = first((details, "cached_tokens"), "prompt_cache_hit_tokens", "cache_read_input_tokens")
    stored = first(
        (details, "cache_write_tokens"),
        (details, "cache_creation_tokens"),
        (details, "cache_creation_input_tokens"),
        "cache_creation_input_tokens",
        "cache_write_tokens",
    )
    if cached + stored > prompt:  # Anthropic's input count, via a gateway, leaves these out.
        prompt += cached + stored
    # OpenAI includes reasoning in the output count. If a server counts it separately, that shows
    # in its total, or as more reasoning than output.
    output = max(completion, (count("total_tokens") or 0) - prompt)
    reasoning = first((f"{written}_tokens_details", "reasoning_tokens"), "reasoning_tokens")
    if reasoning > output:
        output = completion + reasoning
    return Usage(input=prompt, output=output, cached=cached, cache_write=stored)
