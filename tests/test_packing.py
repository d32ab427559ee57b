import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from multimodal_uselecdeb.models.batches import NO_TARGET, Sentences, even_batches
from multimodal_uselecdeb.models.packing import NO_SENTENCE, PackedText
from multimodal_uselecdeb.models.recipe import Budget, Recipe

sentence_lists = st.lists(st.lists(st.integers(1, 99), min_size=1, max_size=40), min_size=1, max_size=30)


@given(sentence_lists, st.sampled_from(["tight", "steady", "padded"]))
def test_every_sentence_lies_whole_in_one_row(sentences, style):
    examples = np.arange(len(sentences))[::-1]
    (tokens, positions, slots), starts, lengths = PackedText(sentences, 0, style).layout(examples)
    for slot, example in enumerate(examples):
        rows, columns = np.nonzero(slots == slot)
        assert len(set(rows)) == 1
        assert tokens.ravel()[starts[slot] :][: lengths[slot]].tolist() == sentences[example]
        assert tokens[rows, columns].tolist() == sentences[example]
        assert positions[rows, columns].tolist() == (columns - columns[0]).tolist() == list(range(len(rows)))
    assert not tokens[slots == NO_SENTENCE].any()


@given(st.lists(st.integers(1, 128), min_size=1, max_size=200), st.integers(1, 40))
def test_an_epoch_has_every_example_once(lengths, batch_size):
    batches = even_batches(np.array(lengths), batch_size, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    assert len(batches) == -(-len(lengths) // batch_size)
    sizes = [len(batch) for batch in batches]
    assert max(sizes) <= min(batch_size, min(sizes) + 1)


def test_batches_waste_little_and_need_few_graphs():
    generator = np.random.default_rng(0)
    lengths = generator.lognormal(2.95, 0.6, 4000).clip(3, 128).astype(int)
    sentences = [[1] * length for length in lengths]
    batches = even_batches(lengths, 32, generator)
    tight, steady = (
        [packed.cells for packed in map(PackedText(sentences, 0, style).layout, batches)]
        for style in ("tight", "steady")
    )
    assert lengths.sum() / sum(layout[0].size for layout in tight) > 0.95
    assert len({layout.shape for layout in steady}) <= 2
    questions = Sentences([PackedText(sentences, 0, "tight")]).questions(64)
    assert lengths.sum() / sum(make().inputs[0].cells[0].size for make in questions) > 0.95
    assert set(batches[0]) not in map(set, even_batches(lengths, 32, generator))


def test_the_learning_rate_rises_then_falls_and_wastes_no_step():
    rates = [9 * Recipe(1, 32, 9.0, warmup_share=0.2).rate_share(step, 10) for step in range(10)]
    np.testing.assert_allclose(rates, [3, 6, 9, *(9 * np.arange(7, 0, -1) / 8)])
    assert Recipe(1, 32, 9.0).rate_share(0, 1) > 0


@given(st.integers(2, 100), st.integers(2, 40), st.booleans())
def test_a_course_teaches_each_sentence_its_own_label_once(size, batch_size, even):
    sentences = Sentences([PackedText([[index] * (1 + index % 7) for index in range(size)], 0, "tight")])
    course = (sentences.even_course if even else sentences.shuffled_course)(np.arange(size))
    lessons = [make() for make in course(batch_size, np.random.default_rng(0))]
    taught = [
        (packed.cells[0].ravel()[start], target)
        for (packed,), targets in lessons
        for start, target in zip(packed.starts, targets, strict=True)
        if target != NO_TARGET
    ]
    assert sorted(taught) == [(index, index) for index in range(size)]
    sizes = {len(lesson.targets) for lesson in lessons}
    assert len(sizes) == 1 if even else min(sizes) > 1


def test_a_budget_follows_the_size_of_the_training_set():
    budget = Budget(batch_sizes=(32, 256), epochs=(2, 4), steps=80)
    assert [budget.batch_size_for(size) for size in (1, 900, 4000, 9000, 19000, 10**6)] == [
        32,
        32,
        64,
        128,
        256,
        256,
    ]
    assert [budget.epochs_for(size, 32) for size in (100, 900, 1900)] == [4, 3, 2]
