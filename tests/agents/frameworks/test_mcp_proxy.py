"""A real client drives a real server through ``revgate mcp proxy``."""

import asyncio
import fcntl
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters, types

from revgate_agents import Guard
from revgate_agents.frameworks.proxy.tools import ProxiedTools

SERVER = [sys.executable, str(Path(__file__).parents[2] / "support" / "mcp_server.py")]
FILES = ["--approvals", "held.db", "--log", "audit.jsonl"]
REVGATE = [sys.executable, "-m", "revgate_cli"]
PROXY = [*REVGATE, "mcp", "proxy", *FILES, "--trust-hints", "--gate", "0.9"]
HANDSHAKE = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}


@pytest.fixture(autouse=True)
def _setting(monkeypatch):
    monkeypatch.setenv("SERVER_SETTING", "is passed on")


def on_stdio(*arguments):
    return StdioServerParameters(command=PROXY[0], args=[*PROXY[1:], *arguments], env=os.environ)


@contextmanager
def running(*command):
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.communicate(timeout=30)


@contextmanager
def on_http(*arguments):
    with running(*PROXY, "--port", "0", *arguments) as proxy:
        yield re.search(r"http://127\.0\.0\.1:\d+/mcp", proxy.stderr.readline())[0]


@contextmanager
def http_server():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with running(*SERVER, str(port)) as server:
        assert any("running on" in line for line in server.stderr)
        yield f"http://127.0.0.1:{port}/mcp"


def ran():
    return Path("ran").read_text().splitlines() if Path("ran").exists() else []


def text(result):
    return result.content[0].text


async def answer_elicitation(context, params):
    return types.ElicitResult(action="accept", content={"to": "ops"})


def approve_the_pending_call():
    guard = Guard(approvals="held.db")
    [held] = guard.pending()
    guard.approve(held.id)


async def use_everything(target, mode):
    Path("ran").unlink(missing_ok=True)
    async with Client(target, mode=mode, elicitation_callback=answer_elicitation) as client:
        assert (client.protocol_version == "2025-11-25") == (mode == "legacy")
        assert client.instructions == "Take care."

        # The tools have not been listed yet, so the proxy must look their hints up itself.
        progress = []

        async def on_progress(step, total, message):
            progress.append(step)

        counted = await client.call_tool("count", progress_callback=on_progress)
        assert (counted.structured_content, progress) == ({"rows": 3}, [1, 2])
        tools = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
        assert list(tools["delete"]["properties"]) == ["path", "confidence"]
        assert "confidence" not in tools["count"]["properties"]

        call = "delete", {"path": f"a-{mode}", "confidence": 0.4}
        held = await client.call_tool(*call)
        assert (held.is_error, "did not run" in text(held), ran()) == (True, True, [])
        approve_the_pending_call()
        results = await asyncio.gather(*(client.call_tool(*call) for _ in range(2)))
        assert sorted(result.is_error for result in results) == [False, True]
        assert not (await client.call_tool("delete", {"path": mode, "confidence": 1})).is_error
        assert ran() == [f"delete a-{mode}", f"delete {mode}"]
        assert (await client.call_tool(*call)).is_error
        for held in (guard := Guard(approvals="held.db")).pending():
            guard.deny(held.id)
        assert (await client.call_tool("delete", call[1] | {"confidence": 1})).is_error

        # The server asks the client a question in the middle of an approved call.
        assert (await client.call_tool("send")).is_error
        approve_the_pending_call()
        assert text(await client.call_tool("send")) == "sent to ops"
        own = {"confidence": "high", "revgate_confidence": 1}
        assert text(await client.call_tool("forecast", own)) == "high is passed on"
        assert (await client.call_tool("fail")).is_error

        assert (await client.read_resource("notes://today")).contents[0].text == "Nothing."
        prompt = await client.get_prompt("review", {"topic": "it"})
        assert prompt.messages[0].content.text == "Review it."
        reference, begun = types.PromptReference(name="review"), {"name": "topic", "value": "data"}
        assert (await client.complete(reference, begun)).completion.values == ["database"]
        with pytest.raises(MCPError):
            await client.read_resource("notes://never")

        async def give_up(*progress):
            waiting.cancel()

        waiting = asyncio.ensure_future(client.call_tool("wait", progress_callback=give_up))
        await asyncio.wait([waiting])
        deadline = time.monotonic() + 30
        while "cancelled" not in ran() and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        assert ran()[2:] == ["send ops", "cancelled"]


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.slow
def test_on_stdio(mode):
    asyncio.run(use_everything(on_stdio("--", *SERVER), mode))
    entries = list(map(json.loads, Path("audit.jsonl").read_text().splitlines()))
    tools = {entry["id"]: entry["tool"] for entry in entries if "tool" in entry}
    assert [tools[entry["id"]] for entry in entries if entry.get("error")] == ["fail", "wait"]


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.slow
def test_on_http(mode):
    with on_http("--", *SERVER) as url:
        asyncio.run(use_everything(url, mode))


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.slow
def test_in_front_of_a_server_on_http(mode):
    with http_server() as url:
        asyncio.run(use_everything(on_stdio("--url", url), mode))


@pytest.mark.slow
def test_an_operator_approves_from_a_terminal_and_the_call_runs_once():
    def operator(*arguments):
        return subprocess.run([*REVGATE, *arguments], capture_output=True, check=True).stdout

    async def talk():
        options = ["--hold", "delete", "--redact", "token", "--", *SERVER]
        proxy = on_stdio().model_copy(update={"args": [*REVGATE[1:], "mcp", "proxy", *options]})
        async with Client(proxy) as client:
            call = "delete", {"path": "a", "token": "secret", "confidence": 1}
            told = text(await client.call_tool(*call))
            [held] = json.loads(operator("pending", "--json"))
            assert (held["args"], ran()) == ({"path": "a", "token": "[redacted]"}, [])
            assert held["id"] in told
            operator("approve", held["id"])
            assert text(await client.call_tool(*call)) == "deleted a"
            assert (await client.call_tool(*call)).is_error

    asyncio.run(talk())
    assert ran() == ["delete a"]


def test_an_approval_for_one_server_does_not_serve_another():
    guard, tool = Guard(approvals="held.db"), {"name": "delete"}
    staging, live = ProxiedTools(guard, "staging"), ProxiedTools(Guard(approvals="held.db"), "live")

    def is_allowed(tools):
        return asyncio.run(tools.decide(tool, {"path": "a"}))[0].allowed

    assert not is_allowed(staging)
    approve_the_pending_call()
    assert (is_allowed(live), is_allowed(staging)) == (False, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "command after --"),
        (["--", "no-such-server"], "no-such-server is not a program"),
        (["--url", "localhost:1"], "must look like"),
        (["--read", "a", "--hold", "a", "--", "cat"], "only one of"),
        (["--target", "a", "--", "cat"], "TOOL=ARGUMENT"),
        (["--host", "localhost", "--", "cat"], "need --port"),
        (["--gate", "shell", "--", "cat"], "not for the proxy"),
        (["--gate", "2", "--", "cat"], "from 0 to 1"),
    ],
)
def test_bad_options_are_named(revgate, arguments, words):
    assert revgate("mcp", "proxy", *arguments).fails_with(words)


@pytest.mark.slow
def test_web_pages_cannot_reach_the_proxy():
    def status(**headers):
        body = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HANDSHAKE}
        accept = {"Accept": "application/json, text/event-stream"}
        return httpx2.post(url, json=body, headers=accept | headers, timeout=60).status_code

    with on_http("--allow-origin", "https://app.example", "--", *SERVER) as url:
        assert status(Origin="https://other.example") == status(Origin="null") == 403
        assert status(Host="rebound.example") == 421
        assert status(Origin="https://app.example") == 200


@pytest.mark.slow
def test_no_form_of_a_call_goes_around_the_guard_and_a_servers_end_is_reported():
    def call(name, **more):
        params = {"name": name, "arguments": {"path": "a"}, "requestState": "forged"}
        return {"jsonrpc": "2.0", "method": "tools/call", "params": params, **more}

    def exchange(*messages):
        proxy.stdin.write("".join(f"{json.dumps(message)}\n" for message in messages))
        proxy.stdin.flush()
        replies = map(json.loads, proxy.stdout)
        return next(reply for reply in replies if reply.get("id") == messages[-1]["id"])

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*PROXY, "--hold", "delte", "--", *SERVER], text=True, **pipes) as proxy:
        exchange({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": HANDSHAKE})
        ready = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        held = exchange(ready, call("delete"), [call("delete", id=9)], call("delete", id=1))
        assert held["result"]["isError"]
        assert "did not run" in exchange(call("unlisted", id=2))["result"]["content"][0]["text"]
        assert exchange(call(7, id=3))["error"]["code"] == types.INVALID_PARAMS
        crash = call("crash", id=4) | {"params": {"name": "crash"}}
        assert exchange(crash)["error"]["code"] == types.CONNECTION_CLOSED
        assert proxy.wait(timeout=30) == 1
        errors = proxy.stderr.read()
    assert errors.count("lists no tool named 'delte'") == 1
    assert errors.endswith("revgate: the MCP server has closed the connection\n")
    assert ran() == []


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--no-trust-hints"]])
def test_without_a_gate_reads_run_and_the_rest_waits_at_any_confidence(flags):
    async def talk():
        options = [*FILES, *flags, "--allow", "forecast", "--reversible", "send", "--", *SERVER]
        proxy = on_stdio().model_copy(update={"args": [*REVGATE[1:], "mcp", "proxy", *options]})
        async with Client(proxy) as client:
            tools = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
            assert list(tools["delete"]["properties"]) == ["path"]
            call = "delete", {"path": "a", "confidence": 1}
            assert ("did not run" in text(await client.call_tool(*call)), ran()) == (True, [])
            approve_the_pending_call()
            assert text(await client.call_tool(*call)) == "deleted a"
            assert (await client.call_tool("count")).is_error == bool(flags)
            assert not (await client.call_tool("forecast", {"confidence": "low"})).is_error
            for name in ("send", "unlisted"):
                assert "did not run" in text(await client.call_tool(name, {"confidence": 1}))

    asyncio.run(talk())
    assert ran() == ["delete a"]


STUBBORN = """
import fcntl, json, os, signal, sys, time
lock = open("lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)  # It is held until this process and its child are both gone.
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork():
    for message in map(json.loads, sys.stdin):
        if message["method"] == "tools/call":
            open("ran", "w").write("started")
        elif "id" in message:
            info = {"name": "s", "version": "1"}
            result = {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": info}
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
else:
    time.sleep(60)
"""


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def server_is_gone():
    with Path("lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL, None])
def test_the_server_and_its_children_end_with_the_proxy(how):
    hello = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": HANDSHAKE}
    call = hello | {"id": 1, "method": "tools/call", "params": {"name": "slow"}}
    command = [*PROXY, "--allow", "slow", "--", sys.executable, "-c", STUBBORN]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as proxy:
        print(json.dumps(hello), json.dumps(call), sep="\n", file=proxy.stdin, flush=True)
        wait_until(ran)
        proxy.send_signal(how) if how else proxy.stdin.close()
        assert proxy.wait(30) == (-how if how == signal.SIGKILL else 0)
        wait_until(server_is_gone)
    if how != signal.SIGKILL:  # The call that was cut off is in the log, as a failure.
        assert json.loads(Path("audit.jsonl").read_text().splitlines()[-1])["error"]


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP])
def test_the_servers_of_http_sessions_end_with_the_proxy(how):
    with running(*PROXY, "--port", "0", "--", sys.executable, "-c", STUBBORN) as proxy:
        url = re.search(r"http://\S+", proxy.stderr.readline())[0]
        body = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HANDSHAKE}
        accept = {"Accept": "application/json, text/event-stream"}
        assert "serverInfo" in httpx2.post(url, json=body, headers=accept, timeout=60).text
        proxy.send_signal(how)
        assert proxy.wait(30) == 0
        wait_until(server_is_gone)
        assert "Traceback" not in proxy.stderr.read()
