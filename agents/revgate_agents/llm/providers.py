"""The table of providers, and the keys that belong to each."""

from __future__ import annotations

import io
import os
import re
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from dotenv import dotenv_values
from pydantic import AfterValidator, Field

from revgate_effects.files.stored import Strict, validated
from revgate_effects.files.whole import read_text


def check_url(url: str) -> str:
    """Return a server's address, which is stored with a run and so must hold no secret."""
    try:
        parts = urlsplit(url)
        parts.port  # noqa: B018 - reading it is what checks it
    except ValueError:
        raise ValueError("the base URL has a bad host or port") from None
    if "@" in url or parts.query or parts.fragment:
        raise ValueError("a base URL takes no password or query: put a key in the environment")
    if parts.scheme not in ("http", "https") or not parts.hostname or not url.isprintable():
        raise ValueError(f"the base URL must look like http://HOST:PORT/v1, not {url!r}")
    return url.rstrip("/")


OPENAI_APIS = ("openai", "responses")
"""The values of ``api`` for Chat Completions and for the Responses API."""

Url = Annotated[str, AfterValidator(check_url)]


class Provider(Strict):
    """How to call one provider. A table in a ``--providers`` file has these fields.

    The defaults describe a plain OpenAI-compatible server.

    Attributes:
        api: The protocol. "openai" is Chat Completions, and "responses" is OpenAI's Responses API.
        base_url: The server's address.
        base_url_env: An environment variable that overrides ``base_url``.
        key_env: The environment variables in which to look for the API key.
        needs_key: Whether a missing key is an error.
        output: How the JSON format is enforced: by a schema, by JSON mode, or only by the prompt.
        token_limit_field: The request field that limits a reply's tokens.
        top_logprobs: The most alternatives that it gives for a token. 0 means no logprobs.
        seed: Whether to send a seed.
        reasoning_models: A pattern for the models that take neither logprobs nor a temperature.
        extra_body: Fields to add to each request. They are stored with the run.
        ignores: Settings that it accepts and ignores, so that a report can warn of them.
        ignores_while_thinking: Settings that it ignores when a reply has reasoning.
    """

    api: Literal["openai", "responses", "gemini", "vertex"] = "openai"
    base_url: Url | None = None
    base_url_env: str | None = None
    key_env: list[str] = Field(default_factory=list)
    needs_key: bool = True
    output: Literal["json_schema", "json_object", "prompt"] = "json_schema"
    token_limit_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    top_logprobs: Annotated[int, Field(ge=0, le=20)] = 20
    seed: bool = True
    reasoning_models: re.Pattern[str] | None = None
    extra_body: dict[str, Any] = Field(default_factory=dict)
    # These two change no request, so they are no part of a run's stored configuration.
    ignores: list[str] = Field(default_factory=list, exclude=True)
    ignores_while_thinking: list[str] = Field(default_factory=list, exclude=True)

    def key(self) -> str | None:
        """Return this provider's key from the environment or ``.env``; never another's."""
        for name in self.key_env:
            if key := setting(name):
                if not (key.isascii() and key.isprintable()):
                    raise ValueError(f"{name} holds a character that no key has: paste it again")
                return key
        return None

    def withheld_headers(self) -> list[str]:
        """Return the headers from the environment that the SDK must send to OpenAI only."""
        if "OPENAI_API_KEY" in self.key_env:
            return []
        custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
        names = [line.partition(":")[0].strip() for line in custom if ":" in line]
        names += ["OpenAI-Organization", "OpenAI-Project"]
        return [name for name in names if name.lower() != "authorization"]


def setting(name: str) -> str | None:
    """Return a variable from the environment, or else from ``.env`` in the working folder."""
    value = os.environ.get(name)
    if not value and Path(".env").is_file():
        value = dotenv_values(stream=io.StringIO(read_text(".env")), interpolate=False).get(name)
    return value.strip() if value else None


def load_providers(overrides: Mapping[str, Any] | None = None) -> dict[str, Provider]:
    """Return the built-in table of providers, updated with ``overrides``."""
    table = tomllib.loads(files(__package__).joinpath("providers.toml").read_text("utf-8"))
    for name, row in (overrides or {}).items():
        if not isinstance(row, dict):
            raise ValueError(f"provider {name} must be a table of fields, such as [{name}]")
        table[name] = table.get(name, {}) | row
    return {name: validated(Provider, row, f"provider {name}") for name, row in table.items()}


def choose_provider(name: str, base_url: str | None, table: Mapping[str, Provider]) -> Provider:
    """Return the provider for an agent's prefix, with its address filled in.

    ``GOOGLE_GENAI_USE_VERTEXAI=true`` turns ``gemini`` into ``vertex``, as it does in Google's SDK.
    """
    if name == "openai" and base_url is not None:
        name = "compatible"
    vertex = setting("GOOGLE_GENAI_USE_VERTEXAI") if name == "gemini" else None
    provider = table["vertex" if vertex and vertex.lower() in ("1", "true") else name]
    from_env = setting(provider.base_url_env) if provider.base_url_env else None
    url = base_url or from_env or provider.base_url
    if url is None and provider.api in OPENAI_APIS:
        raise ValueError(f"provider {name} has no address of its own: give --base-url")
    return provider.model_copy(update={"base_url": url and check_url(url)})
