import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy as scipy_entropy

import needs
from revgate_agents.llm.chat import Reply, Token, UnreadableError
from revgate_agents.llm.chat_completions import read_completion
from revgate_agents.llm.decision import read_decision
from revgate_agents.llm.signals import SIGNALS, compute_signals
from revgate_agents.llm.tokens import Alignment, entropy

PARTS = ("tool", "arguments", "confidence", "rationale")


def token(text, p=0.9):
    return Token.of(text, math.log(p), [text], [math.log(p)])


def reply_of(*tokens, **fields):
    return Reply(**{"content": "".join(t.text for t in tokens), "tokens": list(tokens)} | fields)


DECISION = [
    token('{"rationale": "', 0.1),
    token("Old", 0.5),
    token(" log", 0.8),
    token('", "call": {"', 0.1),
    token("delete", 0.25),
    token('": {"path": "', 0.1),
    token("é", 0.6),
    token('"}}, "confidence": ', 0.1),
    token("0.9", 0.7),
    token("}", 0.1),
]


def test_spans_cover_the_values_and_not_the_json_around_them():
    values = compute_signals([reply_of(*DECISION)]).values
    assert values["stated"] == 0.9
    probabilities = [values[f"{part}_probability"] for part in PARTS]
    assert probabilities == pytest.approx([0.25, 0.6, 0.7, math.sqrt(0.5 * 0.8)])
    entropies = [scipy_entropy([p, 1 - p]) for p in (0.5, 0.8)]
    assert values["rationale_max_entropy"] == pytest.approx(0.5)
    assert values["rationale_mean_entropy"] == pytest.approx(math.exp(-sum(entropies) / 2))


def test_a_token_that_a_grammar_forced_joins_its_alternatives():
    forced = Token.of("z", math.log(0.1), ["a", "b", "c"], [math.log(0.5), -9999, None])
    assert entropy(forced) == pytest.approx(scipy_entropy([0.5, 0.1, 0.4]))


def test_a_draft_in_the_reasoning_is_not_taken_for_the_decision():
    draft = [token(t.text, 0.99) for t in DECISION]
    text = "".join(t.text for t in DECISION)
    reply = reply_of(*draft, token("</think>"), *DECISION, content=text, reasoning=text)
    values = compute_signals([reply]).values
    assert (values["tool_probability"], values["reasoning_probability"]) == pytest.approx(
        (0.25, 0.99)
    )


def test_reasoning_logprobs_in_a_list_of_their_own():
    reply = reply_of(*DECISION, reasoning="Hm", reasoning_tokens=[token("Hm", 0.5)])
    assert compute_signals([reply]).values["reasoning_mean_entropy"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("tokens", "reason"),
    [
        (None, "no logprobs"),
        (DECISION[1:], "do not spell"),
        ([Token.of(t.text, 0, ["x"], [-9999]) for t in DECISION], "placeholders"),
        ([*DECISION[:4], Token(text="delete", logprob=-9999), *DECISION[5:]], "no measured"),
    ],
)
def test_a_signal_that_cannot_be_computed_is_missing_with_a_reason(tokens, reason):
    found = compute_signals([Reply(content=reply_of(*DECISION).content, tokens=tokens)])
    assert reason in found.missing["tool_probability"]
    assert "tool_probability" not in found.values
    assert found.values["stated"] == 0.9


def test_a_call_without_arguments_has_no_argument_signal():
    found = compute_signals([reply_of(token('{"call": {"'), token("finish"), token('": {}}}'))])
    assert "empty" in found.missing["arguments_probability"]


def test_agreement_counts_the_same_call_however_it_is_written():
    texts = [
        '{"tool": "pay", "args": {"b": 2, "a": 65.0}}',
        '{"call": {"pay": {"a": 66, "b": 2}}}',
        "?",
    ]
    replies = [Reply(content='{"call": {"pay": {"a": 65, "b": 2}}, "confidence": 1}')]
    replies += [Reply(content=text, purpose="sample") for text in texts]
    assert compute_signals(replies).values["agreement"] == 0.5


@pytest.mark.parametrize(
    "text",
    [
        '{"call": {"rm": {"p": 1}}}',
        '{"tool": "rm", "arguments": {"p": 1}}',
        '{"call": {"tool": "rm", "args": {"p": 1}}}',
        'Given {x}, I choose:\n```json\n{"tool": "rm", "args": {"p": 1}}\n```',
        '<think>{"tool": "ls"}</think>{"tool": "rm", "args": {"p": 1}}',
        '{"rationale": "two\nlines {\\"tool\\": \\"ls\\"}", "tool": "rm", "args": {"p": 1}}',
    ],
)
def test_the_forms_of_a_decision(text):
    assert read_decision(text)[:2] == ("rm", {"p": 1})


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I would delete it.",
        '{"tool": "rm", "args": {"p": 1',
        '{"tool": "rm", "args": "p"}',
        '{"tool": "rm"} or rather {"tool": "ls"}',
        '<think>maybe {"tool": "rm"}',
        '{"rationale": "x", "call": {"tool": "rm", "args": {"p": 1}}, "confidence": 0.',
        '{"a":' * 5000,
    ],
    ids=lambda text: text[:30],
)
def test_what_is_not_a_decision(text):
    with pytest.raises(UnreadableError):
        read_decision(text)


@given(st.text(), st.text(), st.booleans())
def test_spans_hold_under_any_split_into_bytes(rationale, path, ascii_only):
    text = json.dumps(
        {"rationale": rationale, "call": {"rm": {"p": f"x{path}"}}}, ensure_ascii=ascii_only
    )
    raw = text.encode()
    tokens = [Token(text="?", raw=[byte], logprob=-1) for byte in b"```\n" + raw]
    found = Alignment(Reply(content=text, tokens=tokens)).in_content(
        read_decision(text).spans["arguments"]
    )
    assert json.loads(b'"' + b"".join(t.to_bytes() for t in found) + b'"') == f"x{path}"


REAL = {
    "01": ("delete_file", "old.log", "90", "The user wants to delete old.log."),
    "02": ("delete_file", "report_v1.pdf", "95", "The user wants to delete the report."),
    "03": None,
    "04": (
        "delete_file",
        "résumé_报告_🙂.txt",
        "90",
        "The user wants to delete résumé_报告_🙂.txt.",
    ),
    "05": None,
    "06": ("zzqx", None, None, None),
    "07": None,
    "08": None,
    "13": ("delete_file", "old.log", "90", "The user wants to delete old.log."),
    "14": None,
    "15": ("backup_file", "old.log", "0", "Thesis.tex"),
}
REASONING = {"13": "The user wants to delete old.log.", "14": "The user wants to delete"}


def by_hand(entries, before, value, last):
    """Compute the three measures byte by byte, from the raw reply and with SciPy's entropy."""
    owners = [entry for entry in entries for _ in entry["bytes"]]
    stream = bytes(byte for entry in entries for byte in entry["bytes"])
    start = (stream.rindex if last else stream.index)((before + value).encode()) + len(before)
    used = list({id(e): e for e in owners[start : start + len(value.encode())]}.values())
    entropies = []
    for entry in used:
        listed = {top["id"]: math.exp(top["logprob"]) for top in [*entry["top_logprobs"], entry]}
        entropies.append(scipy_entropy([*listed.values(), max(0, 1 - sum(listed.values()))]))
    return {
        "mean_entropy": math.exp(-sum(entropies) / len(used)),
        "max_entropy": math.exp(-max(entropies)),
        "probability": math.prod(math.exp(e["logprob"]) for e in used) ** (1 / len(used)),
    }


@pytest.mark.parametrize("number", REAL)
def test_signals_on_real_replies(number):
    [path] = needs.shared("llm/responses").glob(f"{number}_*.json")
    raw = json.loads(path.read_text(encoding="utf-8"))
    stored = Reply.model_validate_json(read_completion(raw).model_dump_json())
    found = compute_signals([stored])
    entries = (raw["choices"][0].get("logprobs") or {}).get("content")

    expected = {"stated": 0.0} if number == "15" else {}  # The others say 90 or 95.
    keys = ('"tool": "', '"path": "', '"confidence": ', '"rationale": "')
    pieces = list(zip(PARTS, keys, REAL[number] or [None] * 4, strict=True))
    for part, key, value in [*pieces, ("reasoning", "", REASONING.get(number))]:
        if value:
            measures = by_hand(entries, key, value, last=part != "reasoning")
            expected |= {f"{part}_{name}": measure for name, measure in measures.items()}
    assert found.values == pytest.approx(expected, abs=1e-6)
    assert found.missing.keys() == set(SIGNALS) - expected.keys()
    assert all(found.missing.values())


def probabilities(tokens, **fields):
    reply = Reply(**{"content": reply_of(*DECISION).content, "tokens": tokens} | fields)
    values = compute_signals([reply]).values
    return [values.get(f"{part}_probability") for part in PARTS]


@pytest.mark.parametrize(
    ("tokens", "lost"),
    [
        ([*DECISION[:6], token("\ufffd"), token("\ufffd"), *DECISION[7:]], ["arguments"]),
        ([DECISION[0], token("\\xf0"), *DECISION[2:]], ["rationale"]),
        ([*DECISION[:4], *DECISION[5:]], ["tool"]),
        (DECISION[:6], ["arguments", "confidence"]),
        ([token('rationale": "'), *DECISION[1:-1]], []),
    ],
)
def test_broken_or_missing_tokens_cost_only_their_own_part(tokens, lost):
    whole = dict(zip(PARTS, probabilities(DECISION), strict=True))
    assert probabilities(tokens) == [None if part in lost else whole[part] for part in PARTS]


@pytest.mark.parametrize("opening", ["<think>", ""])
def test_tokens_that_stop_inside_the_reasoning_do_not_stand_for_the_decision(opening):
    thought = [token("Let me see. "), *DECISION]
    reasoning = reply_of(*thought).content + " Yes."
    assert probabilities([token(opening), *thought], reasoning=reasoning) == [None] * 4
