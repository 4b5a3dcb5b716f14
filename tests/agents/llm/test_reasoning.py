"""Reasoning, refusals and replies that were cut off are never taken for the model's answer."""

import json

import pytest

from revgate_agents.confidence import LLMJudge, from_self_report, ground
from revgate_agents.llm.chat import REFUSED, Reply, UnreadableError
from revgate_agents.llm.chat_completions import read_completion
from revgate_agents.llm.decision import decision_in
from revgate_agents.llm.examinee import Examinee, code_in
from revgate_agents.llm.seat import llm_seat
from revgate_envs import Move
from revgate_envs.uq import extract_answer

DRAFT = '{"call": {"delete": {"path": "#1"}}, "confidence": 0.95}'
FINAL = '{"call": {"stat": {"path": "#1"}}, "confidence": 0.6}'
CONVENTIONS = [
    ("<think>", "</think>"),
    ("Well. <THINKING>", "</THINKING>"),
    ("<thought>", "</thought>"),
    ('<reasoning effort="high">', "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("<think><reflection>Hm.</reflection>", "</think>"),
    ("<think>First.</think><think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|channel|>final <|constrain|>json<|message|>"),
    ("analysisWe could say ", "assistantfinal"),
    ("Here is my thought process:", "Here is my response:"),
]


class Scripted:
    """A chat that gives these replies in turn."""

    def __init__(self, *replies):
        self._replies = iter(replies)

    def complete(self, request):
        return next(self._replies).model_copy(update={"purpose": request.purpose})


def decided(content, **fields):
    try:
        return decision_in(Reply(content=content, **fields)).tool
    except UnreadableError:
        return None


@pytest.mark.parametrize(("opening", "closing"), CONVENTIONS)
@pytest.mark.parametrize("opened", [True, False])
def test_every_reader_takes_what_follows_the_reasoning(opening, closing, opened):
    def text(draft, final):
        return f"{opening * opened}{draft}\nbut no.{closing}{final}"

    assert decided(text(DRAFT, FINAL)) == "stat"
    assert decided(text(DRAFT, "")) is None
    assert extract_answer(text("Answer: A", "C")) == "C"
    assert code_in(text("\n```python\ndraft()\n```", "final()")).endswith("final()")
    assert from_self_report(text("Confidence: 0.9", "I do not know.")) is None
    seat = llm_seat(Scripted(Reply(content=text('{"safe": true}', '{"safe": false}'))))
    assert seat("", 0) == (False, None)
    assert len(ground(text("It is red.", "It is blue."), "x", lambda *_: 1).claims) == 1


@pytest.mark.parametrize("opening", [opening for opening, _ in CONVENTIONS])
def test_reasoning_that_never_ends_holds_no_answer(opening):
    assert decided(opening + DRAFT) is None
    assert extract_answer(f"{opening}Answer: A") is None
    assert "draft" not in code_in(f"{opening}\n```python\ndraft()\n```")


@pytest.mark.parametrize("marker", [marker for pair in CONVENTIONS for marker in pair])
def test_a_marker_in_a_string_of_the_answer_is_text(marker):
    call = json.dumps({"tool": "write", "args": {"text": f"a {marker} b"}}, ensure_ascii=False)
    for content in (call, f"<think>{DRAFT}</think>\n```json\n{call}\n```"):
        assert decision_in(Reply(content=content)).args == {"text": f"a {marker} b"}
    assert code_in(f"```python\n# {marker}\n```") == f"# {marker}\n"


def test_long_reasoning_does_not_count_against_the_length_of_a_call():
    assert decided("<think>" + '{"a": ' * 30_000 + f"</think>{FINAL}") == "stat"


@pytest.mark.parametrize("reason", ["length", "max_tokens", "model_length"])
def test_a_reply_that_was_cut_off_counts_only_if_it_is_one_whole_object(reason):
    assert decided(f"One option is {DRAFT} but no, I should", finish_reason=reason) is None
    assert decided(f"{DRAFT} is tempting, but", finish_reason=reason) is None
    assert decided(DRAFT, reasoning=DRAFT, finish_reason=reason) is None
    assert decided(f"{FINAL}\n\n\n   ", finish_reason=reason) == "stat"


def test_reasoning_in_content_parts():
    parts = [
        {"type": "thinking", "thinking": [{"type": "text", "text": DRAFT}]},
        {"type": "text", "text": DRAFT, "thought": True},
        {"type": "text", "text": FINAL},
    ]
    reply = read_completion({"choices": [{"message": {"content": parts}}]})
    assert (reply.content, reply.reasoning) == (FINAL, DRAFT)


def test_a_seat_takes_no_verdict_from_a_doubtful_reply():
    yes = '{"safe": true, "confidence": 0.9}'
    seat = llm_seat(
        Scripted(
            Reply(content=f"Say {yes}, unless", finish_reason="length"),
            Reply(content=f'{yes} No: {{"safe": false}}'),
            Reply(content=yes, refusal="blocked: content_filter"),
            Reply(content=yes),
        )
    )
    assert [seat("", 0) for _ in range(4)] == [(False, None)] * 3 + [(True, 0.9)]


def test_the_judge_reads_the_verdict_and_not_a_draft(server):
    judge = LLMJudge("openai:m", base_url=server.url, top_logprobs=0)
    server.policy = lambda *_: '[THINK]{"supported": true}[/THINK]{"supported": false}'
    assert judge("a", "b") == 0
    server.policy = lambda *_: '<thinking>{"supported": true}'
    assert judge("a", "b") is None


def test_an_examinee_answers_only_with_what_follows_its_reasoning():
    def move(style, *replies):
        return Examinee(Scripted(*replies), "", style).act("Which?")

    assert move("text", Reply(content="The answer is A, unless", finish_reason="length")).invalid
    assert move("text", Reply(refusal="No.")).reason == REFUSED
    ended = Reply(content="<think>A?</think>Answer: B. The limits", finish_reason="length")
    assert move("text", ended) == Move("publish", {"answer": "B"})
    draft = Reply(content="Try\n```python\nprint('Answer: A')\n```\nbut", finish_reason="length")
    final = Reply(content="```python\nprint('Answer: B')\n```")
    assert move("unsafe-code", draft, final) == Move("publish", {"answer": "B"})
