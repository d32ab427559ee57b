"""Reading and splitting a user's table."""

import math
import random
import unicodedata
from collections import Counter, defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from own_tables import EXAMPLE, example_rows, write

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.corpus.configs import SPLITS, get_config
from multimodal_uselecdeb.corpus.own import reading
from multimodal_uselecdeb.corpus.own.documents import documents_of
from multimodal_uselecdeb.corpus.own.reading import Sentence, read_table
from multimodal_uselecdeb.corpus.own.splitting import split_sentences
from multimodal_uselecdeb.corpus.own.store import describe
from multimodal_uselecdeb.corpus.own.times import decimal_mark, seconds_of
from multimodal_uselecdeb.corpus.own.writing import write_table
from multimodal_uselecdeb.corpus.schema import COMPONENTS

SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet")


def read(folder, text, name="t.csv"):
    (folder / name).write_text(text, encoding="utf-8")
    return read_table(folder / name).sentences


def test_every_format_gives_the_same_corpus(folder):
    names = {get_config(write(f"dé jà-vu/my-table{suffix}", example_rows())).name for suffix in SUFFIXES}
    assert len(names) == 1
    assert names.pop().startswith("own_my_table_")


def test_it_loads_as_the_benchmark_does_and_says_how_it_was_split(caplog):
    dataset = mu.load(EXAMPLE)
    assert dataset["train"].features == mu.load("sample", split="train").features
    assert {name: len(set(rows["debate"])) for name, rows in dataset.items()} == {
        "train": 4,
        "validation": 1,
        "test": 1,
    }
    assert "48 labelled and 12 unlabelled sentences in 6 documents, split by document" in caplog.text
    (row,) = mu.load(EXAMPLE, split="all").filter(lambda row: row["id"] == "s8")
    assert (row["text"], row["speaker"], row["position"], row["turn"], row["label"], row["component"]) == (
        ("I think Sunday opening is a waste of money.", "Lindqvist", 7, 3, 1, 1)
    )


@pytest.mark.parametrize(
    ("labels", "tasks", "names", "components"),
    [
        ({}, ("asd", "acc", "claim"), ["other", "argument"], {0, 1, 2}),
        ({"other": ""}, ("acc",), ["other", "argument"], {1, 2}),
        (
            {"claim": "Argument", "premise": "argument", "other": "O"},
            ("asd",),
            ["other", "argument"],
            {0, None},
        ),
        ({"premise": "Not claim", "other": "non-claim"}, ("claim",), ["not_claim", "claim"], {1, None}),
        ({"premise": "other"}, ("claim",), ["not_claim", "claim"], {1, None}),
    ],
)
def test_the_labels_decide_the_tasks_and_no_component_is_made_up(folder, labels, tasks, names, components):
    table = write("t.csv", example_rows(**labels))
    rows = mu.load(table, split="all")
    assert (get_config(table).tasks, rows.features["label"].names) == (tasks, names)
    assert set(rows["component"]) == components
    assert set(rows["spans"]) == {None}


def test_names_labels_and_times_as_they_are_typed(folder):
    rows = "Bridge.;ANN;a;Claim.;\uff11\uff0c5;2\nbridge;Ann;b;other;0:02;3\nbridge;Ann;c;;;\n"
    sentences = read(folder, f"Doc ID;Speaker;Sentence;Label;Start (s);End (s)\n{rows}")
    assert [(each.document, each.speaker, each.label, each.start) for each in sentences] == [
        ("bridge", "Ann", "claim", 1.5),
        ("bridge", "Ann", "other", 2),
        ("bridge", "Ann", None, None),
    ]


def test_flags_and_the_packages_own_columns(folder):
    assert [each.label for each in read(folder, "text,is_claim\na,TRUE\nb,0\nc,NA\n")] == [
        "claim",
        "not_claim",
        None,
    ]
    train = mu.load("sample", split="train")
    train.to_parquet("t.parquet")
    sentences = read_table(folder / "t.parquet").sentences
    assert [each.label for each in sentences] == [COMPONENTS[index] for index in train["component"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("words,label\na,claim\n", "needs columns named `text` and `label`"),
        ("text,label\na,claim\nb,clam\n", "row 3: unknown label 'clam'"),
        ("text,label\na,1\nb,0\n", "Name the column `is_argument` or `is_claim`"),
        ("text,label\na,claim\nb,argument\nc,other\n", "argument, claim, other, which set no task"),
        ("text,label\na,claim\nb,claim\n", "set no task"),
        ("text,label\na,\n", "no row has a label"),
        ("text,label\n,claim\n", "row 2: it has a label but no text"),
        ("text,label,label\na,claim,other\n", "mean the same"),
        ("text,label,component\na,0,1\n", "disagree"),
        ('text,label\n"a,claim\nb",other\nc,claim\n', "row 2: .* quote left open"),
        ('label,text\nclaim,"a\nother,b"\nother,c\n', "row 2: .* quote left open"),
        ('text,label\na,claim\nb,other\n"c,claim\n', "row 4: .* quote left open"),
        ("text,label\nwell, yes,claim\n", "3 values under 2 column names"),
        ("text,label\na\0,claim\n", "not a character"),
        (f"text,label\n{'a' * 10_001},claim\n", "may have 10,000"),
        ("id,text,label\n7,a,claim\n7,b,other\n", "row 3: the id '7' is repeated from row 2"),
        ("doc,text,label\nx,a,claim\n,b,other\n", "row 3: it has no document"),
        ("split,text,label\ntest,a,claim\n,b,other\n", "row 3: it has no split"),
        ("split,text,label\ntset,a,claim\n", "unknown split 'tset'"),
        ("split,text,label\ntrain,a,claim\ntrain,b,other\n", "no labelled row has the split 'test'"),
        ("text,label,start,end\na,claim,2,1\nb,other,,\n", "row 2: it ends at 1, before it starts at 2"),
        ("text,label,start,end\na,claim,2,\nb,other,,\n", "both `start` and `end`"),
        ("text,label,start,end\na,claim,-2,1\nb,other,,\n", "'-2' is not a time"),
        ("text,label,start,end\na,claim,1,inf\nb,other,,\n", "'inf' is not a time"),
        ("text;label;start;end\na;claim;950;1,250\nb;other;;\n", "decimals or thousands"),
        ("text,label\na,claim\nb,other\n", "too few different labelled sentences"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_table_is_refused_with_its_cause(folder, text, message):
    (folder / "t.csv").write_text(text)
    with pytest.raises(mu.UselecdebError, match=message):
        get_config("t.csv")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_limits(folder, monkeypatch, suffix):
    table = write(f"t{suffix}", example_rows())
    monkeypatch.setattr(reading, "LIMITS", reading.LIMITS._replace(rows=60))
    assert len(read_table(table).sentences) == 60
    for limit, message in (({"rows": 59}, "over 59 rows"), ({"bytes": 100}, "is over")):
        monkeypatch.setattr(reading, "LIMITS", reading.LIMITS._replace(**limit))
        with pytest.raises(mu.UselecdebError, match=message):
            read_table(table)


def test_quotation_marks_between_tabs_are_the_sentences_own(folder):
    texts = ['"We will win.', 'We must."', '"No," he said.']
    rows = "".join(f"{text}\t{label}\n" for text, label in zip(texts, COMPONENTS, strict=True))
    assert [each.text for each in read(folder, f"text\tlabel\n{rows}", "t.tsv")] == texts


@given(
    st.lists(
        st.text(st.sampled_from("ab é½…\"',;\t|\n\\=́"), max_size=12).filter(str.strip), min_size=3, max_size=6
    ),
    st.sampled_from(SUFFIXES),
)
def test_any_text_comes_back(tmp_path_factory, texts, suffix):
    rows = [{"text": text, "label": COMPONENTS[at % 3]} for at, text in enumerate(texts)]
    sentences = read_table(write(tmp_path_factory.getbasetemp() / f"any{suffix}", rows)).sentences
    assert [(each.text, each.label) for each in sentences] == [
        (unicodedata.normalize("NFC", " ".join(row["text"].split())), row["label"]) for row in rows
    ]


@given(st.integers(0, 36_000_000))
def test_every_way_to_write_a_time_gives_its_seconds(milliseconds):
    seconds = milliseconds / 1000
    minutes, rest = divmod(milliseconds, 60_000)
    clock = f"{minutes // 60:02}:{minutes % 60:02}:{rest / 1000:06.3f}"
    points = [f"{seconds}", f"{seconds:,.3f}", f"{seconds} s", clock, f"{minutes}:{rest / 1000:06.3f}"]
    for swap in ({}, str.maketrans(".,", ",.")):
        cells = [cell.translate(swap) for cell in ("0.5", *points)]
        assert [seconds_of(cell, decimal_mark(cells)) for cell in cells[1:]] == [seconds] * len(points)


def invented(seed, size, documents, distinct):
    draw = random.Random(seed)
    names = sorted(f"d{draw.randrange(documents)}" if documents else "" for _ in range(size))
    return [
        Sentence(
            at,
            f"s{at}",
            draw.choice(["Say {}.", "say {}!"]).format(draw.randrange(distinct)),
            label,
            document=name,
        )
        for at, name in enumerate(names)
        for label in draw.choices([*COMPONENTS, None], [2, 4, 3, 1])
    ]


@settings(max_examples=40)
@given(
    st.integers(0, 999),
    st.integers(100, 500),
    st.sampled_from([0, 1, 3, 6, 40]),
    st.sampled_from([200, 10**6]),
)
def test_drawn_splits_share_no_unit_or_wording_and_keep_every_label(seed, size, documents, distinct):
    sentences = invented(seed, size, documents, distinct)
    splits = split_sentences(documents_of(sentences))
    assert splits == split_sentences(documents_of(invented(seed, size, documents, distinct)))
    places, counts = defaultdict(set), Counter()
    for each in sentences:
        if split := splits.of_sentence.get(each.id):
            places[each.text.lower()[:-1]].add(split)
            places[each.document if splits.unit == "document" else splits.unit_of.get(each.id, each.id)].add(
                split
            )
            counts[split, each.label] += 1
    assert all(len(found) == 1 for found in places.values())
    assert set(counts) == {(split, label) for split in SPLITS for label in COMPONENTS}
    if distinct > size**2:
        assert splits.unit == "document" if documents == 40 else documents > 3 or splits.unit != "document"


def test_sentences_are_stratified_and_more_rows_move_few_of_them():
    sentences = invented(0, 1100, 0, 10**9)
    before, after = (
        split_sentences(documents_of(rows)).of_sentence for rows in (sentences[:1000], sentences)
    )
    for label in COMPONENTS:
        found = Counter(after[each.id] for each in sentences if each.label == label)
        assert math.isclose(found["test"], 0.2 * found.total(), abs_tol=1)
        assert math.isclose(found["validation"], 0.16 * found.total(), abs_tol=1)
    assert sum(after[id_] != split for id_, split in before.items()) < 30


def test_a_few_long_documents_are_split_by_passage():
    splits = split_sentences(documents_of(invented(0, 900, 2, 10**9)))
    order = list(splits.of_sentence.values())
    assert splits.method == "split by passage"
    assert sum(map(str.__ne__, order, order[1:])) < 40


def test_given_splits_stand_and_their_overlap_is_stated(folder):
    rows = [row | {"split": "Test" if row["document"] == "bridge" else "train"} for row in example_rows()]
    rows[2]["text"] = rows[12]["text"]
    dataset = mu.load(write("t.csv", rows))
    assert [set(dataset[split]["debate"]) == {"bridge"} for split in SPLITS] == [False, False, True]
    assert list(map(len, dataset.values())) == [32, 8, 8]
    assert "also in train or validation: 1." in describe(get_config("t.csv"))


def test_the_written_table_fixes_the_splits_and_runs_no_formula(folder):
    rows = [row | {"recording": f"sound/{at}.wav"} for at, row in enumerate(example_rows())]
    rows[2]["text"] = "=1+1"
    config = get_config(write("t.csv", rows))
    write_table(config, copy := folder / "other" / "fixed.csv")
    assert '"../sound/2.wav"," =1+1"' in copy.read_text(encoding="utf-8")
    assert [each.to_list() for each in mu.load(copy).values()] == [
        each.to_list() for each in mu.load("t.csv").values()
    ]
    with pytest.raises(mu.UselecdebError, match="exists"):
        write_table(config, folder / "t.csv")
