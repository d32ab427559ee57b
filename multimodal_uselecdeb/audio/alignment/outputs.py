"""What `align` and `analyze` ask of the files that they will write, before the long work."""

from collections.abc import Collection, Iterable
from pathlib import Path

from multimodal_uselecdeb.audio.alignment.player import check_replaceable
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.storage import check_writable


def check_outputs(outputs: Collection[Path], inputs: Iterable[Path | None], may_replace: bool = True) -> None:
    sources = [path for path in inputs if path and path.exists()]
    for path in filter(Path.exists, outputs):
        if any(map(path.samefile, sources)):
            raise UselecdebError(f"{path} is an input, and would be lost. Give another --out.")
        if path.is_dir():
            raise UselecdebError(f"{path} is a folder. Give another --out.")
        if not may_replace:  # it may have been corrected by hand, or be the authors' sync map
            raise UselecdebError(f"{path} is there already. To replace it, give --out.")
        if path.suffix.lower() == ".html":
            check_replaceable(path)
    for path in outputs:
        check_writable(path.parent)
