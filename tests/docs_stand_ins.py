"""Small stand-ins for what the manual's examples take for granted: corpora, models and the reader's files."""

import gzip
import io
import json
import shutil
import string
import subprocess
import tarfile
import zipfile

import numpy as np
import pytest
import transformers
from manual import ROOT
from sounds import glide, write_sound
from tiny_models import save_encoder, tiny
from tiny_whisper import save_whisper
from tones import nonsense, perform, save_tone_model, say, silence

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.audio.alignment.spelling import spoken_words
from multimodal_uselecdeb.audio.layout import SAMPLE_RATE, to_samples
from multimodal_uselecdeb.corpus import assemble
from multimodal_uselecdeb.corpus.configs import SPLITS, UK_SPEAKERS
from multimodal_uselecdeb.corpus.schema import COMPONENTS
from multimodal_uselecdeb.corpus.store import open_corpus

UK_SENTENCES = 20  # of each speaker: one of each class in each of ten folds
RECORDED = {"debates": "1_2031", "online": "2_2031"}  # by folder
COMMIT = "0" * 40

MY_MODEL = """
import numpy as np


class Model:
    modalities = ("text",)

    def fit(self, train, validation):
        self.shares = np.bincount(train.labels) / len(train.labels)

    def predict_proba(self, inputs):
        return np.tile(self.shares, (len(inputs), 1))


class MyAudioModel(Model):
    modalities = ("audio",)
"""


def build_corpora(folder):
    """The sample under the US corpus's configs, and a made-up UK corpus. They are then found in the cache."""
    renamed = ("6_2039", "42_2016")  # the card describes that debate
    files = {path.name.replace(*renamed): path.read_bytes() for path in assemble.SAMPLE_FOLDER.iterdir()}
    (folder / "debates.toml").write_text(files["debates.toml"].decode().replace(*renamed), "utf-8")

    def brief_rows(*arguments, debate_rows=assemble.debate_rows):
        """Speaking and hearing take most of the time."""
        return [row | {"text": " ".join(row["text"].split()[:2])} for row in debate_rows(*arguments)]

    for surname in UK_SPEAKERS:
        lines = [f"{n} {('Thank you.', 'We must act.')[n % 2]}" for n in range(1, UK_SENTENCES + 1)]
        files[f"{surname}.txt"] = "\n".join(lines).encode()
        files[f"{surname}Labels.txt"] = b"C N " * (UK_SENTENCES // 2)
    rows = range(UK_SENTENCES * len(UK_SPEAKERS))
    folds = {
        fold: {
            split: [row for row in rows if (row + fold) % 5 in shares]
            for split, shares in zip(SPLITS, ((0, 1, 2), (3,), (4,)), strict=True)
        }
        for fold in range(5)
    }
    files["aaai2016_all_folds.json"] = json.dumps(folds).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(assemble, "US_ROSTER", folder / "debates.toml")
        patch.setattr(assemble, "debate_rows", brief_rows)
        patch.setattr(assemble, "_upstream_files", lambda *owners: files)
        open_corpus("us"), open_corpus("uk")


def fill_hub_cache(cache):
    """Tiny models under the real ones' names, where the offline libraries look for them."""

    def snapshot(name):
        repository = cache / f"models--{name.replace('/', '--')}"
        (repository / "refs").mkdir(parents=True)
        (repository / "refs/main").write_text(COMMIT)
        (repository / "snapshots" / COMMIT).mkdir(parents=True)
        return repository / "snapshots" / COMMIT

    save_encoder(snapshot("google-bert/bert-base-uncased"))
    roberta = tiny("roberta", transformers.AutoModelForMaskedLM, max_position_embeddings=514)
    save_encoder(snapshot("FacebookAI/roberta-base"), model=roberta)
    save_tone_model(snapshot("facebook/wav2vec2-base-960h"))
    for size in ("tiny", "base"):
        save_whisper(snapshot(f"openai/whisper-{size}"))
    with zipfile.ZipFile(snapshot("stanfordnlp/glove") / "glove.6B.zip", "w") as archive:
        vectors = np.random.default_rng(0).normal(size=(26, 200)).round(2)
        lines = (
            " ".join(map(str, [word, *row]))
            for word, row in zip(string.ascii_lowercase, vectors, strict=True)
        )
        archive.writestr("glove.6B.200d.txt", "\n".join(lines))


def write_readers_files(folder):
    """A clone with a small leaderboard, in which the reader has a model, predictions and recordings."""
    mu.run("tfidf", seeds=1, out=folder / "benchmark", progress=False)
    mu.run(["bert", "tfidf"], config="paper_full_10", seeds=1, out=folder / "benchmark", progress=False)
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / ".gitignore").write_text(".locks/\n")
    for arguments in (
        ["init"],
        ["config", "user.name", "A reader"],
        ["config", "user.email", "reader@example.org"],
        ["add", "."],
        ["commit", "--message", "Start"],
        ["update-ref", "refs/remotes/origin/main", "HEAD"],
    ):
        subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)

    (folder / "my_model.py").write_text(MY_MODEL)
    test = mu.load(split="test").to_pandas()
    for seed in range(5):
        test.assign(label=test["label"] ^ (test.index % 7 == seed))[["id", "label"]].to_csv(
            folder / f"seed-{seed}.csv"
        )

    lines = nonsense(6, seed=0)
    (folder / "debate.txt").write_text("\n".join(lines))
    write_sound(folder / "debate.mp4", perform([silence(7), *lines, silence(55)])[0], SAMPLE_RATE, video=True)

    for place, debate in RECORDED.items():
        rows = [row for row in mu.load("transcripts", split="train").to_list() if row["debate"] == debate]
        spoken = silence(rows[-1]["end"] + 5)
        for row in rows:
            if spoken_words(row["text"]):
                said = say(row["text"])
                spoken[to_samples(row["start"]) :][: len(said)] = said
        write_sound(folder / place / f"{debate}.wav", spoken, SAMPLE_RATE)
    table = mu.load("transcripts", split="train").to_pandas().dropna(subset="label")
    table = table[table["debate"] == RECORDED["debates"]].assign(
        recording=f"debates/{RECORDED['debates']}.wav"
    )
    table["label"] = np.array(COMPONENTS)[table["component"].astype(int)]
    table[["text", "label", "recording", "start", "end"]].to_csv(folder / "mine.csv", index=False)

    clip = write_sound(folder / "clip.wav", glide(0.3, 16000), 16000).read_bytes()
    with tarfile.open(folder / "dataset_aaai2016.tgz", "w:gz") as archive:
        for surname in UK_SPEAKERS:
            for number in range(1, UK_SENTENCES + 1):
                member = tarfile.TarInfo(f"dataset/audio/{surname}/{number}.wav")
                member.size = len(clip)
                archive.addfile(member, io.BytesIO(clip))

    (folder / "Original").mkdir()
    pickled = ROOT / "tests/data/features-pandas-1.5.3.pkl.gz"
    (folder / "Original/df_audio_features.pkl").write_bytes(gzip.decompress(pickled.read_bytes()))
