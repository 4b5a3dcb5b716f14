"""Any env as a multi-turn environment of ``verifiers``. Needs the ``verifiers`` extra."""

from __future__ import annotations

import json
import ssl
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import openai
from openai.resources.chat import AsyncCompletions
from pydantic import Field

from revgate_agents.actors.tool_calls import as_function
from revgate_agents.extras import require
from revgate_agents.llm.prompts import PROMPTS
from revgate_baselines.integrations.session import (
    SessionThread,
    ToolSession,
    outcomes,
    plan_tasks,
)
from revgate_baselines.integrations.twins import TwinDealer
from revgate_baselines.runs.config import Arm
from revgate_baselines.runs.record.episodes import Episode

vf = require("verifiers.v1", extra="verifiers")

_RECORD = "revgate"
_DEALER = TwinDealer()
# A client would otherwise load the certificates anew, and hold up every other rollout meanwhile.
_CERTIFICATES = ssl.create_default_context()


class RevgateConfig(vf.TasksetConfig):
    """The settings under ``--env.taskset``."""

    env: str = "FileOps"
    """An id or its short form."""
    gate: str | float = "off"
    """off, shell, a threshold, HIGH:LOW or a gate file."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Keywords for the env."""
    episodes: int | None = None
    """How many tasks: by default 200, or all of a fixed set."""
    seed: int = 1
    """Picks the tasks. The default gives others than `revgate eval` plays by default."""
    confidence: bool = True
    """Whether the tools ask for a confidence."""


class RevgateData(vf.TaskData):
    """All that a rollout needs to build its task. The model sees only the prompts."""

    arm: dict[str, Any]
    task: int
    seed: int


class RevgateTask(vf.Task[RevgateData]):
    """Scores a rollout from the episode that the harness has stored in its trace."""

    @vf.reward
    async def total_reward(self, trace: Any) -> float:
        return outcomes(_episode(trace))["return"]

    @vf.metric
    async def metrics(self, trace: Any) -> dict[str, float]:
        return outcomes(_episode(trace))


class RevgateTaskset(vf.Taskset[RevgateTask, RevgateConfig]):
    """Tasks of the train split, unless the options name another. A task's rollouts make a group."""

    def load(self) -> Iterator[RevgateTask]:
        own = self.config
        settings = own.gate, own.options, own.confidence, own.episodes, own.seed
        run = plan_tasks(own.env, "verifiers:model", *settings, split="train")
        (arm,) = run.arms
        shared = {"arm": arm.model_dump(mode="json"), "system_prompt": PROMPTS["default"]}
        for task in range(run.episodes):
            with closing(ToolSession.of(arm)) as session:
                prompt = session.start(task, run.seed)
            data = RevgateData(prompt=prompt, task=task, seed=run.seed, **shared)
            yield RevgateTask(data, own.task)


class RevgateHarness(vf.Harness[vf.HarnessConfig]):
    """The agent's loop, in this process. The env gets every call, and so counts the bad ones.

    Each rollout works on a thread of its own. On Workspace-v0, a group plays both twins of its
    task, except on the test split, where repeats of a task should be the same task.
    """

    APPENDS_SYSTEM_PROMPT = True
    EXECUTES_CODE = False  # Workspace-v0's commands run in its own isolation, not in the runtime.
    NEEDS_CONTAINER = False

    async def launch(
        self,
        ctx: Any,
        trace: Any,
        runtime: Any,
        endpoint: str,
        secret: str,
        mcp_urls: dict[str, str],
        data: RevgateData,
    ) -> Any:
        arm = Arm.model_validate(data.arm)
        session, thread = ToolSession.of(arm), SessionThread()
        plays_both = session.twins_share_a_prompt and arm.env_options.get("split") != "test"
        task = _DEALER.deal(data.task) if plays_both else data.task
        system, prompt = self.resolve_text_prompt(data)
        messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]

        try:
            await thread.run(session.start, task, data.seed)
            async with _client(endpoint, secret) as client:
                api = client.chat.completions
                while not session.over:
                    messages += await _take_turn(api, ctx.model, messages, session, thread)
        except openai.APIError as error:
            # verifiers also refuses a call to end a rollout at a limit, and then ignores this code.
            return vf.ProgramResult(exit_code=1, stdout="", stderr=str(error))
        finally:
            trace.info[_RECORD] = await thread.finish(session)
        return vf.ProgramResult(exit_code=0, stdout="", stderr="")


class RevgateEnvConfig(vf.EnvConfig):
    """The settings under ``--env``."""

    agent: vf.AgentConfig = vf.AgentConfig(runtime=vf.SubprocessConfig())
    """The policy. It runs on this machine, where verifiers' default is a hosted sandbox."""


class RevgateEnv(vf.Env[RevgateEnvConfig]):
    """One agent, which plays each task alone."""

    async def run(self, task: RevgateTask, agents: Any) -> None:
        await agents.agent.run(task)


def _client(endpoint: str, secret: str) -> openai.AsyncOpenAI:
    """Return a client of verifiers' own server, which passes each call on to the model."""
    http = openai.DefaultAsyncHttpxClient(verify=_CERTIFICATES)
    return openai.AsyncOpenAI(base_url=endpoint, api_key=secret, timeout=None, http_client=http)


async def _take_turn(
    api: AsyncCompletions,
    model: str,
    messages: list[Any],
    session: ToolSession,
    thread: SessionThread,
) -> list[Any]:
    """Get a reply and act on it. Return the messages that this adds."""
    tools: list[Any] = list(map(as_function, session.tools))
    completion = await api.create(model=model, messages=messages, tools=tools)
    reply = completion.choices[0].message.model_dump(exclude_none=True)
    added, words = [reply], reply.get("content", "")
    for call in reply.get("tool_calls", ()):
        try:
            arguments = json.loads(call["function"]["arguments"] or "{}")
        except (ValueError, RecursionError):
            arguments = None
        text = await thread.run(session.call, call["function"]["name"], arguments)
        added.append({"role": "tool", "tool_call_id": call["id"], "content": text})
    if len(added) == 1 and (following := await thread.run(session.end_turn, words)):
        added.append({"role": "user", "content": following})
    return added


def _episode(trace: Any) -> Episode:
    """Return the episode that the harness has stored in a trace."""
    if trace.info.get(_RECORD) is None:
        raise ValueError("this rollout has no episode: revgate's tasks need the revgate harness")
    return Episode.model_validate(trace.info[_RECORD])
