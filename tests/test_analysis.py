"""`analyze`: its models, the inputs that they get, its files and its page."""

import csv
import json
import os
import shlex
import shutil
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from page_picture import chromium, find_chromium
from sounds import write_sound
from tones import perform, save_tone_model, silence
from typer.testing import CliRunner

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.analysis import choosing
from multimodal_uselecdeb.analysis.findings import Analysis
from multimodal_uselecdeb.analysis.labeller import three_classes
from multimodal_uselecdeb.analysis.passage import Passage
from multimodal_uselecdeb.analysis.pipeline import analyze
from multimodal_uselecdeb.audio import extract_features
from multimodal_uselecdeb.audio.alignment.transcript import Sentence
from multimodal_uselecdeb.audio.embeddings import SpeechEncoder
from multimodal_uselecdeb.audio.layout import SAMPLE_RATE, to_samples
from multimodal_uselecdeb.audio.recognition import Recogniser
from multimodal_uselecdeb.audio.transcription.transcriber import Transcriber
from multimodal_uselecdeb.audio.transcription.words import Words
from multimodal_uselecdeb.cli.main import app
from multimodal_uselecdeb.corpus.configs import get_config
from multimodal_uselecdeb.corpus.store import open_corpus
from multimodal_uselecdeb.errors import SourceUnavailableError, UselecdebError
from multimodal_uselecdeb.harness.data import read_splits
from multimodal_uselecdeb.harness.saved import load_model
from multimodal_uselecdeb.harness.tasks import get_task

MARKUP = "=1 </script><img src=x onerror=alert()> {{x}} is café text."
SAID = ["We must cut taxes for working families.", MARKUP, "Thank you, and good evening."]
TRANSCRIPT = f"SMITH: {SAID[0]} Nobody ever said these words.\n\n(APPLAUSE)\n\nJONES: {SAID[1]} {SAID[2]}\n"


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    root = tmp_path_factory.mktemp("saved")
    for name in ("light", "tfidf", "timing"):
        mu.run(
            name, task=["asd", "acc"], config="sample", seeds=1, out=root / "runs", save=root / "all" / name
        )
    shutil.copytree(root / "all/light", root / "all/both")
    shutil.copytree(root / "all/tfidf", root / "all/both", dirs_exist_ok=True)
    return root / "all"


@pytest.fixture(scope="module")
def aligner(tmp_path_factory):
    return save_tone_model(tmp_path_factory.mktemp("tones"))


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    folder, (sound, bounds) = tmp_path_factory.mktemp("my tälk"), perform(SAID)
    (folder / "t.txt").write_text(TRANSCRIPT, "utf-8")
    return write_sound(folder / "débat v1.2.flac", sound, SAMPLE_RATE), folder / "t.txt", bounds


@pytest.fixture(scope="module")
def analysed(talk, saved, aligner, tmp_path_factory):
    out = tmp_path_factory.mktemp("analysed") / "new"
    options = ["--model", saved / "light", "--aligner", aligner, "--out", out]
    return out, command("analyze", talk[0], "--transcript", talk[1], *options)


def test_the_command_writes_the_same_findings_in_every_format(analysed, talk):
    out, output = analysed
    assert "5 sentences in" in output
    assert "Not heard in the recording: 1" in output
    assert "fictional" in output
    files = {path.suffix: path for path in out.glob("débat v1.2_arguments.*")}
    assert set(files) == {".json", ".csv", ".vtt", ".html"}
    analysis = Analysis.model_validate_json(files[".json"].read_bytes())
    assert json.loads(files[".json"].read_bytes())["recording"] == "débat v1.2.flac"
    found = analysis.sentences
    assert [each.status for each in found] == ["ok", "missing", "ignored", "ok", "ok"]
    assert [each.label is not None for each in found] == [True, True, False, True, True]
    np.testing.assert_allclose([each.bounds for each in found if each.bounds], talk[2], atol=0.04)

    rows = list(csv.DictReader(files[".csv"].read_text("utf-8-sig").splitlines()))
    assert rows[3]["text"] == f"'{MARKUP}"
    for row, each in zip(rows, found, strict=True):
        assert (row["id"], row["speaker"], row["label"]) == (each.id, each.speaker, each.label or "")
        if each.label:
            assert float(row[f"p_{each.label}"]) == each.probability == max(each.probabilities.values())
            assert sum(each.probabilities.values()) == pytest.approx(1, abs=2e-4)
    cues = files[".vtt"].read_text("utf-8").split("\n\n")[1:-1]
    assert len(cues) == 3
    assert cues[0].endswith(f"<v SMITH>[{found[0].label} {found[0].probability:.2f}] {SAID[0]}")


def test_the_page_shows_each_label_and_plays_its_sentence(analysed, talk):
    if not find_chromium():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("install Chromium to test the page")
    found = Analysis.model_validate_json(next(analysed[0].glob("*.json")).read_bytes()).sentences
    with chromium() as browser, browser.new_context(offline=True) as context:
        page, faults = context.new_page(), []
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.goto(next(analysed[0].glob("*.html")).as_uri())
        assert "fictional" in page.locator("header").inner_text()
        assert page.locator(".text").all_inner_texts() == [each.text for each in found]
        assert page.locator(".note").first.inner_text() == f"{found[0].label} {found[0].probability:.2f}"
        assert page.locator("#timeline rect").count() == 3
        page.evaluate("() => { self.began = new Promise(done => (audio.onplaying = done)); }")
        page.get_by_text("Thank you").click()
        assert page.evaluate("() => began.then(() => audio.currentTime)") == pytest.approx(
            talk[2][2][0], abs=1
        )
    assert not faults


@given(st.floats(0.001, 0.999), st.floats(0.001, 0.999))
def test_the_likeliest_class_is_what_the_two_tasks_choose(argument, premise):
    (found,) = three_classes(np.array([[1 - argument, argument]]), np.array([[1 - premise, premise]]))
    assert found[0 if argument <= 0.5 else 1 + (premise > 0.5)] == pytest.approx(found.max())
    assert (found.sum(), found[2] / found[1:].sum()) == pytest.approx((1, premise))


def test_labels_are_those_of_the_saved_models_and_several_are_averaged(saved, folder):
    texts = list(mu.load("sample")["test"]["text"])
    (folder / "t.txt").write_text("\n".join(texts), "utf-8")
    folders = [saved / "light", saved / "tfidf"]
    asd, acc = (
        np.mean([load_model(each, task=task).predict_proba(texts) for each in folders], axis=0)
        for task in ("asd", "acc")
    )
    expected = np.where(asd[:, 1] > 0.5, np.where(acc[:, 1] > 0.5, "premise", "claim"), "other")
    found = analyze("t.txt", model=folders, split="lines").sentences
    assert [each.label for each in found] == expected.tolist()
    assert len(set(expected)) == 3


def test_curly_quotes_stay_in_the_text_and_change_no_label(saved, folder):
    found = []
    for text in ('We can\'t say "no" to it.', "We can’t say “no” to it."):
        (folder / "t.txt").write_text(text, "utf-8")
        found += analyze("t.txt", model=[saved / "light", saved / "tfidf"]).sentences
        assert found[-1].text == text
    assert found[0].probabilities == found[1].probabilities


def test_a_passage_gives_the_columns_that_the_harness_does():
    split = read_splits(open_corpus("sample"), get_config("sample"), get_task("asd"))["test"]
    expected = split.inputs(["text", "timing", "context"])
    whole = expected["transcript"][0]
    own = [row for row, each in enumerate(expected["transcript"]) if each is whole]
    passage = Passage(
        list(map(Sentence, whole.text, whole.speaker)), list(zip(whole.start, whole.end, strict=True))
    )
    found = passage.inputs(["text", "timing", "context"], expected["position"][own].tolist())
    for name in set(expected.columns) - {"transcript"}:
        assert type(found[name]) is type(expected[name])
        np.testing.assert_array_equal(found[name], np.array(expected[name])[own])
    turns = found["transcript"][0].turn
    assert [a != b for a, b in pairwise(turns)] == [a != b for a, b in pairwise(whole.turn)]


def test_a_model_that_listens_gets_each_sentences_own_clip(whisper, tmp_path):
    sound, bounds = perform(SAID)
    recording = write_sound(tmp_path / "a.wav", sound, SAMPLE_RATE)
    sound = np.round(sound * 32768) / 32768
    clips = [sound[to_samples(start) : to_samples(end)] for start, end in bounds]
    passage = Passage(list(map(Sentence, ["Unheard.", *SAID])), [None, *bounds], recording, "cpu")
    modalities = ["audio", f"speech:{whisper}", f"recognised:{whisper}"]
    assert (passage.rows_for(["text"]), passage.rows_for(modalities)) == ([0, 1, 2, 3], [1, 2, 3])
    found = passage.inputs(modalities, [1, 2, 3])
    for name, made in (("audio_features", extract_features), ("speech_embeddings", SpeechEncoder(whisper))):
        np.testing.assert_allclose(np.concatenate(found[name]), np.concatenate(made(clips)), atol=0.01)
    assert (found["mfcc_statistics"].shape, found["audio_status"]) == ((3, 64), ["ok"] * 3)
    assert found["recognised_text"] == Recogniser(whisper)(clips)


def test_a_model_of_times_leaves_an_unheard_sentence_unlabelled(talk, saved, aligner):
    found = analyze(*talk[:2], model=saved / "timing", aligner=aligner).sentences
    assert [each.label is not None for each in found] == [True, False, False, True, True]


def test_recognised_sentences_are_labelled(talk, saved, whisper, monkeypatch):
    monkeypatch.setattr(Transcriber, "__call__", lambda self, blocks: [Words(SAID[0], 0.5, 2.25)])
    analysis = analyze(talk[0], model=saved / "tfidf", recogniser=whisper)
    (found,) = analysis.sentences
    assert (found.text, found.bounds, analysis.recogniser) == (SAID[0], (0.5, 2.25), whisper)
    assert found.probabilities == analyze(talk[1], model=saved / "tfidf").sentences[0].probabilities


@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (96000, 2)])
def test_silence_gives_no_sentences(saved, whisper, folder, rate, channels):
    write_sound(folder / "a.wav", np.zeros((3 * rate, channels), np.float32), rate)
    output = command("analyze", "a.wav", "--model", saved / "light", "--recogniser", whisper)
    assert "No speech is heard in 3.0 s." in output
    assert json.loads((folder / "a_arguments.json").read_bytes())["sentences"] == []
    assert "No speech was heard." in (folder / "a_arguments.html").read_text("utf-8")


def test_the_default_is_trained_once_and_again_only_if_damaged(talk, empty_home, monkeypatch):
    monkeypatch.setattr(choosing, "DEFAULT_CONFIG", "sample")
    first = analyze(talk[1])
    assert {(each.model, each.task) for each in first.models} == {
        (name, task) for name in ("light", "tfidf") for task in ("asd", "acc")
    }
    for weights in empty_home.glob("analysis/tfidf-*/**/*.safetensors"):
        weights.write_bytes(b"damaged")
    assert weights.exists()
    assert analyze(talk[1]) == first
    shutil.rmtree(empty_home / "corpus")
    monkeypatch.setattr(choosing, "run_cells", pytest.fail)
    assert analyze(talk[1]) == first
    assert not (empty_home / "corpus").exists()


def test_without_the_corpus_nothing_stands_in_for_it(talk, empty_home):
    with pytest.raises(SourceUnavailableError, match="Training 'light' needs the corpus"):
        analyze(talk[1])


def test_a_folder_that_lacks_a_task_names_the_command_that_adds_it(talk, folder):
    mu.run("light", config="sample", seeds=1, settings={"ridge": 2}, save="my models")
    with pytest.raises(UselecdebError, match="no model of the task 'acc'") as error:
        analyze(talk[1], model="my models")
    command(*shlex.split(str(error.value).split("`")[1])[1:])
    assert {each.model for each in analyze(talk[1], model="my models").models} == {"light[ridge=2.0]"}


def test_a_transcript_needs_no_extra_and_a_recording_names_it(talk, saved, python, folder):
    extras = ["av", "num2words", "onnxruntime", "silero_vad", "soundfile", "soxr", "torch", "transformers"]
    code = f"""
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in {extras}:
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent())
from multimodal_uselecdeb.cli.main import app, main
app(["analyze", {str(talk[1])!r}, "--model", {str(saved / "light")!r}], standalone_mode=False)
sys.argv = ["", "analyze", {str(talk[0])!r}]
main()
"""
    assert "[audio]" in python("-c", code, fails=True).stderr
    assert {path.name for path in folder.iterdir()} == {
        f"t_arguments.{end}" for end in ("json", "csv", "html")
    }


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "Give a recording"),
        ("absent.wav", "There is no file"),
        ("--transcript t.csv --out t.csv", "is an input"),
        ("a.wav --transcript a_arguments.csv --out .", "is an input"),
        ("a.wav", "is there already"),
        ("t.txt --out mine.html", "another page"),
        ("t.txt --out t.vtt", "needs times"),
        ("t.txt --out t.xlsx", "must be a folder, or end in"),
        ("t.txt --model lihgt", "Did you mean 'light'"),
        ("t.txt --model .", "holds no saved model"),
        ("t.txt --model SAVED/both", "holds several models"),
        ("t.txt --model SAVED/timing", "Give the recording too"),
        ("t.txt --model timing", "Give the recording too"),
        ("t.txt --model svm-audio", "--audio SOURCE --save DIR"),
        ("t.txt --recogniser a/b", "is not used"),
        ("t.txt --aligner a/b", "only with both"),
        ("t.csv", "not a recording"),
        ("empty.wav", "empty|not a recording"),
        ("blip.wav", "no sound to analyse"),
        ("--transcript quiet.wav", "not plain text"),
        ("quiet.wav --transcript t.txt --model SAVED/tfidf --aligner TONES", "Do they belong together"),
    ],
)
def test_refusals_leave_every_file_as_it_was(saved, aligner, folder, arguments, cause):
    for name, seconds in {"a": 1, "quiet": 1, "blip": 0.01}.items():
        write_sound(folder / f"{name}.wav", silence(seconds), SAMPLE_RATE)
    for name in ("t.txt", "t.csv", "a_arguments.csv", "mine.html"):
        (folder / name).write_text("Good evening to you.")
    (folder / "empty.wav").touch()
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(UselecdebError, match=cause):
        command(
            "analyze", *(a.replace("SAVED", str(saved)).replace("TONES", aligner) for a in arguments.split())
        )
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_python_cannot_write_over_an_input_either(saved, folder):
    (folder / "t.csv").write_text("We must act. We will.\nThank you.\nGood night.")
    analysis = analyze(transcript="t.csv", model=saved / "tfidf")
    assert len(analysis.sentences) == 4
    with pytest.raises(UselecdebError, match="is an input"):
        analysis.write("t.csv")
