import datetime
from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st

from multimodal_uselecdeb.corpus.assemble import assemble
from multimodal_uselecdeb.corpus.matching import match_sentences
from multimodal_uselecdeb.corpus.roster import Debate, Speaker
from multimodal_uselecdeb.corpus.schema import COMPONENTS
from multimodal_uselecdeb.corpus.sentences import debate_rows
from multimodal_uselecdeb.corpus.text import count_words, repair, spoken_text

SPEAKERS = {
    "HOST": Speaker("Hana Host", "moderator"),
    "ASH": Speaker("Ada Ash", "candidate", "Green"),
    "ELM": Speaker("Eli Elm", "candidate", "Blue"),
}


def build(transcript, sentences, spans=(), unmarked=None):
    """`spans` are (kind, text of each part...); each sentence lasts 2 s after a pause of 0.5 s."""
    lines = []
    for number, (kind, *parts) in enumerate(spans):
        offsets = ";".join(f"{transcript.index(part)} {transcript.index(part) + len(part)}" for part in parts)
        lines.append(f"T{number}\t{kind} {offsets}\t{' '.join(parts)}")
    sync_map = [
        f'f{i + 1:06},{2.5 * i},{2.5 * i + 2},"{text}"\nn{i:06},0,0,(SILENCE)'
        for i, text in enumerate(sentences)
    ]
    files = {
        "7_2000.txt": transcript,
        "7_2000.ann": "\n".join(lines),
        "7_2000_Title_syncmap.csv": "\n".join(["HEAD,0,0,", *sync_map, "TAIL,9,9,"]),
    }
    debate = Debate("7_2000", datetime.date(2000, 1, 1), "train", SPEAKERS, unmarked or {})
    return debate_rows(debate, {name: text.encode() for name, text in files.items()})


def components(rows):
    return [COMPONENTS[row["component"]] if "component" in row else None for row in rows]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_labels_speakers_times_and_spans(line_end):
    turns = ["HOST: Taxes are high. Your view?", "ASH: Thanks. Well, rents must fall. They rose by half."]
    rows = build(
        line_end * 20 + line_end.join(turns),
        ["Taxes are high.", "Your view?", "Thanks.", "Well, rents must fall.", "They rose by half."],
        [("Claim", "Taxes are high"), ("Claim", "rents must fall."), ("Premise", "They rose", "half")],
    )
    assert components(rows) == [None, None, "other", "claim", "premise"]
    assert [row["turn"] for row in rows] == [0, 0, 1, 1, 1]
    assert rows[3] == {
        "id": "d07y2000n0003",
        "debate": "7_2000",
        "date": "2000-01-01",
        "position": 3,
        "turn": 1,
        "speaker": "Ada Ash",
        "role": "candidate",
        "party": "Green",
        "text": "Well, rents must fall.",
        "start": 7.5,
        "end": 9.5,
        "pause_before": 0.5,
        "pause_after": 0.5,
        "timing_quality": "ok",
        "label": 1,
        "component": 1,
        "spans": [{"start": 6, "end": 22, "component": "claim"}],
    }
    assert [rows[4]["text"][span["start"] : span["end"]] for span in rows[4]["spans"]] == [
        "They rose",
        "half",
    ]
    assert (rows[0]["pause_before"], rows[-1]["pause_after"]) == (None, None)


def test_added_sentences_and_bare_tags_are_unlabelled():
    rows = build(
        "ASH: Good evening to all. (APPLAUSE) We must build more homes in this town.",
        [
            "Good evening to all.",
            "(APPLAUSE)",
            "We must build.",
            "No.",
            "We must build more homes in this town.",
        ],
        [("Claim", "We must build more homes in this town")],
    )
    assert components(rows) == ["other", None, None, None, "claim"]
    assert rows[-1]["spans"] == [{"start": 0, "end": 37, "component": "claim"}]


@pytest.mark.parametrize(
    "opening",
    ["\nELM: ", "\nELM; ", "\nELM_(continuing): ", "\n(CROSSTALK)_ELM: ", " ELM: ", " MR. ELM; ", " Elm: "],
)
def test_a_turn_starts_at_any_form_of_prefix(opening):
    rows = build(f"HOST: Who is next?{opening}I am next.", ["Who is next?", "I am next."])
    assert [row["speaker"] for row in rows] == ["Hana Host", "Eli Elm"]


def test_a_passage_pasted_twice_keeps_its_speaker():
    first, repeated = ["Hello.", "We are in this together."], ["Your turn.", "I agree with that."]
    copy = "We are in this together.\nHOST: Your turn.\nELM: I agree with that."
    rows = build(f"ASH: Hello. {copy} {copy} Truly, I do.", [*first, *repeated, "Truly, I do."])
    assert [row["speaker"] for row in rows] == ["Ada Ash", "Ada Ash", "Hana Host", "Eli Elm", "Eli Elm"]


def test_a_name_in_speech_starts_no_turn():
    sentences = ["Here is Eli B. Elm; he is late.", "Note: he is here (ELM: Yes) now."]
    assert {row["speaker"] for row in build("HOST: " + " ".join(sentences), sentences)} == {"Hana Host"}


def test_the_roster_supplies_a_missing_prefix_and_a_stray_one_is_dropped():
    rows = build(
        "HOST: Why? Just so. ASH  : Not so.", ["Why?", "Just so.", "ASH  : Not so."], unmarked={11: "ELM"}
    )
    assert [(row["speaker"], row["text"]) for row in rows[1:]] == [
        ("Eli Elm", "Just so."),
        ("Ada Ash", "Not so."),
    ]


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        ([("Claim", "a b"), ("Premise", "c d e")], "premise"),
        ([("Claim", "a b c"), ("Premise", "d e f")], "claim"),
        ([("Claim", "a b c")], "other"),
        ([("Premise", "a b c d e f"), ("Claim", "b c d e")], "claim"),
    ],
)
def test_the_tag_on_most_tokens_wins(spans, expected):
    assert components(build("ASH: a b c d e f", ["a b c d e f"], spans)) == [expected]


@pytest.mark.parametrize(
    ("damaged", "repaired"),
    [
        ("itâ€™s  R&amp;D", "it’s R&D"),
        ("â€œnoâ€ he said", "“no” he said"),
        ("Â&nbsp;So the 80Ï€s", "So the 80’s"),
        ("a naïve café — “yes”", "a naïve café — “yes”"),
    ],
)
def test_repair(damaged, repaired):
    assert repair(damaged) == repaired


def test_spoken_text_keeps_numbers_and_hyphens():
    text = "Uh - my 401(k) fell 3.5, uh, percent (LAUGHTER) long-term [crosstalk 00:01:21] uh-huh"
    assert spoken_text(text) == "my 401(k) fell 3.5, percent long-term uh-huh"
    assert count_words("-- (inaudible).") == 0


@given(st.lists(st.text("abcd", max_size=5)), st.text("abcd"))
def test_matches_pair_equal_tokens_once(sentences, reference):
    tokens = "".join(sentences)
    matches = chain(*match_sentences(sentences, reference))
    pairs = [(token, index) for token, index in zip(tokens, matches, strict=True) if index is not None]
    assert all(reference[index] == token for token, index in pairs)
    assert len({index for _, index in pairs}) == len(pairs)
    assert bool(pairs) == bool(set(tokens) & set(reference))
    assert list(chain(*match_sentences(sentences, tokens))) == list(range(len(tokens)))


def test_the_traps_planted_in_the_sample():
    rows = {row["id"]: row for row in assemble("sample").rows}
    assert [components(rows.values()).count(name) for name in COMPONENTS] == [104, 152, 142]
    assert components(rows[f"d04y2035n{position:04}"] for position in range(24, 28)) == [None] * 4
    assert (rows["d01y2031n0020"]["speaker"], rows["d01y2031n0020"]["role"]) == (
        "Petra Dunmarrow",
        "moderator",
    )
    assert (rows["d03y2035n0003"]["speaker"], rows["d03y2035n0003"]["role"]) == (
        "Caspian Dunmarrow",
        "candidate",
    )
    assert [(id_, row["label"]) for id_, row in rows.items() if row["timing_quality"] != "ok"] == [
        ("d05y2039n0048", 1)
    ]
