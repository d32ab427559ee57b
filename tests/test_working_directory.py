"""A relative name is read in the directory that the program is in now, as after a notebook's %cd."""

import os
import shutil
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.harness.registry import find_model

SOURCE = """
class Fixed:
    share = {share}
    def fit(self, train, validation): pass
    def predict_proba(self, inputs): return [[self.share, 1 - self.share]] * len(inputs)
"""


@pytest.fixture
def move_to(tmp_path, monkeypatch):
    """Enter a new folder with these modules, each of which predicts its own share."""
    names = set()

    def move(folder, **shares):
        (tmp_path / folder).mkdir()
        monkeypatch.chdir(tmp_path / folder)
        for name, share in shares.items():
            (tmp_path / folder / f"{name}.py").write_text(SOURCE.format(share=share))
        names.update(shares)

    yield move
    for name in names:
        sys.modules.pop(name, None)


def test_a_model_is_not_taken_from_the_directory_before(move_to):
    move_to("first", early=0.1, late=0.2)
    assert find_model("early:Fixed").factory.share == 0.1
    move_to("second", late=0.3)
    assert find_model("late:Fixed").factory.share == 0.3
    assert find_model("early:Fixed").factory.share == 0.1


def test_a_model_written_a_moment_ago_is_found(move_to, tmp_path):
    move_to("first", early=0.1, late=0.2)
    folder = tmp_path / "first"
    (folder / "late.py").rename(tmp_path / "late.py")
    find_model("early:Fixed")
    listed = folder.stat()
    (tmp_path / "late.py").rename(folder / "late.py")
    os.utime(folder, ns=(listed.st_atime_ns, listed.st_mtime_ns))  # as on a disk with coarse times
    assert find_model("late:Fixed").factory.share == 0.2


def test_a_module_imported_elsewhere_does_not_pass_for_this_directorys(move_to):
    move_to("first", early=0.1)
    find_model("early:Fixed")
    move_to("second", early=0.3)
    with pytest.raises(mu.UselecdebError, match=r"imported from .*first.early\.py.*not .*second.early\.py"):
        find_model("early:Fixed")


def test_a_link_to_the_same_directory_is_no_other_module(move_to, tmp_path, monkeypatch):
    move_to("first", early=0.1)
    (tmp_path / "link").symlink_to(tmp_path / "first")
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path / "link")
        find_model("early:Fixed")
    assert find_model("early:Fixed").factory.share == 0.1


def test_workers_follow_the_directory_too(move_to):
    move_to("first", early=0.1, late=0.2)
    find_model("early:Fixed")
    move_to("second", late=0.75)
    mu.run("late:Fixed", config="sample", seeds=2, jobs=2, progress=False)
    stored = [pq.read_table(file)["p_argument"].to_pylist() for file in Path("runs").rglob("*.parquet")]
    assert [set(chances) for chances in stored] == [{0.25}, {0.25}]


def test_an_encoders_folder_is_looked_for_each_time(move_to, encoder_folder):
    from multimodal_uselecdeb.audio.hub import resolve_revision

    move_to("first")
    shutil.copytree(encoder_folder, "encoder")
    assert resolve_revision("encoder", "main") is None
    move_to("second")
    Path("encoder").mkdir()
    with pytest.raises(mu.UselecdebError, match=r"config\.json"):
        resolve_revision("encoder", "main")
