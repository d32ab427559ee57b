"""What each release stored on the fictional sample must open whole."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from stored_models import STORED, inputs

import multimodal_uselecdeb as mu


def test_this_release_is_among_the_stored():
    assert (STORED / f"{mu.__version__}.tar.xz").is_file()


@pytest.mark.parametrize("archive", sorted(STORED.glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_releases_models_and_results_still_open(archive, folder, cli):
    with tarfile.open(archive) as files:
        files.extractall(filter="data")
    expected = json.loads(Path("expected.json").read_text())
    assert len(expected) >= 10
    for path, probabilities in expected.items():
        found = mu.load_model(path, device="cpu").predict_proba(inputs())
        np.testing.assert_allclose(found, probabilities, atol=1e-5, err_msg=path)
    assert f"{len(expected)} runs" in cli("verify", "runs").stdout
