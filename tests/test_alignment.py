"""Both aligners, the files that `align` writes, and its page in a real Chromium."""

import csv
import json
import os
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from page_picture import chromium, find_chromium
from sounds import write_sound
from tiny_models import needs_gpu
from tones import nonsense, perform, save_tone_model, say, silence
from typer.testing import CliRunner

from multimodal_uselecdeb.audio.alignment import aeneas, trellis
from multimodal_uselecdeb.audio.alignment.ctc import CtcAligner, place
from multimodal_uselecdeb.audio.alignment.hearing import BLANK, Hearing
from multimodal_uselecdeb.audio.alignment.spelling import LETTERS, spoken_words
from multimodal_uselecdeb.audio.alignment.subtitles import Cue, as_srt, as_webvtt
from multimodal_uselecdeb.audio.alignment.timing import Timing, align
from multimodal_uselecdeb.audio.alignment.transcript import Sentence
from multimodal_uselecdeb.audio.decoding import joined
from multimodal_uselecdeb.audio.espeak import speak
from multimodal_uselecdeb.audio.layout import SAMPLE_RATE, to_samples
from multimodal_uselecdeb.cli.main import app
from multimodal_uselecdeb.corpus.syncmap import read_sentences
from multimodal_uselecdeb.errors import UselecdebError

MARKUP = "=1 </script><img src=x onerror=alert()> {{x}} is text."
TRANSCRIPT = f"""SMITH: Good evening, uh, to all 50 states [laughter]. Nobody ever said these words.

(APPLAUSE)

JONES: {MARKUP} "Thank you," I said.
"""
SAID = ["Good evening to all fifty states", MARKUP, "Thank you I said"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tone_model(tmp_path_factory.mktemp("tones"))


@pytest.fixture(scope="module")
def ctc(model):
    return CtcAligner(model, "cpu")


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def assert_near(timings, bounds, tolerance=0.04):
    assert [timing.bounds is None for timing in timings] == [pair is None for pair in bounds]
    found = [timing.bounds for timing in timings if timing.bounds]
    np.testing.assert_allclose(found, list(filter(None, bounds)), atol=tolerance, rtol=0)


def heard(text):
    """A sure hearing of these letters, with any other character as a blank."""
    chances = np.full((2 * len(text), BLANK + 1), -12, np.float32)
    chances[1::2, BLANK] = 0
    chances[::2][np.arange(len(text)), [LETTERS.find(each) % (BLANK + 1) for each in text]] = 0
    return Hearing(chances, 0.02, np.zeros((4 * len(text), 4), np.float32))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_ctc_survives_applause_untranscribed_speech_and_missing_sentences(model, device):
    texts = nonsense(30, seed=0)
    applause = np.random.default_rng(0).normal(0, 0.1, to_samples(8)).astype(np.float32)
    aside, _ = perform(nonsense(9, seed=1))
    assert len(aside) > to_samples(30)
    parts = [*texts[1:6], applause, *texts[6:12], aside, *texts[13:17], *texts[25:29]]
    sound, bounds = perform(parts)
    known = {part: pair for part, pair in zip(parts, bounds, strict=True) if isinstance(part, str)}
    timings = CtcAligner(model, device)(np.array_split(sound, 77), texts)
    assert_near(timings, [known.get(text) for text in texts])
    assert [timing.status for timing in timings] == ["ok" if text in known else "missing" for text in texts]
    assert all((timing.confidence > 0.9) == (timing.status == "ok") for timing in timings)


def test_sentences_that_are_interrupted_cut_short_or_misheard_are_found_but_doubtful(ctc):
    first, second, third, last = nonsense(4, seed=2, words=10)
    words = first.split()
    interrupted = joined(
        [say(" ".join(words[:5])), perform(nonsense(9, seed=3))[0], say(" ".join(words[5:]))]
    )
    misheard = "".join("q" if index % 9 == 2 and each != " " else each for index, each in enumerate(third))
    sound, bounds = perform([interrupted, " ".join(second.split()[:6]), misheard, last])
    timings = ctc([sound], [first, second, third, last])
    assert [timing.status for timing in timings] == ["doubtful", "doubtful", "ok", "ok"]
    assert_near(timings[:1] + timings[3:], bounds[:1] + bounds[3:])
    assert 0.8 < timings[2].confidence < 0.95


@pytest.mark.parametrize("seconds", [0.1, 13.99, 14, 14.01, 15, 29])
def test_every_frame_is_heard_once_and_silence_holds_no_sentence(ctc, seconds):
    hearing = ctc.listen([silence(seconds)])
    assert (len(hearing.chances), len(hearing.levels)) == pytest.approx((50 * seconds, 100 * seconds), abs=1)
    assert place(hearing, ["Hello there.", "No.", "你好"]) == [Timing("missing", confidence=0)] * 3


@given(
    st.lists(st.text("ab c", max_size=60), min_size=1, max_size=6), st.text("abc ", min_size=1, max_size=250)
)
def test_any_path_is_whole_and_its_sentences_keep_their_order(texts, sound):
    edges = [edge for timing in place(heard(sound), texts) for edge in timing.bounds or ()]
    assert [0, *edges, len(sound) * 0.04 + 1e-9] == sorted([0, *edges, len(sound) * 0.04 + 1e-9])
    spelt = " ".join(word for text in texts for word in spoken_words(text))
    timings = place(heard(f" {spelt} "), texts)
    assert all(timing.confidence == 1 for timing, text in zip(timings, texts, strict=True) if text.strip())


def test_the_band_finds_the_path_of_the_full_search(monkeypatch):
    texts = nonsense(120, seed=4)
    hearing = heard(" ".join([*texts[:30], *nonsense(25, seed=5), *texts[30:50], *texts[90:]]).lower())
    banded = place(hearing, texts)
    assert [index for index, timing in enumerate(banded) if not timing.bounds] == list(range(50, 90))
    monkeypatch.setattr(trellis, "_SLACK_LETTERS", 10**6)
    assert place(hearing, texts) == banded


def test_an_excerpt_is_found_without_searching_the_whole_transcript():
    texts = nonsense(500, seed=8)
    hearing = heard(" ".join(texts[300:305]).lower())
    assert [index for index, timing in enumerate(place(hearing, texts)) if timing.bounds] == [
        *range(300, 305)
    ]
    chain = trellis.Chain([spoken_words(text) for text in texts])
    assert max(len(chain.columns[block.states]) for block in trellis._band(hearing, chain)) < 2000


@pytest.mark.parametrize("seed", [6, 7], ids=["right transcript", "wrong transcript"])
def test_the_search_grows_linearly(seed):
    def cells(sentences):
        chain = trellis.Chain([spoken_words(text) for text in nonsense(sentences, seed)])
        blocks = trellis._band(heard(" ".join(nonsense(sentences, 6)).lower()), chain)
        return sum(block.states.stop - block.states.start for block in blocks)

    assert cells(800) < 5 * cells(200)  # a full search takes 16 times as many


def test_listening_holds_no_more_than_a_window_of_sound(ctc):
    tracemalloc.start()
    ctc.listen(silence(1) for _ in range(300))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < silence(100).nbytes


def test_head_and_tail_are_left_out(ctc, tmp_path):
    sound, bounds = perform(["Good evening to you."] * 3)
    path, sentences = (
        write_sound(tmp_path / "a.wav", sound, SAMPLE_RATE),
        [Sentence("Good evening to you.")] * 3,
    )
    found = align(path, sentences, ctc, head=bounds[0][1], tail=bounds[0][1])
    assert_near([timing for timing in found.timings if timing.bounds], bounds[1:2])
    assert found.seconds == round(len(sound) / SAMPLE_RATE, 3)


@pytest.fixture(scope="module")
def aligned(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("aligned")
    sound, bounds = perform(SAID)
    recording = write_sound(folder / "débat <1>.flac", sound, SAMPLE_RATE)
    (folder / "t.txt").write_text(TRANSCRIPT)
    outs = [
        each for suffix in ("csv", "json", "srt", "vtt") for each in ("--out", folder / f"new/a.{suffix}")
    ]
    return folder / "new", bounds, command("align", recording, folder / "t.txt", "--model", model, *outs)


def test_the_command_writes_every_format(aligned):
    folder, bounds, output = aligned
    assert "3 ok, 1 missing, 1 ignored" in output
    assert "f000002 is not heard: Nobody ever said these words." in output
    content = json.loads((folder / "a.json").read_bytes())
    rows = content["sentences"]
    assert [row["speaker"] for row in rows] == ["SMITH"] * 3 + ["JONES"] * 2
    assert_near(
        [Timing("ok", row["start"], row["end"]) for row in rows], [bounds[0], None, None, *bounds[1:]]
    )

    sync_map = (folder / "a.csv").read_text()
    table = list(csv.reader(sync_map.splitlines()))
    names = "HEAD f000001 f000002 f000003 n000001 f000004 n000002 f000005 TAIL"
    assert [row[0] for row in table] == names.split()
    assert [row[1] for row in table] + [f"{content['seconds']:.3f}"] == ["0.000"] + [row[2] for row in table]
    assert read_sentences(sync_map)[3:] == [
        (3, rows[3]["start"], rows[3]["end"], f" {MARKUP}"),
        (4, rows[4]["start"], rows[4]["end"], '"Thank you," I said.'),
    ]
    for suffix in ("srt", "vtt"):
        assert (folder / f"a.{suffix}").read_text().count(" --> ") == 3


def test_subtitles():
    cues = [Cue(59.9996, 3723.004, "a <b>\n\n--> & c", "A>B")]
    assert as_webvtt(cues) == (
        "WEBVTT\n\n1\n00:01:00.000 --> 01:02:03.004\n<v A&gt;B>a &lt;b&gt; --&gt; &amp; c\n\n"
    )
    assert as_srt(cues) == "1\n00:01:00,000 --> 01:02:03,004\nA>B: a <\u2060b> --\u2060> & c\n\n"


def test_a_click_on_the_page_plays_that_sentence_alone(aligned):
    folder, bounds, _ = aligned
    if not find_chromium():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("install Chromium to test the page")
    with chromium() as browser, browser.new_context(offline=True) as context:
        page, faults, asked = context.new_page(), [], []
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.on("request", lambda request: asked.append(request.url.split(":")[0]))
        page.goto((folder / "a.html").as_uri())
        assert page.title() == "débat <1>.flac"
        assert page.locator(".text").all_inner_texts()[3] == MARKUP

        def stops_at(act):
            page.evaluate("() => { self.stopped = new Promise(done => (audio.onpause = done)); }")
            act()
            return page.evaluate("() => stopped.then(() => audio.currentTime)")

        assert stops_at(page.get_by_text("Thank you").click) == pytest.approx(bounds[2][1], abs=0.3)
        played = page.evaluate("() => [audio.played.start(0), audio.duration]")
        assert played == pytest.approx([bounds[2][0], bounds[2][1] + 0.5], abs=0.06)
        page.keyboard.press("ArrowUp")
        assert MARKUP in page.locator("[aria-current]").inner_text()
        page.get_by_label("ok (3)").uncheck()
        assert page.locator(".passage:visible .note").all_inner_texts() == ["missing", "ignored"]
    assert not faults
    assert set(asked) <= {"file", "blob"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.wav t.csv --out t.csv", "is an input"),
        ("b.wav t.csv", "is there already"),
        ("a.wav t.csv --out a.txt", "must end in"),
        ("a.wav t.csv --out mine.json", "another page"),
        ("a.wav t.csv --head 2 --tail 2", "leaves no sound after"),
        ("a.wav t.csv --head nan", "are seconds"),
        ("a.wav t.csv --tail -1", "are seconds"),
        ("a.wav t.csv --aligner aeneas", "goes with --aligner ctc"),
        ("a.wav other.txt", "Do they belong together"),
        ("t.csv a.wav", "not plain text"),
        ("t.csv t.csv", "not a recording"),
    ],
)
def test_refusals_leave_every_file_as_it_was(model, folder, arguments, cause):
    for name in ("a.wav", "b.wav"):
        write_sound(folder / name, perform(["Good evening to you."])[0], SAMPLE_RATE)
    (folder / "b_syncmap.csv").write_text("corrected by ear")
    for name, text in {
        "t.csv": "Good evening to you.",
        "other.txt": "Halfway back.",
        "mine.html": "<p>",
    }.items():
        (folder / name).write_text(text)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(UselecdebError, match=cause):
        command("align", *arguments.split(), "--model", model)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_model_or_a_sound_that_cannot_serve(ctc, encoder_folder):
    with pytest.raises(UselecdebError, match="not a CTC model"):
        CtcAligner(encoder_folder)
    with pytest.raises(UselecdebError, match="not numbers"):
        ctc([np.full(SAMPLE_RATE, np.nan, np.float32)], ["Hello."])


@pytest.fixture
def real_aeneas():
    if not aeneas.is_set_up():
        needed = pytest.fail if os.environ.get("USELECDEB_AENEAS") else pytest.skip
        needed("set USELECDEB_AENEAS to a folder and run `uselecdeb setup-aeneas`")


def test_aeneas_on_known_boundaries(real_aeneas, folder):
    lines = [
        "Good evening, uh, and welcome to the first debate of 1984.",
        "(APPLAUSE)",
        "We must cut the deficit by 40 percent | and we must do it now.",
        "My opponent’s plan would raise the taxes of every working family [laughter].",
        "That is simply not true, and he knows it.",
    ] * 4
    said = [" ".join(spoken_words(line)) for line in lines]
    clips = [np.trim_zeros(speak(text, "en-us+f3", 150)) for text in said if text]
    sound, bounds = perform([speak("None of this is written down", "en-us", 90), *clips], pause=0.8)
    write_sound(folder / "a.m4a", sound, SAMPLE_RATE)
    (folder / "t.txt").write_text("\n".join(lines))
    assert "was already set up" in command("setup-aeneas")
    command("align", "a.m4a", "t.txt", "--aligner", "aeneas", "--head", bounds[1][0], "--no-page")
    rows = read_sentences((folder / "a_syncmap.csv").read_text())
    assert [row.text for row in rows] == lines
    errors = abs(np.array([row[1:3] for row in rows if row.end > row.start]) - bounds[1:])
    assert np.median(errors) < 0.1
    assert errors.max() < 1


def test_aeneas_repeats_a_published_sync_map(real_aeneas, real_recordings):
    given = read_sentences(real_recordings[-1].with_suffix(".csv").read_text("utf-8"))
    found = align(real_recordings[-1], [Sentence(row.text) for row in given], aeneas.AeneasAligner())
    errors = abs(np.array([timing.bounds for timing in found.timings]) - [row[1:3] for row in given])
    assert np.median(errors) < 0.2


def test_aeneas_without_its_c_extension_fails_instead_of_misaligning(real_aeneas):
    with pytest.raises(UselecdebError, match="Aligning failed"):
        aeneas.AeneasAligner(runtime="cew=False")([speak("Good evening", "en-us", 150)], ["Good evening."])


def test_aeneas_names_its_set_up_and_spares_a_folder_in_use(folder, monkeypatch):
    monkeypatch.setenv("USELECDEB_AENEAS", str(folder))
    monkeypatch.setattr(aeneas, "_require", lambda *programs: None)
    (folder / "thesis.tex").write_text("mine")
    with pytest.raises(UselecdebError, match="Run `uselecdeb setup-aeneas`"):
        aeneas.AeneasAligner()
    with pytest.raises(UselecdebError, match="holds other files"):
        aeneas.set_up()
    assert (folder / "thesis.tex").read_text() == "mine"
