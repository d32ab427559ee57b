import gzip
import io
import tarfile

import numpy as np
import pytest
import soundfile

from multimodal_uselecdeb import UselecdebError
from multimodal_uselecdeb.audio import uk_clips

ID = "uk2015-clegg-001"


def tar_of(others=(), seconds=1):
    soundfile.write(clip := io.BytesIO(), np.zeros(seconds * 1000), 1000, format="WAV")
    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w") as archive:
        for name, content in [("dataset/audio/Clegg/1.wav", clip.getvalue()), *others]:
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return tar.getvalue()


def read(folder, content):
    (path := folder / "uk é 100%: a.tgz").write_bytes(content)
    return dict(uk_clips._decoded(path, {ID}))


@pytest.mark.parametrize("pack", [gzip.compress, bytes])
def test_the_archive_is_read_with_or_without_its_gzip_layer(tmp_path, pack):
    assert len(read(tmp_path, pack(tar_of()))[ID]) == 22050


def test_a_changed_sample_is_noticed(tmp_path):
    content = bytearray(gzip.compress(tar_of(), compresslevel=0))
    content[1500] ^= 1
    with pytest.raises(UselecdebError, match="is damaged"):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"others": [("notes.txt", bytes(2**21))]}, "unpacks to over"),
        ({"others": [("n" * 2**21, b"")]}, "unpacks to over"),
        ({"others": [("notes.txt", b"")] * 20}, "over 20 files"),
        ({"seconds": 700}, "over 10 minutes"),
    ],
)
def test_an_archive_cannot_expand_without_bound(tmp_path, monkeypatch, options, message):
    monkeypatch.setattr(uk_clips, "_LARGEST_ARCHIVE_BYTES", 2**21)
    monkeypatch.setattr(uk_clips, "_MOST_MEMBERS", 20)
    with pytest.raises(UselecdebError, match=message):
        read(tmp_path, gzip.compress(tar_of(**options), compresslevel=1))
