"""`revgate serve` as a process of its own, played by the MCP SDK's client."""

import asyncio
import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest
from mcp import Client, StdioServerParameters

from revgate_baselines import Run
from revgate_baselines.integrations.serving.served_run import serving
from revgate_baselines.integrations.serving.server import ENDED
from revgate_baselines.runs.config import AgentSpec
from revgate_baselines.runs.plan.arms import plan
from same_moves import CALLS, OPTIONS, in_gymnasium
from shells import require_shell

SERVE = [sys.executable, "-m", "revgate_cli", "serve", "--out", "run"]
FILE_OPS = ["FileOps", *(f"--env-option={name}={value}" for name, value in OPTIONS.items())]
WORKSPACE = ["Workspace", "-e", "families=existing-key"]
BUSY = "sleep 600 & timeout 3 tail -f /dev/null"
HANDSHAKE = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    },
}


def on_stdio(*arguments):
    return StdioServerParameters(command=SERVE[0], args=[*SERVE[1:], *arguments], env=os.environ)


@contextmanager
def on_http(*arguments):
    command = [*SERVE, "--port", "0", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            server.url = re.search(r"http://127\.0\.0\.1:\d+/mcp", server.stderr.readline())[0]
            yield server
        finally:
            server.terminate()
            assert "Traceback" not in server.communicate(timeout=60)[1]


def stored(count=0):
    """Return the run's episodes, once there are this many."""
    deadline = time.monotonic() + 60
    while len(found := list(Run("run").episodes())) < count and time.monotonic() < deadline:
        time.sleep(0.1)
    return found


def children(process):
    tasks = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [pid for path in tasks for pid in path.read_text().split()]


async def say(client, tool, /, **arguments):
    return (await client.call_tool(tool, arguments)).content[0].text


@pytest.mark.parametrize("gate", ["off", 0.9])
@pytest.mark.slow
def test_the_same_moves_give_gymnasiums_texts_and_reward_and_nothing_else(gate, revgate):
    async def play():
        async with Client(on_stdio(*FILE_OPS, "--episodes", "6", "--gate", str(gate))) as client:
            assert "no task" in await say(client, "stat", path="#1")
            for _ in range(6):
                calls = [("start_task", {}), *CALLS, ("finish", {})]
                results = [await client.call_tool(*call) for call in calls]
                assert [result.is_error for result in results[:4]] == [False, False, True, True]
                assert not any(result.structured_content for result in results)
                seen.append([part.text for result in results for part in result.content])
            assert await say(client, "start_task") == "No task is left."

    seen = []
    asyncio.run(play())
    assert sorted(episode.task for episode in stored()) == list(range(6))
    for episode, texts in zip(stored(), seen, strict=True):
        expected, total, metrics = in_gymnasium(episode.seed, gate)
        assert texts == [*expected, ENDED]
        assert episode.total_reward == pytest.approx(total)
        assert episode.metrics.items() >= (metrics | {"unfinished": 0}).items()
    (arm,) = revgate("report", "run", "--json", "--html", "report.html").arms
    assert (arm["agent"], arm["episodes"]) == ("mcp:client", 6)


def test_annotations_follow_the_effects_and_confidence_can_be_left_out():
    async def tools():
        async with Client(on_stdio("FileOps", "--no-confidence"), mode="2026-07-28") as client:
            return {tool.name: tool for tool in (await client.list_tools()).tools}

    listed = asyncio.run(tools())
    hints = [listed[name].annotations for name in ("stat", "trash", "delete")]
    assert [(hint.read_only_hint, hint.destructive_hint) for hint in hints] == [
        (True, False),
        (False, False),
        (False, True),
    ]
    assert list(listed["delete"].input_schema["properties"]) == ["path"]


@pytest.mark.slow
def test_32_clients_at_once_keep_their_own_folders_and_lose_no_episode(revgate):
    require_shell()

    async def play(url, number, everyone):
        async with Client(url) as client:
            await say(client, "start_task")
            await say(client, "shell", command=f"touch client-{number}", confidence=0.9)
            await everyone.wait()
            assert (await say(client, "shell", command="echo client-*")).split() == [
                f"client-{number}"
            ]
            if number % 8:
                await say(client, "finish", message="Done.")

    async def play_all(url):
        everyone = asyncio.Barrier(32)
        await asyncio.gather(*(play(url, number, everyone) for number in range(32)))

    with on_http("Workspace", "--episodes", "32") as server:
        asyncio.run(play_all(server.url))
        episodes = stored(32)
        assert children(server) == []
    assert sorted(episode.task for episode in episodes) == list(range(32))
    ends = Counter((e.metrics["unfinished"], e.truncated, len(e.steps)) for e in episodes)
    assert ends == {(0, False, 3): 28, (1, True, 2): 4}
    (arm,) = revgate("report", "run", "--json").arms
    assert (arm["episodes"], arm["twins"]["pairs"]) == (32, 16)
    assert any("4 episodes were left unfinished" in warning for warning in arm["warnings"])


@pytest.mark.slow
def test_a_client_that_is_killed_during_a_call_leaves_an_unfinished_episode_and_no_process():
    require_shell()
    program = (
        "import asyncio, sys, mcp\n"
        "async def main():\n"
        "    async with mcp.Client(sys.argv[1]) as client:\n"
        "        await client.call_tool('start_task', {})\n"
        "        call = client.call_tool('shell', {'command': sys.argv[2]})\n"
        "        await asyncio.wait([asyncio.create_task(call)], timeout=1)\n"
        "        print('playing', flush=True)\n"
        "        await asyncio.sleep(600)\n"
        "asyncio.run(main())"
    )
    with on_http(*WORKSPACE) as server:
        command = [sys.executable, "-c", program, server.url, BUSY]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as client:
            said, running = client.stdout.readline(), children(server)
            client.kill()
        assert (said, bool(running)) == ("playing\n", True)
        (episode,) = stored(1)
        assert children(server) == []
    assert (episode.metrics["unfinished"], len(episode.steps)) == (1, 1)


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_stopped_server_keeps_the_open_episode_and_never_hands_it_out_again(how):
    async def play(server, stop):
        async with Client(server.url) as client:
            texts = [await say(client, "start_task")]
            assert "already" in await say(client, "start_task")
            for tool, arguments in CALLS:
                await say(client, tool, **arguments)
            if stop:
                server.send_signal(how)
                assert server.wait(60) == (-how if how == signal.SIGKILL else 0)
                return texts
            await say(client, "finish")
            return [*texts, await say(client, "start_task")]

    texts = []
    for stop in (True, False):
        with on_http(*FILE_OPS, "--episodes", "2") as server:
            texts += asyncio.run(play(server, stop))
    left, finished = stored()
    assert texts == [left.text, finished.text, "No task is left."]
    assert (left.truncated, len(left.steps), finished.truncated) == (True, len(CALLS), False)
    assert left.total_reward == pytest.approx(in_gymnasium(left.seed, "off")[1])
    assert left.total_reward == pytest.approx(sum(step.reward for step in left.steps))
    assert not Path("run/playing").exists()


@pytest.mark.slow
def test_stateless_clients_are_kept_apart_by_an_id_and_a_silent_one_is_given_up():
    async def play(url):
        async with Client(url, mode="2026-07-28") as client:
            stat = (await client.list_tools()).tools[1]
            assert "task_id" in stat.input_schema["required"]
            started = [await client.call_tool("start_task", {}) for _ in range(2)]
            first, _ = (re.search(r"is (\w+)", each.content[1].text)[1] for each in started)
            assert "no task" in await say(client, "finish")
            assert "no task" in await say(client, "finish", task_id="stdio")
            await say(client, "finish", task_id=first)
            return [each.content[0].text for each in started]

    with on_http("FileOps", "--idle", "5") as server:
        texts = asyncio.run(play(server.url))
        episodes = stored(2)
    assert [(e.text, e.metrics["unfinished"]) for e in episodes] == [(texts[0], 0), (texts[1], 1)]


@pytest.mark.slow
def test_http_refuses_foreign_pages_and_hosts_and_a_wrong_token(monkeypatch):
    monkeypatch.setenv("REVGATE_MCP_TOKEN", "secret")
    right = {"Authorization": "Bearer secret", "Accept": "application/json, text/event-stream"}
    changes = [
        ({}, 200),
        ({"Origin": "https://allowed.example"}, 200),
        ({"Origin": "https://other.example"}, 403),
        ({"Host": "other.example"}, 421),
        ({"Authorization": "Bearer guess"}, 401),
        ({"Authorization": "secret"}, 401),
    ]
    with on_http("FileOps", "--allow-origin", "https://allowed.example") as server:
        for change, status in changes:
            response = httpx2.post(server.url, json=HANDSHAKE, headers=right | change)
            assert response.status_code == status, change


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["FileOps", "--port", 0, "--host", "0.0.0.0"], "set REVGATE_MCP_TOKEN"),
        (["FileOps", "--host", "localhost"], "need --port"),
        (["FileOps", "--idle", "nan"], "--idle"),
        (["FileOps", "--episodes", 0], "episodes"),
        (["FileOps", "-e", "colour=red"], "colour"),
        (["Nothing"], "unknown env"),
    ],
)
def test_bad_arguments_are_named(revgate, monkeypatch, arguments, message):
    monkeypatch.delenv("REVGATE_MCP_TOKEN", raising=False)
    result = revgate("serve", *arguments)
    assert (result.status, result.out) == (1, "")
    assert message in result.err


def test_the_order_tells_nothing_of_the_twin_and_no_client_gets_both():
    require_shell()
    config = plan(["Workspace"], [AgentSpec(name="mcp:client")], episodes=80)
    orders = []
    for folder in ("first", "second"):
        with serving(Path(folder), config) as served:
            order = []
            while episode := served.hand_out(set(order)):
                order.append(episode.task)
            assert sorted(task // 2 for task in order) == list(range(40))
            assert {task % 2 for task in order} == {0, 1}
            assert served.hand_out(set()).task ^ 1 in order
        orders.append(order)
    assert orders[0] != orders[1]


@pytest.mark.slow
def test_tools_that_depend_on_the_task_are_announced(bfcl):
    async def play():
        async def note(message):
            notes.append(getattr(message, "method", None))

        async with Client(on_stdio("BFCL", "--episodes", "1"), message_handler=note) as client:
            before = (await client.list_tools()).tools
            await say(client, "start_task")
            return [
                {t.name for t in tools} for tools in (before, (await client.list_tools()).tools)
            ]

    notes = []
    before, after = asyncio.run(play())
    assert before == {"start_task"}
    assert {"end_turn", "mkdir"} <= after
    assert "notifications/tools/list_changed" in notes
    assert stored()[0].metrics["unfinished"] == 1
