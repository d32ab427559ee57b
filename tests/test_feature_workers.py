import os
from types import SimpleNamespace

import pytest

from multimodal_uselecdeb import UselecdebError
from multimodal_uselecdeb.audio import jobs
from multimodal_uselecdeb.audio.sources import get_source
from multimodal_uselecdeb.audio.store import FeatureStore


@pytest.mark.parametrize(
    ("free", "limits", "workers"),
    [
        (100e9, {"job/step/memory.max": "max"}, 8),
        (4e9, {}, 3),
        (1e9, {}, 1),
        (100e9, {"job/memory.max": 3 * 10**9}, 2),
        (100e9, {"memory/memory.limit_in_bytes": 3 * 10**9}, 2),
    ],
)
def test_the_workers_fit_in_memory(tmp_path, monkeypatch, free, limits, workers):
    for name, content in {"own": "4:memory:/job\n0::/job/step\n", **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content))
    monkeypatch.setattr(jobs, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(jobs, "_GROUPS", tmp_path)
    monkeypatch.setattr(jobs.joblib, "cpu_count", lambda: 64)
    monkeypatch.setattr(jobs.psutil, "virtual_memory", lambda: SimpleNamespace(available=int(free)))
    assert jobs.default_workers() == workers


def test_a_killed_worker_names_the_setting(empty_home):
    store = FeatureStore("sample", get_source("original"))
    dying = [jobs.Job(slot, {}, lambda: os._exit(9)) for slot in store.slots.values()]
    with pytest.raises(UselecdebError, match="lower --jobs"):
        jobs.run_jobs(store, dying, workers=2)
