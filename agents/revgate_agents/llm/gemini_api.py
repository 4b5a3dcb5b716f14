"""Calls through ``google-genai``, to the Gemini API and to Vertex."""

from __future__ import annotations

from typing import Any

from revgate_agents.extras import require
from revgate_agents.llm.chat import Reply, Request, Sampling, Token, Usage
from revgate_agents.llm.client import CallFailedError, Terms, no_answer, retry_after
from revgate_agents.llm.providers import Provider, setting


class GeminiTransport:
    """One attempt through the SDK, which makes no retries of its own unless told to."""

    def __init__(
        self, model: str, provider: Provider, sampling: Sampling, key: str | None, timeout: float
    ) -> None:
        self._genai = require("google.genai", extra="gemini")
        self._model, self._sampling = model, sampling
        http = {
            "timeout": int(1000 * timeout),
            "base_url": provider.base_url,
            "extra_body": provider.extra_body or None,
        }
        account: dict[str, Any] = {"api_key": key}
        if key is None:
            location = setting("GOOGLE_CLOUD_LOCATION") or "global"
            account = {"project": setting("GOOGLE_CLOUD_PROJECT"), "location": location}
        vertex = provider.api == "vertex"
        self._client = self._genai.Client(vertexai=vertex, http_options=http, **account)

    def send(self, request: Request, terms: Terms) -> Reply:
        system = [m["content"] for m in request.messages if m["role"] == "system"]
        turns = [m for m in request.messages if m["role"] != "system"]
        config: dict[str, Any] = {
            "system_instruction": "\n".join(system) or None,
            "max_output_tokens": self._sampling.max_output_tokens,
            "temperature": terms.temperature,
            "seed": terms.seed,
            "automatic_function_calling": {"disable": True},
        }
        if terms.top_logprobs:
            config |= {"response_logprobs": True, "logprobs": terms.top_logprobs}
        if terms.output != "prompt":
            config["response_mime_type"] = "application/json"
        if terms.output == "json_schema":
            config["response_json_schema"] = request.schema
        if self._sampling.reasoning_effort == "none":
            config["thinking_config"] = {"thinking_budget": 0}
        elif self._sampling.reasoning_effort:
            config["thinking_config"] = {"thinking_level": self._sampling.reasoning_effort.upper()}
        contents = [
            {"role": "user" if t["role"] == "user" else "model", "parts": [{"text": t["content"]}]}
            for t in turns
        ]
        try:
            response = self._client.models.generate_content(
                model=self._model, contents=contents, config=config
            )
        except self._genai.errors.APIError as error:
            wait = retry_after(getattr(error.response, "headers", {}))
            raise CallFailedError(error.code, str(error.details), wait) from None
        except ValueError:
            raise CallFailedError(200, "the answer is not a Gemini response") from None
        except Exception as error:
            library = type(error).__module__
            if library.startswith("httpx"):
                raise no_answer(error) from None
            if library.startswith("google.auth"):
                lost = type(error).__name__ == "TransportError"
                raise CallFailedError(None if lost else 401, str(error)) from None
            raise
        return _read_response(response)


def _read_response(response: Any) -> Reply:
    reply = Reply(model=response.model_version)
    if (used := response.usage_metadata) and used.prompt_token_count is not None:
        reply.usage = Usage(
            input=used.prompt_token_count,
            output=(used.candidates_token_count or 0) + (used.thoughts_token_count or 0),
            cached=used.cached_content_token_count or 0,
        )
    if not response.candidates:
        blocked = response.prompt_feedback and response.prompt_feedback.block_reason
        if not blocked:
            raise CallFailedError(200, "the answer has no candidate")
        reply.refusal = f"blocked: {blocked.value}"
        return reply
    candidate = response.candidates[0]
    parts = (candidate.content and candidate.content.parts) or []
    finish = candidate.finish_reason.value.lower() if candidate.finish_reason else None
    return Reply(
        model=reply.model,
        usage=reply.usage,
        content="".join(part.text or "" for part in parts if not part.thought),
        reasoning="".join(part.text or "" for part in parts if part.thought) or None,
        finish_reason="length" if finish == "max_tokens" else finish,
        tokens=_tokens(candidate.logprobs_result),
    )


def _tokens(result: Any) -> list[Token] | None:
    if not result or not result.chosen_candidates:
        return None

    tops = [top.candidates or [] for top in result.top_candidates or ()]
    if len(tops) != len(result.chosen_candidates):  # No telling which list belongs to which token.
        tops = [[] for _ in result.chosen_candidates]
    # Protocol buffers leave out a field that has its default, and a logprob of 0 is one.
    return [
        Token.of(
            chosen.token or "",
            chosen.log_probability or 0.0,
            [other.token or "" for other in top],
            [other.log_probability or 0.0 for other in top],
        )
        for chosen, top in zip(result.chosen_candidates, tops, strict=True)
    ]
