"""What each release stored on the fictional sample must open whole."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from stored_release import STORED, contents, predictions

import multimodal_uselecdeb as mu


def test_this_release_is_among_the_stored():
    assert (STORED / f"{mu.__version__}.tar.xz").is_file()


@pytest.mark.parametrize("archive", sorted(STORED.glob("*.tar.xz")), ids=lambda path: path.name)
def test_what_a_release_stored_still_opens(archive, folder, monkeypatch):
    with tarfile.open(archive) as files:
        files.extractall(filter="data")
    monkeypatch.setenv("USELECDEB_HOME", str(folder / "cache"))
    expected, found = json.loads(Path("expected.json").read_text()), predictions()
    assert len(found) >= 10 and found.keys() == expected["predictions"].keys()
    for path, probabilities in expected["predictions"].items():
        np.testing.assert_allclose(found[path], probabilities, atol=1e-5, err_msg=path)
    assert contents() == expected["contents"]
    verification = mu.verify("runs")
    assert (verification.runs, verification.problems) == (len(expected["contents"]["scores"]), [])
