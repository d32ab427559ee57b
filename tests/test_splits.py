from collections import Counter
from itertools import combinations, pairwise

from hypothesis import given
from hypothesis import strategies as st

from multimodal_uselecdeb.corpus.configs import CONFIGS, DEBATE_CONFIGS, SPLITS
from multimodal_uselecdeb.corpus.splits import Splitter
from multimodal_uselecdeb.storage import digest

DEBATES = {split: split for split in SPLITS}
corpora = st.lists(st.tuples(st.sampled_from(SPLITS), st.sampled_from([0, 1, 1, None])), max_size=200).map(
    lambda pairs: [
        {"id": f"s{i}", "debate": debate, "label": label} for i, (debate, label) in enumerate(pairs)
    ]
)
ROWS = [{"id": f"s{i}", "debate": SPLITS[i % 3], "label": int(i % 4 > 0)} for i in range(1000)]


@given(corpora, st.sampled_from(DEBATE_CONFIGS))
def test_splits_are_disjoint_labelled_and_free_of_row_order(rows, config):
    members = Splitter(rows, DEBATES).members(config)
    assert not any(first & second for first, second in combinations(members.values(), 2))
    assert set().union(*members.values()) <= {row["id"] for row in rows if row["label"] is not None}
    assert Splitter(rows[::-1], DEBATES).members(config) == members


@given(corpora, st.sampled_from(["full", "balanced"]))
def test_debate_fractions_nest_and_keep_the_test_split(rows, kind):
    splitter, by_id = Splitter(rows, DEBATES), {row["id"]: row for row in rows}
    fractions = [splitter.members(CONFIGS[kind + suffix]) for suffix in ("", "_50", "_20", "_10")]
    for larger, smaller in pairwise(fractions):
        assert smaller["test"] == larger["test"]
        for split in SPLITS:
            assert smaller[split] <= larger[split]
            assert all(by_id[id_]["debate"] == split for id_ in larger[split])
            labels = Counter(by_id[id_]["label"] for id_ in smaller[split])
            assert kind == "full" or labels[0] == labels[1]


def test_the_paper_protocol_draws_each_replicate_anew():
    splitter = Splitter(ROWS, DEBATES)
    draws = [splitter.members(CONFIGS["paper_balanced_20"].with_replicate(index)) for index in range(5)]
    assert {tuple(map(len, draw.values())) for draw in draws} == {(64, 16, 20)}
    assert len({frozenset().union(*draw.values()) for draw in draws}) == 5


def test_the_draws_are_pinned():
    splitter = Splitter(ROWS, DEBATES)
    configs = [
        config.with_replicate(index) for config in DEBATE_CONFIGS for index in range(config.replicates)
    ]
    assert (
        digest([[sorted(ids) for ids in splitter.members(c).values()] for c in configs])[:16]
        == "78678280120242c3"
    )
