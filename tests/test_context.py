import dataclasses

import numpy as np
import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tiny_models import WORDS

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.corpus import assemble
from multimodal_uselecdeb.harness.protocol import Examples, Inputs, Transcript
from multimodal_uselecdeb.harness.results import read_results
from multimodal_uselecdeb.models.batches import NO_TARGET
from multimodal_uselecdeb.models.context import Context
from multimodal_uselecdeb.models.context_networks import guessing_lesson
from multimodal_uselecdeb.models.light import Light
from multimodal_uselecdeb.models.windows import Annotation, Debate, lay_out

QUICK = {"max_length": 32, "epochs": 1, "device": "cpu", "precision": "fp32"}


@pytest.fixture(scope="module")
def tokenizer(encoder_folder):
    return transformers.AutoTokenizer.from_pretrained(encoder_folder)


def transcript(texts, turns=None):
    size, times = len(texts), tuple(map(float, range(len(texts))))
    return Transcript(
        tuple(texts), ("Ann Lee",) * size, ("candidate",) * size, tuple(turns or [0] * size), times, times
    )


def cued_by_neighbours(size, seed):
    """Runs of 40 sentences share a label, which the words of only every second one give away."""
    labels = np.random.default_rng(seed).permutation(np.arange(size // 40 + 1) % 2).repeat(40)[:size]
    whole = transcript([f"{'b' if row % 2 else WORDS[4 - label]} a" for row, label in enumerate(labels)])
    columns = {"transcript": [whole] * size, "position": np.arange(size), "spans": [[]] * size}
    columns["component"] = [
        ("other", ("claim", "premise")[row % 2])[label] for row, label in enumerate(labels)
    ]
    return Examples(columns, size, labels, ("other", "argument"))


@given(
    st.lists(st.tuples(st.integers(0, 50), st.booleans()), min_size=1, max_size=40),
    st.floats(0, 1),
    st.sampled_from([32, 64]),
)
def test_windows_hold_each_sentence_once_and_whole(tokenizer, sentences, shift, width):
    texts = [" ".join([WORDS[5 + index % 8]] * length) for index, (length, _) in enumerate(sentences)]
    debate = Debate(
        transcript(texts, np.cumsum([new for _, new in sentences]).tolist()), tokenizer, width, {}
    )
    (cells, owners), positions, _ = lay_out(list(debate.windows(shift)), 0)
    assert positions[positions >= 0].tolist() == list(range(len(texts)))
    for row, slot in np.argwhere(positions >= 0):
        words = tokenizer.convert_ids_to_tokens(cells[0, row, owners[row] == slot].tolist())
        assert words == (texts[positions[row, slot]].split()[: width - 9] or ["[SEP]"])
    assert ((cells[0] == 0) == (cells[2] < 0)).all()


def test_spans_become_targets_of_their_own_tokens_only(tokenizer):
    spans = [{"start": 2, "end": 6, "component": "claim"}, {"start": 9, "end": 10, "component": "premise"}]
    debate = Debate(transcript(["a b", "a must b c", "d"]), tokenizer, 32, {1: Annotation("claim", spans)})
    (_, owners), positions, targets = lay_out(list(debate.windows(1)), 0)
    assert targets[owners == 1].tolist() == [0, 1, 0, 2]
    assert (targets[owners != 1] == NO_TARGET).all()
    assert debate.targets(positions[0])[:4].tolist() == [NO_TARGET, 1, NO_TARGET, NO_TARGET]


def test_pretraining_hides_its_share_of_the_words(tokenizer):
    windows = list(Debate(transcript(["a b c d e"] * 2000), tokenizer, 64, {}).windows(1))
    (cells, owners), targets = guessing_lesson(0, tokenizer.mask_token_id, windows, seed=0)
    original, asked = lay_out(windows, 0).inputs.cells[0], targets != NO_TARGET
    assert asked[owners >= 0].mean() == pytest.approx(0.15, abs=0.015)
    assert (cells[0][asked] == tokenizer.mask_token_id).mean() == pytest.approx(0.8, abs=0.04)
    assert (targets[asked] == original[asked]).all() and (cells[0][~asked] == original[~asked]).all()
    assert not asked[owners < 0].any()


@pytest.mark.parametrize("name", ["context", "light"])
def test_it_reads_the_neighbours(encoder_folder, name):
    settings = QUICK | {"encoder": encoder_folder, "epochs": 6, "learning_rate": 5e-3}
    model = Context(**settings) if name == "context" else Light()
    model.fit(cued_by_neighbours(1000, 0), cued_by_neighbours(200, 1))
    test = cued_by_neighbours(200, 2)
    together = model.predict_proba(test)
    assert (together.argmax(axis=1) == test.labels).mean() > 0.85
    one = Inputs({"transcript": [dataclasses.replace(test["transcript"][0])], "position": np.array([7])}, 1)
    np.testing.assert_allclose(model.predict_proba(one), together[7:8], rtol=1e-12)


def test_an_ensemble_averages_members_that_differ(encoder_folder):
    model = Context(encoder=encoder_folder, members=2, pretraining_epochs=1, **QUICK)
    examples = cued_by_neighbours(50, 0)
    model.fit(examples, examples)
    first, second = (member.read(examples["transcript"][0]) for member in model._members)
    assert not np.allclose(first, second)
    np.testing.assert_allclose(model.log_odds(examples), (first + second) / 2)


@pytest.mark.parametrize("name", ["context", "light"])
def test_no_label_of_a_neighbour_in_validation_or_test_is_read(encoder_folder, tmp_path, monkeypatch, name):
    """The sentences of every debate are dealt out to all three splits, as under the paper's protocol."""
    built, dealt = assemble.assemble("sample"), {}
    labelled = [row for row in built.rows if "label" in row]
    for by_split in built.members.values():
        for index, split in enumerate(("train", "validation", "test")):
            by_split[split] = dealt[split] = {row["id"] for row in labelled[index::3]}
    monkeypatch.setattr(assemble, "assemble", lambda name: built)
    settings = QUICK | {"encoder": encoder_folder} if name == "context" else {}
    scores = []
    model_class = Context if name == "context" else Light
    original = model_class.log_odds
    monkeypatch.setattr(model_class, "log_odds", lambda *given: scores.append(original(*given)) or scores[-1])

    def run_after_flipping(split):
        for row in labelled:
            if row["id"] in dealt.get(split, ()):
                row.update(label=1 - row["label"], component=1 - row["label"], spans=[])
        monkeypatch.setenv("USELECDEB_HOME", str(tmp_path / split))
        mu.run(name, config="sample", seeds=1, out=tmp_path / split, settings=settings)
        return read_results(tmp_path / split)[0].predictions_sha256, scores[-1]

    true, test, validation, train = map(run_after_flipping, ("none", "test", "validation", "train"))
    assert true[0] == test[0]
    # Validation labels place the threshold, and do nothing else.
    np.testing.assert_array_equal(true[1], validation[1])
    assert not np.allclose(true[1], train[1])
