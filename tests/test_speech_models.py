"""The recogniser, the speech encoders and their store, on tiny models with random weights."""

import json
import shutil

import numpy as np
import pytest
import soxr
import torch
import transformers
from sounds import glide, write_sound

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.audio import makers, recognition, voices
from multimodal_uselecdeb.audio.caching import cache_features
from multimodal_uselecdeb.audio.embeddings import SpeechEncoder
from multimodal_uselecdeb.audio.espeak import speak
from multimodal_uselecdeb.audio.layout import to_samples
from multimodal_uselecdeb.audio.makers import get_maker
from multimodal_uselecdeb.audio.originals import Originals
from multimodal_uselecdeb.audio.recognition import Recogniser, cut_at_pauses
from multimodal_uselecdeb.audio.sources import get_source
from multimodal_uselecdeb.audio.store import FeatureStore
from multimodal_uselecdeb.audio.word_errors import word_error_rate
from multimodal_uselecdeb.corpus.configs import get_config
from multimodal_uselecdeb.corpus.text import spoken_text
from multimodal_uselecdeb.harness.results import read_results
from multimodal_uselecdeb.harness.sound import Sound


def save_wav2vec2(path, seed=0, rate=16000):
    torch.manual_seed(seed)
    config = transformers.Wav2Vec2Config(
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=8,
        conv_dim=[4] * 7,
        num_conv_pos_embeddings=4,
        num_conv_pos_embedding_groups=2,
    )
    transformers.Wav2Vec2Model(config).save_pretrained(path)
    transformers.Wav2Vec2FeatureExtractor(sampling_rate=rate).save_pretrained(path)
    return str(path)


@pytest.fixture(scope="module")
def wav2vec2(tmp_path_factory):
    return save_wav2vec2(tmp_path_factory.mktemp("wav2vec2"))


def noise(samples, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, samples).astype(np.float32)


def hidden_states(name, samples):
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    model = transformers.AutoModel.from_pretrained(name)
    inputs = extractor(samples, sampling_rate=extractor.sampling_rate, return_tensors="pt")
    with torch.no_grad():
        return (model.encoder if model.config.is_encoder_decoder else model)(**inputs)[0][0].numpy()


@pytest.mark.parametrize(("model", "rate"), [("wav2vec2", 16000), ("whisper", 16000), ("wav2vec2", 32000)])
def test_embeddings_are_means_of_the_models_own_frames_at_its_own_rate(request, tmp_path, model, rate):
    name = request.getfixturevalue(model) if rate == 16000 else save_wav2vec2(tmp_path, rate=rate)
    clip = glide(2, 22050) + noise(44100)
    (found,) = SpeechEncoder(name)([clip])
    frames, each = hidden_states(name, soxr.resample(clip, 22050, rate)), rate // 1600
    expected = [frames[first : first + each].mean(axis=0) for first in range(0, 10 * each, each)]
    assert (found.shape, found.dtype) == ((10, 8), np.float16)
    np.testing.assert_allclose(found, expected, rtol=2e-3, atol=1e-3)


def test_whispers_padding_is_in_no_frame(whisper):
    clip = noise(3200 + 3 * 320)
    (found,) = SpeechEncoder(whisper)([clip], 16000)
    np.testing.assert_allclose(
        found[1], hidden_states(whisper, clip)[10:13].mean(axis=0), rtol=2e-3, atol=1e-3
    )


@pytest.mark.parametrize("model", ["wav2vec2", "whisper"])
def test_any_length_gives_five_frames_a_second_whatever_shares_its_batch(request, model):
    encoder = SpeechEncoder(request.getfixturevalue(model))
    lengths = [0, 1, 399, 3201, 15000, 15900, 16000, 30 * 16000, 30 * 16000 + 1, 65 * 16000]
    clips = [noise(length, length) for length in lengths]
    together = encoder(clips, 16000)
    assert [len(frames) for frames in together] == [1, 1, 1, 2, 5, 5, 5, 150, 151, 325]
    for clip, frames in zip(clips, together, strict=True):
        np.testing.assert_allclose(frames, encoder([clip], 16000)[0], rtol=2e-3, atol=1e-3, equal_nan=False)


def test_silence_has_no_words_and_a_looping_decoder_is_stopped_by_each_clips_own_length(whisper):
    recognise = Recogniser(whisper)
    clips = [noise(16000), np.zeros(48000), noise(0), noise(48000) / 1000, np.full(9000, 0.1), noise(64000)]
    texts = recognise(clips, 16000)
    assert [len(text) for text in texts] == [18, 0, 0, 0, 0, 48]
    assert texts[0] == recognise(clips[:1], 16000)[0]


def test_text_is_dropped_where_whisper_hears_no_speech_and_doubts_its_words(whisper, monkeypatch):
    recognise = Recogniser(whisper)
    for no_speech, confident, is_kept in [(0, 0, False), (1, 0, True), (0, -99, True)]:
        monkeypatch.setattr(recognition, "_NO_SPEECH", no_speech)
        monkeypatch.setattr(recognition, "_CONFIDENT", confident)
        assert bool(recognise([noise(22050)])[0]) == is_kept


def test_a_long_clip_is_cut_at_its_pauses_and_all_of_it_is_heard(whisper):
    clip = noise(70 * 16000)
    for second in (22, 45):
        clip[second * 16000 : second * 16000 + 3200] = 0
    windows = list(cut_at_pauses(clip, 16000))
    assert [len(window) / 16000 for window in windows] == [22.05, 23.05, 24.9]
    recognise = Recogniser(whisper)
    assert recognise([clip], 16000) == [" ".join(recognise(windows, 16000))]


def test_the_word_error_rate():
    said = ["We’ve cut, uh, taxes (APPLAUSE).", "It is true"]
    assert word_error_rate(said, ["we've cut taxes", "it was true too"]) == 2 / 6
    assert word_error_rate(["20000 nurses"], ["20,000 nurses."]) == 0


def test_a_model_of_the_wrong_kind_is_named(wav2vec2, whisper, tmp_path):
    with pytest.raises(mu.UselecdebError, match="must be a Whisper model"):
        Recogniser(wav2vec2)
    shutil.copytree(whisper, tmp_path / "bare", ignore=shutil.ignore_patterns("tokenizer*"))
    with pytest.raises(mu.UselecdebError, match="tokenizer"):
        Recogniser(str(tmp_path / "bare"))
    transformers.BertConfig().save_pretrained(tmp_path / "text")
    with pytest.raises(mu.UselecdebError, match="Cannot load the speech encoder"):
        SpeechEncoder(str(tmp_path / "text"))
    for name in ("nobody/nothing", str(tmp_path)):
        with pytest.raises(mu.UselecdebError, match="Cannot load"):
            get_maker("speech", name)


@pytest.fixture
def store(spoken_store):
    return spoken_store("tts_male")


@pytest.fixture
def spoken(monkeypatch):
    texts = []
    monkeypatch.setattr(voices, "speak", lambda text, *voice: texts.append(text) or speak(text, *voice))
    return texts


def column(store, maker, rows, name="speech_embeddings"):
    return Sound(get_config("sample"), store.source).column(name, store.sentences["id"].take(rows), maker)


def test_a_voice_speaks_only_what_is_asked_for_and_only_once(store, spoken, wav2vec2, whisper):
    texts = [spoken_text(text) for text in store.sentences["text"].to_pylist()]
    state = torch.get_rng_state()
    first = column(store, wav2vec2, [300, 2])
    assert torch.equal(torch.get_rng_state(), state)
    again = column(store, wav2vec2, [2, 5, 300])
    assert spoken == [texts[2], texts[300], texts[5]]
    assert np.array_equal(again[2], first[0])
    assert not again[0].flags.writeable
    origin = store.parts()["1_2031"].origin
    clips = [speak(texts[row], origin["voice"], origin["speed"]) for row in (2, 5, 300)]
    for found, expected in zip(again, SpeechEncoder(wav2vec2)(clips), strict=True):
        np.testing.assert_allclose(found, expected, rtol=2e-3, atol=1e-3)
    assert column(store, whisper, [2, 5, 300], "recognised_text") == Recogniser(whisper)(clips)


def test_other_weights_a_new_version_or_damage_never_give_stored_values(store, spoken, tmp_path, monkeypatch):
    name = save_wav2vec2(tmp_path / "model")
    (first,) = column(store, name, [0])
    first = first.copy()
    (file,) = store.folder.glob("speech-*/*/*.arrow")
    file.write_bytes(file.read_bytes()[:-20] + bytes(20))
    assert np.array_equal(column(store, name, [0])[0], first)
    assert not np.array_equal(column(store, save_wav2vec2(tmp_path / "model", seed=1), [0])[0], first)
    monkeypatch.setitem(makers.VERSIONS, "speech", 0)
    column(store, name, [0])
    assert len(spoken) == 4
    for record in store.folder.glob("speech-*/maker.json"):
        record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 2}))
    with pytest.raises(mu.UselecdebError, match="has format 2"):
        column(store, name, [0])


def test_a_commit_is_part_of_the_key(tmp_path):
    first, second = (get_maker("speech", f"some/model@{digit * 40}") for digit in "12")
    assert first.key != second.key
    assert get_maker("speech", first.spelling) == first
    with pytest.raises(mu.UselecdebError, match="is a folder"):
        get_maker("speech", f"{tmp_path}@{first.commit}")


def test_another_release_of_the_voice_is_not_mixed_with_its_stored_features(store, wav2vec2, monkeypatch):
    monkeypatch.setattr(voices.metadata, "version", lambda name: "99")
    with pytest.raises(mu.UselecdebError, match=r"another release.* features --audio tts_male"):
        column(store, wav2vec2, [0])


def test_original_audio_is_passed_again_and_a_new_recording_outdates_it(cli, folder, empty_home, wav2vec2):
    store, sound = FeatureStore("sample", get_source("original")), noise(to_samples(420))
    write_sound(folder / "in/1_2031.wav", sound, 22050)
    assert cache_features(store, Originals(folder / "in", check=False), workers=1) == {}
    with pytest.raises(mu.UselecdebError, match="keeps no sound") as refusal:
        column(store, wav2vec2, [3])
    command = str(refusal.value).split("`")[1].replace("PATH", "in --no-check").split()[1:]
    assert f"{len(store.slots['1_2031'].sentences)} of 398 sentences\n" in cli(*command).stdout
    row = store.slots["1_2031"].sentences[3]
    (expected,) = SpeechEncoder(wav2vec2)([sound[to_samples(row["start"]) : to_samples(row["end"])]])
    np.testing.assert_allclose(column(store, wav2vec2, [3])[0], expected, atol=0.02)

    moved = Originals(folder / "in", offsets={"1_2031": 1.0}, check=False)
    cache_features(store, moved, workers=1)
    with pytest.raises(mu.UselecdebError, match="keeps no sound"):
        column(store, wav2vec2, [3])
    cache_features(store, moved, workers=1, makers=[get_maker("speech", wav2vec2)])
    assert not np.allclose(column(store, wav2vec2, [3])[0], expected, atol=0.02)
    assert len(list(store.folder.glob("speech-*/1_2031-*"))) == 1
    with pytest.raises(mu.UselecdebError, match="hold no sound"):
        cache_features(store, Originals(pickle=folder / "x.pkl"), makers=[get_maker("speech", wav2vec2)])


@pytest.mark.parametrize("name", ["speech", "bert-audio"])
def test_the_neural_models_read_a_speech_encoder(store, wav2vec2, encoder_folder, tmp_path, name):
    settings = {"speech_encoder": wav2vec2, "epochs": 3, "learning_rate": 3e-3, "filters": 16}
    if name == "bert-audio":
        settings |= {"encoder": encoder_folder, "fusion": "cross-attention"}
    mu.run(name, config="sample", audio=store.source.name, seeds=1, out=tmp_path, settings=settings)
    (result,) = read_results(tmp_path)
    losses = [epoch["train_loss"] for epoch in result.details["epochs"]]
    assert losses[-1] < losses[0]
    assert list(result.experiment.files)[-1] == "speech_encoder"
