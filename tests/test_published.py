from collections import Counter

import pytest

from multimodal_uselecdeb.audio.sources import VOICES
from multimodal_uselecdeb.corpus.configs import get_config
from multimodal_uselecdeb.harness.published import LIPPI, MESTRE, published_rows
from multimodal_uselecdeb.harness.tasks import get_task


def test_every_table_is_whole():
    sizes = Counter(row.table for row in published_rows() if row.paper == MESTRE)
    assert sizes == {"1": 10, "2": 10, "A2": 10, "A3": 10, "3": 8, "4": 12}
    assert sum(row.paper == LIPPI for row in published_rows()) == 15


def test_rows_use_our_names_but_never_our_voices():
    for row in published_rows():
        assert get_config(row.config).name == row.config
        assert set(row.per_class) <= set(get_task(row.task).classes)
        assert row.audio not in VOICES


def test_macro_f1_is_the_mean_of_the_classes():
    """Which finds a mistyped figure, as it does the paper's own 0.423 in Table A3."""
    for row in published_rows():
        if row.paper == MESTRE:
            mean = sum(measures.f1.mean for measures in row.per_class.values()) / 2
            assert row.macro.f1.mean == pytest.approx(mean, abs=0.0011), row
