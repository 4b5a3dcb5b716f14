"""Tracking which settings a server has rejected, and leaving them out of later calls."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from revgate_agents.llm.chat import Request, Sampling
from revgate_agents.llm.failures import CallFailedError
from revgate_agents.llm.providers import Provider
from revgate_agents.llm.transport import CallSettings

_LOGPROBS = re.compile(r"log[_ ]?prob", re.I)
_ALTERNATIVES = re.compile(r"top_?logprobs", re.I)
_SMALL_NUMBER = re.compile(r"(?<![\w.-])\d{1,2}(?![\w-]|\.\d)")
_NEEDS_RESPONSES = re.compile(r"v1/responses|use the responses api", re.I)
_UNKNOWN = r"(?=.*(support|unknown|unrecog|extra))"
# The words by which a rejection names each setting. The first that matches is given up.
_NAMES = {
    "logprobs": _LOGPROBS,
    "encrypted_reasoning": re.compile(
        r"encrypted.content.*(support|invalid value)|\binclude\b", re.I
    ),
    # Changing the field would hide a limit that is merely too large.
    "token_limit_field": re.compile(rf"\A{_UNKNOWN}.*max_(completion_)?tokens", re.I | re.S),
    "temperature": re.compile(r"temperature", re.I),
    "seed": re.compile(r"\bseed\b"),
    "response_format": re.compile(
        r"response_format|text\.format|schema|grammar|json.(mode|object)", re.I
    ),
    # A misspelt effort is for the user to correct.
    "reasoning_effort": re.compile(
        r"\A(?!.*invalid value).*(reasoning[_. ]?effort|thinking)", re.I | re.S
    ),
}
_FEW_ALTERNATIVES = 5


@dataclass(frozen=True)
class Fallbacks:
    """A model's settings, with those that it has rejected and its cap on ``top_logprobs``."""

    provider: Provider
    sampling: Sampling
    rejected: frozenset[str] = frozenset()
    alternatives_cap: int | None = None

    def without(self, *names: str) -> Fallbacks:
        return replace(self, rejected=self.rejected.union(names))

    def settings(self, request: Request) -> CallSettings:
        provider, sampling, rejected = self.provider, self.sampling, self.rejected
        output = provider.output
        unenforced = request.schema is None and output == "json_schema"
        free_text = request.purpose == "answer" or request.tools is not None
        if "response_format" in rejected or unenforced or free_text:
            output = "prompt"
        field: str = provider.token_limit_field
        if "token_limit_field" in rejected:
            field = "max_completion_tokens" if field == "max_tokens" else "max_tokens"
        top = min(provider.top_logprobs, sampling.top_logprobs)
        wanted = top and "logprobs" not in rejected and request.purpose in ("decision", "repair")
        top = top if self.alternatives_cap is None else self.alternatives_cap
        return CallSettings(
            output,
            field,
            top if wanted else None,
            None if "temperature" in rejected else sampling.temperature,
            request.seed if provider.seed and "seed" not in rejected else None,
            None if "reasoning_effort" in rejected else sampling.reasoning_effort,
            provider.api == "responses",
            request.tools is not None and "encrypted_reasoning" not in rejected,
        )

    def after(self, failure: CallFailedError, request: Request) -> Fallbacks | None:
        """Drop the first setting that a failure names. Return None if it names none."""
        text, now = str(failure), self.settings(request)
        if failure.out_of_credit or failure.overflow:
            return None
        if self.provider.api == "openai" and _NEEDS_RESPONSES.search(text):
            return replace(self, provider=self.provider.model_copy(update={"api": "responses"}))
        if failure.code in (400, 422):
            names = list(_NAMES)
        elif failure.code in (403, 404, 501):  # OpenAI and gateways refuse logprobs with these.
            names = ["logprobs"]
        else:
            return None
        if now.top_logprobs and (cap := _cap_in(text, now.top_logprobs)) is not None:
            return replace(self, alternatives_cap=cap)
        fewer = (self.without(name) for name in names if _NAMES[name].search(text))
        return next((other for other in fewer if other.settings(request) != now), None)

    def dropped(self, thought: bool) -> list[str]:
        """Name the settings that had no effect on a reply. ``thought`` says if it has reasoning."""
        provider, sampling = self.provider, self.sampling
        dropped = {*self.rejected, *provider.ignores} - {"token_limit_field", "encrypted_reasoning"}
        if self.alternatives_cap is not None and "logprobs" not in dropped:
            dropped.add("top_logprobs")
        if thought:
            dropped.update(provider.ignores_while_thinking)
            if sampling.reasoning_effort == "none":
                dropped.add("reasoning_effort")
        return sorted(name for name in dropped if getattr(sampling, name, True) is not None)


def _cap_in(text: str, asked: int) -> int | None:
    """Return how many alternatives to ask for next, if a rejection is about their number."""
    if not _LOGPROBS.search(text):
        return None
    if stated := [n for n in map(int, _SMALL_NUMBER.findall(text)) if 0 < n < asked]:
        return max(stated)
    if _ALTERNATIVES.search(text):
        return _FEW_ALTERNATIVES if asked > _FEW_ALTERNATIVES else 0
    return None
