"""Reading a user's transcript, and spelling it as it is said."""

import pytest

from multimodal_uselecdeb.audio.alignment.spelling import spoken_words
from multimodal_uselecdeb.audio.alignment.transcript import MOST_BYTES, parse_transcript, read_transcript
from multimodal_uselecdeb.errors import UselecdebError

DEBATE = """The First Debate

MR. SMITH: Good evening, Sen. Dole. It’s 9:30 in the U.S. capital,
and the café is shut.

McCAIN (R): Thank you. (APPLAUSE)
Second: we spent $3.5 million. O'NEILL: Why? [9:41] SMITH: Time.
"""
SENTENCES = [
    ("The First Debate", None),
    ("Good evening, Sen. Dole.", "MR. SMITH"),
    ("It’s 9:30 in the U.S. capital, and the café is shut.", "MR. SMITH"),
    ("Thank you.", "McCAIN"),
    ("(APPLAUSE) Second: we spent $3.5 million.", "McCAIN"),
    ("Why?", "O'NEILL"),
    ("[9:41]", "O'NEILL"),
    ("Time.", "SMITH"),
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", " \t\n"])
def test_turns_however_the_file_is_saved(tmp_path, encoding, line_end):
    (tmp_path / "t.txt").write_bytes(DEBATE.replace("\n", line_end).encode(encoding))
    assert read_transcript(tmp_path / "t.txt") == SENTENCES


@pytest.mark.parametrize(
    ("text", "split", "expected"),
    [
        (
            "First: jobs. Then tax.\n\nSecond: peace\nno stop",
            "auto",
            ["First: jobs. Then tax.", "Second: peace", "no stop"],
        ),
        ("First: jobs.\nSecond: peace.", "auto", ["First: jobs.", "Second: peace."]),
        ("We will. We can. We must.\nGo on.", "auto", ["We will.", "We can.", "We must.", "Go on."]),
        ("We will. We can. We must.\nGo on.", "lines", ["We will. We can. We must.", "Go on."]),
        ("We will\ngo on. Yes.", "sentences", ["We will go on.", "Yes."]),
        ("BUSH: We will. We can.\nGo on.", "lines", ["We will. We can.", "Go on."]),
        (
            "We told NATO: no more.\nSee http://example.org now.",
            "auto",
            ["We told NATO: no more.", "See http://example.org now."],
        ),
        ("We will go\non and we will\nwin. Yes.", "auto", ["We will go on and we will win.", "Yes."]),
        ("we will go\nwe will win\nyes we will", "auto", ["we will go", "we will win", "yes we will"]),
        (
            "In the '90s we grew. The states' men said, “Go. Now.” \"Why?\" he asked.",
            "auto",
            ["In the '90s we grew.", "The states' men said, “Go.", "Now.”", '"Why?" he asked.'],
        ),
        ("BUSH: I live in the U.S. NATO is far.", "auto", ["I live in the U.S. NATO is far."]),
    ],
)
def test_lines_or_sentences(text, split, expected):
    assert [sentence.text for sentence in parse_transcript(text, split)] == expected


def test_a_long_paragraph_is_split_as_a_short_one_is():
    sentences = ['We told Mr. Ray "no" (twice).', "It's 9 a.m. in the U.S. capital.", "Why?"] * 3000
    assert [each.text for each in parse_transcript(" ".join(sentences))] == sentences


@pytest.mark.parametrize(
    "layout",
    [
        "[00:0{n}:01] {who}: {said}\n",
        "0:0{n}\n{who}: {said}\n",
        "{who}  0:0{n}\n{said}\n\n",
        "{who} (00:1{n}):\n{said}\n\n",
        "**{who}:** {said}\n\n",
        ">> {who}: {said}\n",
        "[{who}]: {said}\n",
        "[{who}] 10:03:2{n}\n{said}\n\n",
        "{n}. {who}: {said}\n",
        "{who}\t{said}\r\n",
    ],
)
def test_the_layouts_of_captions_and_transcription_services(layout):
    turns = [("Ann Lee", "We go at 9:30. Yes."), ("Speaker 2", "No.")]
    text = "".join(layout.format(n=n, who=who, said=said) for n, (who, said) in enumerate(turns, 1))
    assert parse_transcript(text) == [
        ("We go at 9:30.", "Ann Lee"),
        ("Yes.", "Ann Lee"),
        ("No.", "Speaker 2"),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "MY PLAN IS SIMPLE: CUT TAXES.\nWRONG. BOTTOM LINE: NO.\nFACT: WAGES FELL.",
            [
                ("MY PLAN IS SIMPLE: CUT TAXES.", None),
                ("WRONG. BOTTOM LINE: NO.", None),
                ("FACT: WAGES FELL.", None),
            ],
        ),
        (
            ">> SMITH: HERE IS THE TRUTH: WE\nADDED JOBS.\n>> JONES: NO.",
            [("HERE IS THE TRUTH: WE ADDED JOBS.", "SMITH"), ("NO.", "JONES")],
        ),
        (
            'LEE: He said "no." RAY: Yes.\nOK. LEE: Fine.',
            [('He said "no."', "LEE"), ("Yes.", "RAY"), ("OK.", "RAY"), ("Fine.", "LEE")],
        ),
        ("WE LOST MORE\nJOBS THAN\nEVER. WHY?", [("WE LOST MORE JOBS THAN EVER.", None), ("WHY?", None)]),
        (
            "Ann: Hi.\nHealthcare: it costs.\nUrsula von der Leyen: Yes.\nAnn: No.",
            [
                ("Hi.", "Ann"),
                ("Healthcare: it costs.", "Ann"),
                ("Yes.", "Ursula von der Leyen"),
                ("No.", "Ann"),
            ],
        ),
        (
            "interviewer: Why?\nrespondent: Tax.\ninterviewer: Go on.",
            [("Why?", "interviewer"), ("Tax.", "respondent"), ("Go on.", "interviewer")],
        ),
        (
            "SEN. LEE (I-VT), PRESIDENTIAL CANDIDATE: Thanks.\nFORMER VICE PRESIDENT ANN R. RAY:40 are poor.",
            [("Thanks.", "SEN. LEE"), ("40 are poor.", "FORMER VICE PRESIDENT ANN R. RAY")],
        ),
        (
            "LEE: we must cut taxes\nthey are high\nRAY: that is wrong",
            [("we must cut taxes", "LEE"), ("they are high", "LEE"), ("that is wrong", "RAY")],
        ),
    ],
)
def test_speech_is_never_taken_for_a_name_nor_a_name_for_speech(text, expected):
    assert parse_transcript(text) == expected


def test_one_line_that_opens_with_a_time_is_speech():
    assert parse_transcript("9:30 is late.\nWe go.") == [("9:30 is late.", None), ("We go.", None)]


def test_names_in_small_letters():
    text = "Joe Biden: Hello. Well.\nSpeaker 2:\nHi.\nJoe Biden: Remember this: vote.\nAnn: No."
    assert parse_transcript(text) == [
        ("Hello.", "Joe Biden"),
        ("Well.", "Joe Biden"),
        ("Hi.", "Speaker 2"),
        ("Remember this: vote.", "Joe Biden"),
        ("No.", "Ann"),
    ]
    assert parse_transcript("Joe Biden: Hello.\nAnn Lee: Hi.") == [
        ("Hello.", "Joe Biden"),
        ("Hi.", "Ann Lee"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no words"),
        (b"(APPLAUSE)\nuh\n", "no words"),
        (b"ID3\x04\x00\x00\xff\xfb", "not plain text"),
        (b"{\\rtf1 Hello}", "not plain text"),
        (b'[\n {"text": "Hello."}]', "not plain text"),
        (b"<!DOCTYPE html><p>Hello.", "not plain text"),
        (b"\xef\xbb\xbfspeaker;text\r\nAnn;Hello.", "is a table"),
        (b"1\n00:00:01,000 --> 00:00:02,000\nHello.\n", "has times"),
        (b"[00:00.000 --> 00:04.000] Hello.\n", "has times"),
        (b'f000001,0.000,2.880,"Hello."', "has times"),
        pytest.param(b"a " * (MOST_BYTES // 2 + 1), "too long", id="long"),
    ],
)
def test_what_is_no_transcript(tmp_path, content, cause):
    (tmp_path / "t.txt").write_bytes(content)
    with pytest.raises(UselecdebError, match=cause):
        read_transcript(tmp_path / "t.txt")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Uh, Mr. Pérez [laughter] isn’t (CROSSTALK) OK", "mister perez isnt okay"),
        ("$3.5 billion, or 40%", "three point five billion dollars or forty percent"),
        (
            "in 1984, 2008 and the 1990s",
            "in nineteen eighty four two thousand eight and the nineteen nineties",
        ),
        ("the 21st at 9:05 or 10:00", "the twenty first at nine oh five or ten"),
        ("1,250 jobs at $4.25", "one thousand two hundred fifty jobs at four dollars twenty five"),
        ("a 401(k) & B-52s", "a four hundred one k and b fifty twos"),
        pytest.param("7" * 5000, " ".join(["seven"] * 5000), id="long"),
        ("你好", ""),
    ],
)
def test_spelling(text, said):
    assert " ".join(spoken_words(text)) == said
