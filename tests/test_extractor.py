import librosa
import numpy as np
import pytest
import torch
from librosa_features import shared_stft, six_calls
from sounds import assert_librosas_values

from multimodal_uselecdeb import UselecdebError
from multimodal_uselecdeb.audio import analyse_clips, extract_features, extractor
from multimodal_uselecdeb.audio.espeak import speak

pytestmark = pytest.mark.filterwarnings("ignore:n_fft=2048 is too large", "ignore:Trying to estimate tuning")
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")),
]
NOISE = np.random.default_rng(0).normal(0, 0.1, 30_000).astype(np.float32)


@pytest.fixture(scope="module")
def clips():
    """Loud beside quiet, and tones tuned apart, so that a floor or tuning shared by the batch would show."""
    speech = [
        speak("We ought to mend the harbor wall, and soon.", voice, 175) for voice in ("en-us", "en-us+f3")
    ]
    tones = [np.sin(np.arange(20_000) * 2 * np.pi * hertz / 22050, dtype=np.float32) for hertz in (431, 447)]
    edges = [NOISE[:size] for size in (160, 400, 511, 512, 2047, 2048)]
    return [
        *speech,
        speech[0] * 1e-3,
        *(tone + NOISE[:20_000] / 100 for tone in tones),
        NOISE,
        NOISE * 0,
        *edges,
    ]


@pytest.mark.parametrize("device", DEVICES)
def test_features_and_statistics_are_librosas(clips, device):
    for clip, (frames, statistics, _) in zip(clips, analyse_clips(clips, device=device), strict=True):
        assert frames.dtype == np.float32
        assert assert_librosas_values(frames, six_calls(clip)) <= 0.02 * len(frames) + 1
        mfccs = librosa.feature.mfcc(y=clip, n_mfcc=16)
        expected = np.concatenate([mfccs.min(1), mfccs.max(1), mfccs.mean(1), mfccs.std(1)])
        np.testing.assert_allclose(statistics, expected, atol=1e-2)


def test_the_benchmarks_two_peers_agree(clips):
    assert_librosas_values(shared_stft(clips[0]), six_calls(clips[0]))


def test_features_do_not_depend_on_the_batch_or_the_threads(clips, monkeypatch):
    monkeypatch.setitem(extractor._BATCH_SECONDS, "cpu", 4)
    threads = torch.get_num_threads()
    together = extract_features(clips[::-1])[::-1]
    assert torch.get_num_threads() == threads
    for clip, frames in zip(clips, together, strict=True):
        with torch.autocast("cpu"):  # which must make no difference either
            (alone,) = extract_features([clip])
        np.testing.assert_allclose(alone, frames, rtol=1e-5, atol=2e-4)


def test_silent_and_tiny_clips_are_finite_and_flagged():
    found = analyse_clips([NOISE[:0], NOISE[:160], NOISE[:400], NOISE * 0, NOISE])
    assert [(len(each.frames), each.status) for each in found] == [(1, "short")] * 3 + [
        (59, "silent"),
        (59, "ok"),
    ]
    assert all(np.isfinite(each.frames).all() and np.isfinite(each.mfcc_statistics).all() for each in found)
    assert extract_features([]) == []
    assert extract_features([NOISE[:0]], 16_000)[0].shape == (1, 45)


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100, 96_000])
def test_other_rates_are_resampled_as_librosa_does(rate):
    expected = six_calls(librosa.resample(NOISE, orig_sr=rate, target_sr=22050))
    assert_librosas_values(extract_features([NOISE], rate)[0], expected)


def test_any_form_of_the_same_samples_gives_the_same_features():
    pcm = (NOISE * 2**15).astype(np.int16)
    floats = pcm / 2**15
    first, *others = extract_features(
        [floats, pcm, pcm.astype(np.int32) << 16, floats.tolist(), torch.tensor(floats)]
    )
    for other in others:
        np.testing.assert_allclose(other, first, rtol=1e-5, atol=2e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([NOISE], r"pass \[clip\]"),
        ([[NOISE, np.stack([NOISE, NOISE])]], r"Clip 1 has shape \(2, 30000\)"),
        ([[NOISE, np.append(NOISE, np.nan)]], "Clip 1 holds nan"),
        ([[np.append(NOISE, -np.inf)]], "Clip 0 holds inf"),
        ([[np.arange(9, dtype=np.uint8)]], "holds uint8"),
        ([[NOISE], 22.05], "in hertz"),
        ([[NOISE], 22050, "cuda:99"], "no device"),
    ],
)
def test_bad_clips_are_named(arguments, message):
    with pytest.raises(UselecdebError, match=message):
        extract_features(*arguments)
