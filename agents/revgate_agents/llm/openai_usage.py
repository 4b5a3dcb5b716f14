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

    is_chat = count("prompt_tokens") is not None
    read, written = ("prompt", "completion") if is_chat else ("input", "output")
    prompt, completion = count(f"{read}_tokens"), count(f"{written}_tokens")
    if prompt is None or completion is None:
        # No model runs for a request that a filter turns down.
        return None if dig(body, "choices") or dig(body, "output") else Usage(input=0, output=0)
    # OpenAI counts reasoning within the output. A server that counts it apart shows so in its
    # total, or by reporting more reasoning than output.
    output = max(completion, (count("total_tokens") or 0) - prompt)
    reasoning = count(f"{written}_tokens_details", "reasoning_tokens") or count("reasoning_tokens")
    if reasoning and reasoning > output:
        output = completion + reasoning
    cached = count(f"{read}_tokens_details", "cached_tokens") or count("prompt_cache_hit_tokens")
    return Usage(input=prompt, output=output, cached=cached or 0)
