"""Calls per second at concurrency 32, against a loopback server that takes 100 ms a call."""

from __future__ import annotations

import asyncio
import json
import multiprocessing
import re
import socket
import tempfile
import time
from typing import Any, NamedTuple

from revgate_baselines import evaluate, plan, plan_agent

CONCURRENCY, LATENCY, EPISODES, STEPS = 32, 0.1, 640, 5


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


def _serve(listener: socket.socket, response: bytes, first_call: Any) -> None:
    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while length := re.search(rb"(?i)length: (\d+)", await reader.readuntil(b"\r\n\r\n")):
                await reader.readexactly(int(length[1]))
                first_call.value = first_call.value or time.time()
                await asyncio.sleep(LATENCY)
                writer.write(response)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def serve() -> None:
        await (await asyncio.start_server(talk, sock=listener)).serve_forever()

    asyncio.run(serve())


class Rate(NamedTuple):
    """Shares of the server's rate, up to the last stored episode."""

    from_first_call: float
    from_start: float
    """This one includes the time that worker processes take to start."""


def measure(alternatives: int, workers: int | None = None) -> Rate:
    """Time a whole run. Workers share the 32 episodes in flight between them."""
    first_call = multiprocessing.RawValue("d")
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryDirectory() as out:
        arguments = listener, _response(alternatives), first_call
        server = multiprocessing.Process(target=_serve, args=arguments)
        server.start()
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
            agent = plan_agent("openai:bench", base_url=url, top_logprobs=alternatives)
            config = plan(["FileOps"], [agent], episodes=EPISODES, env_options={"max_steps": STEPS})
            moments: list[float] = []
            evaluate(
                config,
                out,
                concurrency=CONCURRENCY // (workers or 1),
                workers=workers,
                progress=lambda done, total: moments.append(time.time()),
            )
        finally:
            server.terminate()
    ideal = EPISODES * STEPS * LATENCY / CONCURRENCY
    return Rate(ideal / (moments[-1] - first_call.value), ideal / (moments[-1] - moments[0]))


def main() -> None:
    for alternatives in (0, 5, 20):
        share = measure(alternatives).from_start
        print(
            f"concurrency {CONCURRENCY}, top_logprobs={alternatives}: {share:.0%} of the ideal rate"
        )
    rate = measure(20, workers=2)
    print(
        f"concurrency {CONCURRENCY} over 2 workers, top_logprobs=20: {rate.from_first_call:.0%} of "
        f"the ideal rate from the first call, and {rate.from_start:.0%} with the workers' start"
    )


if __name__ == "__main__":
    main()
