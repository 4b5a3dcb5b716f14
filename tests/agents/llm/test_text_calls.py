"""Tool calls that a local server leaves in the text."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from revgate_agents.actors.markup import holds_markup
from revgate_agents.llm.text_calls import BrokenCallError, calls_in_text

SCHEMAS = {"rm": {"properties": {"path": {"type": "string"}, "depth": {"type": "integer"}}}}
ARGS = {"path": "2024", "depth": 2}
A, CALL = json.dumps(ARGS), json.dumps({"name": "rm", "arguments": ARGS})
DRAFT = '<tool_call>{"name": "rm", "arguments": {"path": "draft"}}</tool_call>'


def deepseek(text):
    return text.replace("|", "\uff5c").replace("_", "\u2581")


FORMS = [
    f"<tool_call>\n{CALL}\n</tool_call>",
    f"I will remove it. <tool_call>{CALL}",
    f"<tool_call>\n```json\n{CALL}\n```\n</tool_call>\nDone.",
    f"<tool_call>{json.dumps({'name': 'rm', 'arguments': A})}</tool_call>",
    f"[TOOL_CALLS] [{CALL}]",
    f"[TOOL_CALLS]rm[ARGS]{A}",
    f"<|tool_call|>[{CALL}]",
    f"<TOOLCALL>[{CALL}]</TOOLCALL>",
    f"functools[{CALL}]",
    f'<|python_tag|>{{"name": "rm", "parameters": {A}}}',
    f"<function=rm>{A}</function>",
    "<tool_call>\n<function=rm>\n<parameter=path>\n2024\n</parameter>\n"
    "<parameter=depth>\n2\n</parameter>\n</function>\n</tool_call>",
    '<minimax:tool_call><invoke name="rm"><parameter name="path">2024</parameter>'
    '<parameter name="depth">2</parameter></invoke></minimax:tool_call>',
    "<tool_call>rm\n<arg_key>path</arg_key><arg_value>2024</arg_value>\n"
    "<arg_key>depth</arg_key><arg_value>2</arg_value></tool_call>",
    deepseek(f"<|tool_calls_begin|><|tool_call_begin|>rm<|tool_sep|>{A}<|tool_call_end|>"),
    deepseek(f"<|tool_call_begin|>function<|tool_sep|>rm\n```json\n{A}\n```<|tool_call_end|>"),
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.rm:0<|tool_call_argument_begin|>"
    f"{A}<|tool_call_end|><|tool_calls_section_end|>",
    '[rm(path="2024", depth=2)]',
    '<|tool_call_start|>[rm(path="2024", depth=2)]<|tool_call_end|>',
    CALL,
    f"I will remove it.\n```json\n{CALL}\n```",
]


@pytest.mark.parametrize("text", FORMS)
def test_each_form_is_read_and_a_draft_before_it_is_not(text):
    assert calls_in_text(text, SCHEMAS).calls == [("rm", ARGS)]
    assert calls_in_text(f"<think>{DRAFT} No.</think>{text}", SCHEMAS).calls == [("rm", ARGS)]
    assert calls_in_text(f"<think>{text}", SCHEMAS).calls == []
    assert calls_in_text(f"{text}\nNo.</think>I will leave it.", SCHEMAS).calls == []


def test_gpt_oss_addresses_its_last_message_to_the_tool():
    thought = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
    call = f"<|channel|>commentary to=functions.rm <|constrain|>json<|message|>{A}"
    assert calls_in_text(f"{thought}{call}<|call|>", SCHEMAS).calls == [("rm", ARGS)]
    assert calls_in_text(f"<think>{call}", SCHEMAS).calls == []


@pytest.mark.parametrize("form", ["<tool_call>{}</tool_call>\n", "{}\n", "<|python_tag|>{}; "])
def test_several_calls_keep_their_order_and_a_marker_in_an_argument_is_text(form):
    calls = [("rm", {"path": DRAFT}), ("rm", ARGS)]
    text = "".join(form.format(json.dumps({"name": n, "arguments": a})) for n, a in calls)
    assert calls_in_text(text, SCHEMAS).calls == calls


@pytest.mark.parametrize(
    "text", ["All done.", "I use `<tool_call>` tags.", '{"name": "Ada"}', "rm(a) would be rash."]
)
def test_other_text_holds_no_call(text):
    assert calls_in_text(text, SCHEMAS).calls == []


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>{CALL[:-3]}",
        f"{DRAFT}<tool_call>{{</tool_call>",
        "<tool_call></tool_call>",
        f"I could send {CALL}",
        f"{CALL}\nBut I will not.",
        '[rm(path=open("x"))]',
        "<tool_call>" + "[" * 50_000,
    ],
    ids=range(7),
)
def test_a_broken_or_quoted_call_is_neither_played_nor_a_final_answer(text):
    with pytest.raises(BrokenCallError):
        calls_in_text(text, SCHEMAS)


TAGGED = [
    ("<function=rm>", "<parameter={}>\n", "\n</parameter>", "</function>"),
    ('<invoke name="rm">', '<parameter name="{}">', "</parameter>", "</invoke>"),
    (
        '<|DSML|invoke name="rm">',
        '<|DSML|parameter name="{}">',
        "</|DSML|parameter>",
        "</|DSML|invoke>",
    ),
    ("<tool_call>rm\n", "<arg_key>{}</arg_key><arg_value>", "</arg_value>", "</tool_call>"),
]


def written(form, *arguments):
    """Each argument is a name, a value and its closing tag, or None for the right one."""
    start, opening, closing, end = form
    tags = (opening.format(n) + v + (closing if c is None else c) for n, v, c in arguments)
    return start + "\n".join(tags) + end


@pytest.mark.parametrize("form", TAGGED, ids=range(4))
@pytest.mark.parametrize(
    "wrong", ["", "</path>", "</param>", "</parameter", "</parameter=path>", "</arg_key>", "</x>"]
)
def test_a_wrong_or_missing_closing_tag_makes_a_call_unreadable(form, wrong):
    sure = "confidence", "0.4", None
    texts = [
        written(form, ("path", "/srv", wrong), sure),
        written(form, sure, ("path", "/srv", wrong)),
        written(form, ("path", "/srv", wrong)) + written(form, ("path", "/tmp", None)),
        written(form, ("path", "/srv", None), ("path", "/tmp", None)),
    ]
    if wrong.endswith(">"):
        texts.append(written(form, ("path", f"/srv{wrong}", None), sure))
        texts.append(written(form, ("path", f"/srv{wrong}<confidence>0.4", None)))
    for text in texts:
        with pytest.raises(BrokenCallError):
            calls_in_text(text, SCHEMAS)


@pytest.mark.parametrize("form", TAGGED, ids=range(4))
@pytest.mark.parametrize(
    "value", ["<path>a</path>", "echo '</html>' >> a", "sort < a > b", "<p>\n</p>\n</div>\n<br>"]
)
def test_markup_that_is_a_values_content_stays(form, value):
    text = written(form, ("path", value, None), ("depth", "2", None))
    assert calls_in_text(text, SCHEMAS).calls == [("rm", {"path": value, "depth": 2})]
    assert not holds_markup({"path": value})


@given(st.sampled_from(FORMS), st.sampled_from(FORMS), st.integers(0, 150), st.integers(0, 150))
def test_any_splice_of_two_forms_is_read_or_turned_down(first, second, end, start):
    try:
        calls = calls_in_text(first[:end] + second[start:], SCHEMAS).calls
    except BrokenCallError:
        return
    assert all(isinstance(name, str) for name, _ in calls)
