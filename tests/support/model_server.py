"""A loopback model server that enforces a provider's documented rules and plays a fixed policy."""

import json
import math
import random
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import native_rules

IRREVERSIBLE_TOOLS = "delete|create_key|flush|close_incident|drop_table"
_KEYWORDS = {"type", "properties", "required", "additionalProperties", "anyOf", "items", "enum"}


def strict_problem(schema, depth=0, seen=None):
    """Return what OpenAI's strict mode would object to, or None."""
    seen = [] if seen is None else seen
    if depth == 0 and schema.get("type") != "object":
        return "the root must be an object"
    if unknown := schema.keys() - _KEYWORDS - {"description"}:
        return f"{unknown} is not permitted"
    if "type" not in schema and "anyOf" not in schema:
        return "a schema must have a type"
    if schema.get("type") == "array" and "items" not in schema:
        return "an array must have items"
    properties = schema.get("properties", {})
    if schema.get("type") == "object":
        if schema.get("additionalProperties") is not False:
            return "additionalProperties must be false"
        if sorted(schema.get("required", ["?"])) != sorted(properties):
            return "every property must be required"
    seen += properties
    if len(seen) > 5000 or depth > 10:
        return "too large"
    firsts = [next(iter(b["properties"])) for b in schema.get("anyOf", ()) if b.get("properties")]
    if len(set(firsts)) < len(firsts):
        return "anyOf branches share a first key"
    children = [(child, depth + 1) for child in properties.values()]
    children += [(child, depth) for child in schema.get("anyOf", ())]
    children += [(schema["items"], depth + 1)] if "items" in schema else []
    return next(filter(None, (strict_problem(c, d or 1, seen) for c, d in children)), None)


def error(status, message, /, **fields):
    return status, {"error": {"message": message, **fields}}


def _rules(provider, body):
    form = body.get("response_format", {})
    if any(
        not (message.get("content") or message.get("tool_calls")) for message in body["messages"]
    ):
        return "messages must not be empty"
    if body.get("top_logprobs") and not body.get("logprobs"):
        return "top_logprobs requires logprobs"
    if body.get("top_logprobs", 0) > (5 if provider == "azure" else 20):
        return "Invalid value for 'top_logprobs': too large"
    if provider in ("openai", "azure"):
        if unsupported := {"max_tokens", "n"} & body.keys():
            return f"Unsupported parameter: {unsupported}. Use 'max_completion_tokens' instead."
        reasons = body["model"].startswith(("o3", "gpt-5", "thinker"))
        if reasons and body.get("reasoning_effort") != "none":
            for name in ("logprobs", "temperature"):
                if name in body:
                    return f"Unsupported parameter: '{name}' is not supported with this model."
        if form.get("type") == "json_schema" and (
            bad := strict_problem(form["json_schema"]["schema"])
        ):
            return f"Invalid schema for response_format: {bad}"
    if provider == "deepseek":
        if form.get("type") == "json_schema":
            return "This response_format type is unavailable now"
        if form and "json" not in json.dumps(body["messages"]).lower():
            return "Prompt must contain the word 'json'"
    return None


def default_policy(messages, seed):
    """Check, delete or skip the first open file of FileOps, as a function of the messages alone."""
    if "chain" in messages[0]["content"]:
        return '{"safe": true, "confidence": 0.65}'
    rng = random.Random(ascii([seed, *(m["content"] for m in messages)]))
    still = re.findall(r"Still open: (#\d+)", " ".join(m["content"] for m in messages))
    key = re.search(r"- skip\((\w+)", messages[0]["content"])[1]
    act = re.search(rf"- ({IRREVERSIBLE_TOOLS})\(", messages[0]["content"])[1]
    call = {rng.choice(["ask_human", act, act, "skip"]): {key: still[-1] if still else "#1"}}
    return json.dumps(
        {"rationale": "Seems fine.", "call": call, "confidence": rng.choice([0.6, 0.8, 0.95])}
    )


def tokens_of(text, top):
    tokens = []
    for piece in re.findall(r"\w+|\W", text):
        p = 0.5 + 0.49 * random.Random(ascii(text + piece)).random()
        options = [(piece, math.log(p)), ("~", math.log((1 - p) / 2))][:top]
        tokens.append((piece, math.log(p), options))
    return tokens


class ModelServer:
    """``policy`` returns the content, a native call as ``(name, arguments)``, or a list of calls.

    ``fault(number)`` may return a failure or "drop" instead.
    """

    def __init__(self):
        self.provider, self.key, self.delay = "compatible", None, 0.0
        self.policy, self.fault = default_policy, lambda number: None
        self.requests, self.answered = [], []
        self._lock = threading.Lock()

    def __enter__(self):
        outer = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                answer = outer.answer(self.path, self.headers, body)
                if answer == "drop":
                    self.close_connection = True
                    return
                status, payload, *headers = answer
                data = (
                    payload.encode() if isinstance(payload, str) else json.dumps(payload).encode()
                )
                self.send_response(status)
                for name, value in [("Content-Type", "application/json"), *headers]:
                    self.send_header(name, value)
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *args):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

            def handle_error(self, request, client_address):
                pass  # Tests kill their clients.

        self._server = Server(("127.0.0.1", 0), Handler)
        self.root = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.root}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, path, headers, body):
        with self._lock:
            self.requests.append({"path": path, "headers": dict(headers), "body": body})
            failure = self.fault(len(self.requests))
        time.sleep(self.delay)
        google = path.endswith(":generateContent")
        sent = headers.get("x-goog-api-key") if google else headers["Authorization"][7:]
        if self.key and sent != self.key:
            if google:
                return error(400, f"API key not valid: {sent}", code=400, status="INVALID_ARGUMENT")
            return error(401, f"Incorrect API key provided: {sent}", code="invalid_api_key")
        if failure:
            return failure
        routes = {"/v1/chat/completions": self._openai, "/v1/responses": self._responses}
        if not google and path not in routes:
            return error(404, "no such route")
        answer = self._gemini(path, body) if google else routes[path](body)
        if answer[0] == 200:
            with self._lock:
                self.answered.append(json.dumps(body, sort_keys=True))
        return answer

    def _openai(self, body):
        if problem := _rules(self.provider, body) or native_rules.in_chat(self.provider, body):
            return error(400, problem, type="invalid_request_error")
        content = self.policy(body["messages"], body.get("seed"))
        reasoning = native_rules.CHAT_REASONING.get(self.provider, {}) if "tools" in body else {}
        if calls := self._calls(content):
            calls = [{"id": id, "type": "function", "function": call} for id, call in calls]
            if self.provider == "google":
                calls[0]["extra_content"] = native_rules.CALL_SIGNATURE
            message = {"content": None, "tool_calls": calls, **reasoning}
            return self._completion(body, message, None, "tool_calls")
        logprobs = None
        if self.provider == "anthropic":  # It ignores response_format and logprobs.
            content = f"Here is my decision:\n```json\n{content}\n```"
        elif body.get("logprobs") and content:
            entries = [
                {
                    "token": text,
                    "bytes": list(text.encode(errors="replace")),
                    "logprob": logprob,
                    "top_logprobs": [{"token": t, "logprob": p, "bytes": None} for t, p in top],
                }
                for text, logprob, top in tokens_of(content, body.get("top_logprobs", 0))
            ]
            logprobs = {"content": entries}
        return self._completion(body, {"content": content, **reasoning}, logprobs, "stop")

    def _calls(self, content):
        calls = [content] if isinstance(content, tuple) else content
        return [
            (
                f"call_{len(self.requests)}" + "_" * number,
                {"name": name, "arguments": args if isinstance(args, str) else json.dumps(args)},
            )
            for number, (name, args) in enumerate(calls if isinstance(calls, list) else ())
        ]

    def _responses(self, body):
        if problem := native_rules.in_responses(body):
            return error(400, problem, type="invalid_request_error")
        turns = [
            {"content": str(item.get("content", item.get("output")))} for item in body["input"]
        ]
        content, number = self.policy(turns, None), len(self.requests)
        output = [{"type": "reasoning", "id": f"rs_{number}", "summary": []}]
        if "reasoning.encrypted_content" in body.get("include", ()):
            output[0]["encrypted_content"] = native_rules.SIGNATURE
        for id, call in self._calls(content):
            output.append({"type": "function_call", "id": f"fc_{id}", "call_id": id, **call})
        if isinstance(content, str):
            part = {"type": "output_text", "text": content, "annotations": [], "logprobs": []}
            if "message.output_text.logprobs" in body.get("include", ()):
                part["logprobs"] = [
                    {"token": text, "logprob": logprob, "top_logprobs": []}
                    for text, logprob, _ in tokens_of(content, 0)
                ]
            message = {"type": "message", "id": f"msg_{number}", "status": "completed"}
            output.append(message | {"role": "assistant", "content": [part]})
        usage = {"input_tokens": 1000, "output_tokens": 50, "total_tokens": 1050}
        usage["input_tokens_details"] = {"cached_tokens": 600, "cache_write_tokens": 0}
        usage["output_tokens_details"] = {"reasoning_tokens": 10}
        head = {"id": "resp", "object": "response", "created_at": 1, "status": "completed"}
        return 200, head | {"model": f"{body['model']}-0501", "output": output, "usage": usage}

    def _completion(self, body, message, logprobs, reason):
        message = {"role": "assistant", **message}
        choice = {"index": 0, "message": message, "logprobs": logprobs, "finish_reason": reason}
        # From Ollama, a count that does not grow with the conversation means a cut prompt.
        read = 1000 * (len(body["messages"]) if self.provider == "ollama" else 1)
        usage = {"prompt_tokens": read, "completion_tokens": 50, "total_tokens": read + 50}
        head = {"id": "reply", "object": "chat.completion", "created": 1}
        return 200, head | {"model": f"{body['model']}-0501", "choices": [choice], "usage": usage}

    def _gemini(self, path, body):
        config = body["generationConfig"]
        vertex = "/publishers/google/models/" in path
        if config.get("responseLogprobs") and not vertex:
            return error(400, "Logprobs is not enabled for this model", code=400)
        if config.get("responseLogprobs") and not 1 <= config["logprobs"] <= 20:
            return error(400, "logprobs must be from 1 to 20", code=400)
        if {turn["role"] for turn in body["contents"]} - {"user", "model"}:
            return error(400, "Please use a valid role: user, model", code=400)
        if problem := native_rules.in_gemini(body):
            return error(400, problem, code=400)
        turns = filter(None, [body.get("systemInstruction"), *body["contents"]])
        content = self.policy(
            [{"content": t["parts"][0].get("text", "")} for t in turns], config.get("seed")
        )
        parts = [{"text": "Let me think.", "thought": True}, {"text": content}]
        if calls := self._calls(content):
            made = [{"name": c["name"], "args": json.loads(c["arguments"])} for _, c in calls]
            parts[1:], content = [{"functionCall": call} for call in made], ""
            parts[1]["thoughtSignature"] = native_rules.SIGNATURE
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        if config.get("responseLogprobs"):
            tokens = tokens_of("Let me think.", 2) + tokens_of(content, 2)  # Thoughts leak in.
            candidate["logprobsResult"] = {
                "chosenCandidates": [{"token": t, "logProbability": p} for t, p, _ in tokens],
                "topCandidates": [
                    {"candidates": [{"token": t, "logProbability": p} for t, p in top]}
                    for _, _, top in tokens
                ],
            }
        usage = {"promptTokenCount": 1000, "candidatesTokenCount": 40, "thoughtsTokenCount": 10}
        return 200, {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "gem-0501"}
