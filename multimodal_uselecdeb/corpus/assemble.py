"""Each corpus from its source files: the rows, and the members of every split."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from multimodal_uselecdeb.corpus import sources
from multimodal_uselecdeb.corpus.configs import CONFIGS, UK_SPEAKERS, Config, CorpusName
from multimodal_uselecdeb.corpus.roster import read_roster
from multimodal_uselecdeb.corpus.schema import Row
from multimodal_uselecdeb.corpus.sentences import debate_rows
from multimodal_uselecdeb.corpus.splits import Members, Splitter
from multimodal_uselecdeb.corpus.uk import uk_folds, uk_rows

US_ROSTER = Path(__file__).with_name("debates.toml")
SAMPLE_FOLDER = Path(__file__).with_name("sample")


class Assembled(NamedTuple):
    rows: list[Row]
    members: dict[Config, Members]


def assemble(corpus: CorpusName) -> Assembled:
    configs = [
        config for config in CONFIGS.values() if config.corpus == corpus and config.protocol != "unsplit"
    ]
    if corpus == "sample":
        files = {path.name: path.read_bytes() for path in SAMPLE_FOLDER.iterdir()}
        return _debates(SAMPLE_FOLDER / "debates.toml", files, configs)
    if corpus == "us":
        return _debates(US_ROSTER, _upstream_files("ElecDeb60To16", "rafamestre"), configs)
    files = _upstream_files("sovanny", "nlp-unibo")
    rows = uk_rows(files)
    members = dict(
        zip((config for config in configs if not config.speaker), uk_folds(files, rows), strict=True)
    )
    for surname in UK_SPEAKERS:
        splitter = Splitter([row for row in rows if row["speaker"].endswith(surname)], {"uk2015": None})
        members |= {config: splitter.members(config) for config in configs if config.speaker == surname}
    return Assembled(rows, members)


def _debates(roster: Path, files: Mapping[str, bytes], configs: list[Config]) -> Assembled:
    debates = read_roster(roster)
    rows = [row for debate in debates for row in debate_rows(debate, files)]
    splitter = Splitter(rows, {debate.name: debate.split for debate in debates})
    return Assembled(rows, {config: splitter.members(config) for config in configs})


def _upstream_files(*owners: str) -> dict[str, bytes]:
    """Contents by bare file name. Archives are read in memory and never unpacked."""
    files: dict[str, bytes] = {}
    for path, content in sources.fetch(sources.pinned(*owners)).items():
        if path.endswith(".zip"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                files |= {name: archive.read(name) for name in archive.namelist()}
        else:
            files[path] = content
    return {PurePosixPath(path).name: content for path, content in files.items()}
