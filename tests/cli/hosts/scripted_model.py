"""A model on loopback that makes the tool calls a test asks for, in three providers' formats."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from queue import Queue

_numbers = count()
_TEXT_FIELDS = {"content", "text", "output", "parts", "functionResponse", "response", "error"}


class ScriptedModel(ThreadingHTTPServer):
    """Each request puts what the host said in ``heard``, and waits for the next of ``calls``."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), ModelRequest)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.heard, self.calls = Queue(), Queue()

    def answer(self, conversation, path):
        latest = []
        for message in conversation:
            is_ours = message.get("role") in ("assistant", "model")
            latest = (
                [] if is_ours or message.get("type", "").endswith("_call") else [*latest, message]
            )
        self.heard.put("\n".join(texts(latest)))
        return self.calls.get()


def texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from texts([value[name] for name in value if name in _TEXT_FIELDS])
    elif isinstance(value, list):
        for item in value:
            yield from texts(item)


class ModelRequest(BaseHTTPRequestHandler):
    """The server's ``answer`` gives a list of calls, a last message, or the status of an error."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "count" in self.path.lower():
            return self._send("application/json", '{"input_tokens": 1, "totalTokens": 1}')
        field = next(name for name in ("messages", "input", "contents") if name in body)
        is_the_agent = body.get("tools") or field == "input"  # A host also asks for titles.
        answer = self.server.answer(body[field], self.path) if is_the_agent else []
        if isinstance(answer, int):
            return self._send("application/json", '{"error": {"message": "Refused."}}', answer)
        calls, text = ([], answer) if isinstance(answer, str) else (answer, "Finished.")
        events = {"messages": _anthropic, "input": _openai, "contents": _google}[field](calls, text)
        if ":generateContent" in self.path:
            return self._send("application/json", json.dumps(events[0]))
        names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
        lines = [f"{n}data: {json.dumps(e)}\n\n" for n, e in zip(names, events, strict=True)]
        return self._send("text/event-stream", "".join(lines))

    def _send(self, kind, text, status=200):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _anthropic(calls, text):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{next(_numbers)}", "role": "assistant", "content": [], "usage": usage}
    events = [{"type": "message_start", "message": {**message, "type": "message", "model": "m"}}]
    for index, call in enumerate(calls or [None]):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
        if call:
            block = {"type": "tool_use", "id": f"t{next(_numbers)}", "name": call[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    ending = {"stop_reason": "tool_use" if calls else "end_turn"}
    events.append({"type": "message_delta", "delta": ending, "usage": usage})
    return [*events, {"type": "message_stop"}]


def _openai(calls, text):
    content = [{"type": "output_text", "text": text}]
    items = [] if calls else [{"type": "message", "role": "assistant", "content": content}]
    for tool, arguments in calls:
        item = {"type": "function_call", "arguments": json.dumps(arguments)}
        if isinstance(arguments, str):
            item = {"type": "custom_tool_call", "input": arguments}
        items.append({**item, "name": tool, "call_id": f"c{next(_numbers)}"})
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    response = {"id": f"r{next(_numbers)}", "usage": usage}
    return [
        {"type": "response.created", "response": response},
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": "response.completed", "response": response},
    ]


def _google(calls, text):
    parts = [{"functionCall": {"name": tool, "args": arguments}} for tool, arguments in calls]
    content = {"role": "model", "parts": parts or [{"text": text}]}
    return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]
