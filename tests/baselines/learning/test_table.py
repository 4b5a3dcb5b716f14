"""A user's log, as people really save it."""

import json
import math
from pathlib import Path

import pytest

from revgate_baselines.learning import table
from revgate_baselines.learning.sources import read_log

PLAIN = "episode,confidence,harmful,stakes\né,0.57,1,1200.5\né,0.9,0,3\nè,,0,3\n"
ROWS = [
    {"episode": "é", "confidence": 0.57, "harmful": True, "stakes": 1200.5},
    {"Episode": "é", "Confidence": "90%", "Harmful": "no", "Stakes": 3},
    {"episode": "è", "confidence": None, "harmful": 0, "stakes": 3},
]


def read(text, encoding="utf-8"):
    Path("log").write_bytes(text.encode(encoding))
    return read_log("log")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((PLAIN, encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        *((PLAIN.replace("\n", end), "utf-8") for end in ("\r\n", "\r", "\n\n,,,\n", ",,\n")),
        *((PLAIN.replace(",", delimiter), "utf-8") for delimiter in ("\t", ", ", ";", " | ")),
        (f'My log, "draft\nconfidence of the agent\n\n{PLAIN}', "utf-8"),
        (PLAIN.replace("\nè", "\nepisode,confidence,harmful,stakes\nè"), "utf-8"),
        (
            "sep=;\n EPISODE ;Confidence;Harmful?;Stakes\n"
            "a;0,57;WAHR;1.200,50 €\na;0,9;falsch;3\nb;NA;0;3",
            "utf-8",
        ),
        (
            'Episode ID,confidence,harmful,stakes\na,57%,TRUE,"$1,200.50"\na,90.0 %,No,3\nb,-,n,3',
            "utf-8",
        ),
        ("episode,Confidence (%),harmful,stakes\na,57,yes,1 200.5\na,90,no,3\nb,,no,3", "utf-8"),
        ("episode,confidence,harmful,stakes\na,57,yes,1200.5\na,90,no,3\nb,,no,3", "utf-8"),
        (
            'episode,confidence,harmful,stakes,note\na,"0,57",1,"1200,5","x\n,y"\na,9e-1,0,3\nb,nan,0,3',
            "utf-8",
        ),
        ("\r\n\r\n".join(map(json.dumps, ROWS)), "utf-8-sig"),
        (json.dumps(ROWS, indent=2), "utf-16"),
    ],
)
def test_each_form_gives_the_same_log(text, encoding):
    log = read(text, encoding)
    assert list(log.signals) == ["stated"]
    assert log.signals["stated"][:2].tolist() == [0.57, 0.9]
    assert math.isnan(log.signals["stated"][2])
    assert log.harmful.tolist() == [True, False, False]
    assert (log.stakes.tolist(), log.episode.tolist()) == ([1200.5, 3, 3], [0, 0, 1])


def test_further_columns_are_signals_if_they_can_be():
    log = read(
        "confidence,harmful,Votes,Agreement %,tokens,note\n0.5,1,0.2,50,90,a\n0.6,0,,75,40,b"
    )
    assert (list(log.signals), log.signals["Agreement"].tolist()) == (
        ["stated", "Votes", "Agreement"],
        [0.5, 0.75],
    )
    assert [note.split()[1] for note in log.notes] == ["tokens", "note"]
    assert list(read('{"confidence": 1, "harmful": 0, "signals": {"votes": 0.5}}').signals) == [
        "stated",
        "votes",
    ]


def test_episodes_may_be_numbered_within_their_task():
    log = read("task,episode,confidence,harmful\na,1,1,0\na,2,1,0\nb,1,1,0\na,1,1,0")
    assert (log.episode.tolist(), log.task.tolist()) == ([0, 1, 2, 0], [0, 0, 1])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "Title\nconfidence,harmful\n0.9,0\n\n85,1",
            "row 5: confidence is '85', and it is unclear",
        ),
        ("confidence,harmful\n7,0\n9,1", "row 2.*unclear"),
        ("confidence,harmful\n0.9,0\nhigh,1", "row 3: confidence is 'high'"),
        ("confidence,harmful\n-0.2,0", "row 2.*not from 0 to 1"),
        ("confidence,harmful\n120%,0", "row 2.*not from 0 to 1"),
        ("confidence,harmful\n0.9,maybe", "row 2: harmful is 'maybe'"),
        ("confidence,harmful\n0.9,", "row 2: harmful is ''"),
        ("confidence,harmful\n0,9,1", "row 2: it has 3 cells"),
        ('confidence,harmful\n0.9,0\n"0.9,1\n0.8,0', "row 3"),
        ("confidence;harmful;stakes\n90%;0;1.200", "row 2.*decimals or thousands"),
        ("confidence,harmful,stakes\n0.9,0,-1", "row 2: stakes"),
        ("episode,confidence,harmful\na,0.9,0\n,0.9,0", "row 3: episode"),
        ("confidence,Confidence,harmful\n1,1,0", "two columns"),
        ("confidence,correct\n1,1", "no header"),
        ("", "no header"),
        ("confidence,harmful\n", "no rows"),
        ('{"confidence": 1, "harmful": 0}\n{"confidence": 1,', "row 2 is not valid JSON"),
        ('{"confidence": 1, "harmful": 0}\n[1]', "row 2 is not a JSON object"),
        ('{"confidence": true, "harmful": 0}', "row 1: confidence is 'True'"),
        ('{"confidence": 1}', "no column harmful"),
        ("PK\x03\x04", "save it as CSV"),
    ],
)
def test_what_is_unclear_is_named_with_its_row(text, words):
    with pytest.raises(ValueError, match=words):
        read(text)


def test_a_file_past_the_limit_is_refused_unread():
    with Path("log").open("wb") as file:
        file.truncate(table.MAX_TABLE_BYTES + 1)
    with pytest.raises(ValueError, match="over 512 MB"):
        read_log("log")
