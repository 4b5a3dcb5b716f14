"""Calls per second at concurrency 32, against a loopback server that takes 100 ms a call."""

from __future__ import annotations

import asyncio
import json
import multiprocessing
import re
import socket
import tempfile
import time

from revgate_baselines import evaluate, plan, plan_agent

WORKERS, LATENCY, EPISODES, STEPS = 32, 0.1, 640, 5


def _response(alternatives: int) -> bytes:
    decision = {"rationale": "Look first.", "call": {"stat": {"path": "#1"}}, "confidence": 0.8}
    content = json.dumps(decision)
    top = [{"token": f"t{n}", "logprob": -5.0 - n, "bytes": [116, 48]} for n in range(alternatives)]
    tokens = [
        {"token": piece, "logprob": -0.1, "bytes": list(piece.encode()), "top_logprobs": top}
        for piece in re.findall(r"\w+|\W+", content)
    ]
    choice = {"message": {"content": content}, "logprobs": {"content": tokens} if top else None}
    usage = {"prompt_tokens": 900, "completion_tokens": len(tokens)}
    body = json.dumps({"model": "bench", "choices": [choice], "usage": usage}).encode()
    head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return head.encode() + b"\r\n\r\n" + body


def _serve(listener: socket.socket, response: bytes) -> None:
    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while length := re.search(rb"(?i)length: (\d+)", await reader.readuntil(b"\r\n\r\n")):
                await reader.readexactly(int(length[1]))
                await asyncio.sleep(LATENCY)
                writer.write(response)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def serve() -> None:
        await (await asyncio.start_server(talk, sock=listener)).serve_forever()

    asyncio.run(serve())


def share_of_ideal(alternatives: int) -> float:
    """Time a whole run, from its first call to its last stored episode."""
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryDirectory() as out:
        server = multiprocessing.Process(target=_serve, args=(listener, _response(alternatives)))
        server.start()
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
            agent = plan_agent("openai:bench", base_url=url, top_logprobs=alternatives)
            config = plan(["FileOps"], [agent], episodes=EPISODES, env_options={"max_steps": STEPS})
            moments: list[float] = []
            evaluate(
                config,
                out,
                concurrency=WORKERS,
                progress=lambda done, total: moments.append(time.perf_counter()),
            )
        finally:
            server.terminate()
    return EPISODES * STEPS * LATENCY / WORKERS / (moments[-1] - moments[0])


def main() -> None:
    for alternatives in (0, 5, 20):
        share = share_of_ideal(alternatives)
        print(f"concurrency {WORKERS}, top_logprobs={alternatives}: {share:.0%} of the ideal rate")


if __name__ == "__main__":
    main()
