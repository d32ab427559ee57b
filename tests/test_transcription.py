"""Whole recordings as timed sentences: the real speech detector, and a tiny or a scripted Whisper."""

import subprocess
import sys
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tiny_models import needs_gpu
from tiny_whisper import save_whisper
from tones import perform, silence

from multimodal_uselecdeb.audio.espeak import speak
from multimodal_uselecdeb.audio.layout import SAMPLE_RATE, to_samples
from multimodal_uselecdeb.audio.transcription.attention import IN_BLOCKS
from multimodal_uselecdeb.audio.transcription.greedy import Decoded, decode_greedily
from multimodal_uselecdeb.audio.transcription.stretches import FRAME_SECONDS, SpeechDetector
from multimodal_uselecdeb.audio.transcription.transcriber import Transcriber
from multimodal_uselecdeb.audio.transcription.words import Words, as_sentences

TOKENS = ["ĠWe", "Ġmust", "Ġact", "ing", ".", *"abcdefghijklmnopqrstu"]


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return save_whisper(tmp_path_factory.mktemp("whisper"), TOKENS, size=2)


@pytest.fixture(scope="module")
def speech():
    return np.trim_zeros(speak("We must cut the deficit and we must do it now", "en-us", 150))


@pytest.fixture(scope="module")
def detect():
    return SpeechDetector()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_decoding_gives_the_librarys_tokens_and_attention_while_rows_leave_the_batch(whisper, device):
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(whisper, attn_implementation="eager")
    settings = model.to(device).generation_config
    settings.alignment_heads, settings.begin_suppress_tokens = [[0, 1], [1, 0]], [*range(13)]
    generator, limits = torch.Generator().manual_seed(0), [3, 12, 5, 9, 12]
    encoded = (
        torch.randn(5, 1500, 8, generator=generator) / 5 + torch.randn(5, 1, 8, generator=generator)
    ).to(device)
    with torch.inference_mode():
        found = decode_greedily(model, encoded, limits)
        for decoded, states, limit in zip(found, encoded[:, None], limits, strict=True):
            heard = transformers.modeling_outputs.BaseModelOutput(states)
            tokens = model.generate(
                encoder_outputs=heard, max_new_tokens=limit, language="en", force_unique_generate_call=True
            )
            assert (decoded.tokens, decoded.has_ended) == (tokens[0, 4:].tolist(), False)
            weights = model(encoder_outputs=heard, decoder_input_ids=tokens, output_attentions=True)
            watched = [weights.cross_attentions[0][0, 1, 3:], weights.cross_attentions[1][0, 0, 3:]]
            np.testing.assert_allclose(decoded.attention, torch.stack(watched).cpu(), atol=1e-4)
        assert len({tuple(each.tokens[:3]) for each in found}) > 1
        settings.eos_token_id, settings.suppress_tokens = max(found[1].tokens), []
        ended = decode_greedily(model, encoded, limits)[1]
    assert ended.has_ended
    assert ended.tokens == found[1].tokens[: found[1].tokens.index(settings.eos_token_id)]


def test_attention_in_blocks_is_the_librarys(whisper):
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(whisper)
    features = torch.randn(2, 80, 3000, generator=torch.Generator().manual_seed(0))
    with torch.inference_mode():
        expected = model.get_encoder()(features)[0]
        model.set_attn_implementation(IN_BLOCKS)
        assert model.get_encoder().config._attn_implementation == IN_BLOCKS
        torch.testing.assert_close(model.get_encoder()(features)[0], expected, atol=2e-3, rtol=0)


def test_sound_without_speech_never_reaches_whisper(whisper, monkeypatch):
    transcribe = Transcriber(whisper, "cpu")
    monkeypatch.setattr(transcribe, "_decode", pytest.fail)
    noise = np.random.default_rng(0).normal(0, 1, to_samples(10)).astype(np.float32)
    for sound in (silence(0), silence(0.01), silence(65), noise / 1000, noise / 4):
        assert transcribe([sound]) == []


@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (0.003, 0), (0.05, 0.3)])
def test_stretches_hold_all_the_speech_and_are_cut_at_pauses(detect, speech, gain, offset):
    sound, bounds = perform([*[speech] * 12, silence(40), *[speech] * 12], pause=0.6)
    del bounds[12]
    stretches = list(detect(np.array_split(sound * np.float32(gain) + np.float32(offset), 50)))
    assert len(stretches) == 4
    assert max(map(len, stretches)) * FRAME_SECONDS <= 30
    times = [stretch.places * FRAME_SECONDS for stretch in stretches]
    assert (np.diff(np.concatenate(times)) > 0).all()
    for start, end in bounds:
        held = [((own >= start) & (own < end)).sum() * FRAME_SECONDS for own in times]
        assert max(held) == pytest.approx(end - start, abs=0.1)


def test_detecting_holds_minutes_of_sound_at_most(detect):
    tracemalloc.start()
    assert not list(detect(silence(1) for _ in range(600)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < silence(400).nbytes


def test_the_detector_leaves_torch_its_threads():
    code = "from multimodal_uselecdeb.audio.transcription.stretches import *; torch.set_num_threads(2)"
    subprocess.run(
        [sys.executable, "-c", f"{code}; SpeechDetector(); assert torch.get_num_threads() == 2"], check=True
    )


def scripted(stretch, most=None, has_ended=True):
    """For each utterance, "We must acting." with attention that passes evenly over it."""
    edges = np.flatnonzero(np.diff(stretch.is_speech, prepend=False, append=False))[::2]
    starts = np.rint(np.append(edges, len(stretch)) * FRAME_SECONDS * 50)[: most and most + 1]
    entries = [
        *(at for pair in pairwise(starts) for at in np.linspace(*pair, 8)[[0, 1, 2, 3, 4]]),
        starts[-1] - 3,
    ]
    owner = np.searchsorted(entries, np.arange(1500), side="right").clip(min=1) - 1
    attention = (owner == np.arange(len(entries))[:, None])[None].astype(np.float32)
    return Decoded([0, 1, 2, 3, 4] * (len(starts) - 1), has_ended, -0.1, 0, attention)


@pytest.mark.parametrize(
    "hear",
    [
        scripted,
        lambda stretch: scripted(stretch, most=1),
        lambda stretch: scripted(stretch, has_ended=len(stretch) * FRAME_SECONDS < 10),
    ],
    ids=["all at once", "stopping early", "looping on long stretches"],
)
def test_every_sentence_is_found_once_with_its_times(whisper, speech, monkeypatch, hear):
    sound, bounds = perform([*[speech] * 4, silence(55), *[speech] * 4], pause=1.5)
    del bounds[4]
    transcribe = Transcriber(whisper, "cpu")
    monkeypatch.setattr(transcribe, "_decode", lambda batch: list(map(hear, batch)))
    found = transcribe([sound])
    assert [each.text for each in found] == ["We must acting."] * 8
    np.testing.assert_allclose([each[1:] for each in found], bounds, atol=0.3, rtol=0)


def test_what_whisper_doubts_is_kept_only_where_the_detector_is_sure(whisper, speech, monkeypatch):
    transcribe = Transcriber(whisper, "cpu")
    monkeypatch.setattr(transcribe, "_decode", lambda batch: [scripted(*batch)._replace(no_speech=0.9)])
    times = np.arange(to_samples(3), dtype=np.float32) / SAMPLE_RATE
    chord = sum(np.sin(2 * np.pi * hertz * times) for hertz in (220, 277, 330)) / 5
    assert list(transcribe._detect([chord]))
    assert (len(transcribe([chord])), len(transcribe([speech]))) == (0, 1)


def test_a_whisper_that_only_babbles_gives_nothing(whisper, speech):
    assert Transcriber(whisper, "cpu")([perform([speech] * 2)[0]]) == []


def timed(text, start=0):
    return [Words(word, start + at, start + at + 0.9) for at, word in enumerate(text.split())]


def test_sentences_go_on_across_stretches_but_not_across_long_pauses():
    stretches = [timed("Mr. Ray spent $3.5 million. He"), [], timed("will pay.", 6), timed("in full. Yes", 8)]
    assert as_sentences([*stretches, timed("(APPLAUSE)", 30), timed("and so on", 60)]) == [
        ("Mr. Ray spent $3.5 million.", 0, 4.9),
        ("He will pay in full.", 5, 9.9),
        ("Yes", 10, 10.9),
        ("and so on", 60, 62.9),
    ]


def test_text_without_stops_is_cut_at_its_longest_pauses():
    words = [*timed("so " * 70), *timed("on " * 60, 71), *timed("it " * 50, 133)]
    assert [set(each.text.split()) for each in as_sentences([words])] == [{"so"}, {"on"}, {"it"}]


@given(st.lists(st.sampled_from(["We", "act.", "U.S.", "no.Yes", '"Go."', "é?", "3.5", "Dr."]), max_size=250))
def test_no_word_is_lost_or_repeated(words):
    assert " ".join(each.text for each in as_sentences([timed(" ".join(words))])).split() == words
