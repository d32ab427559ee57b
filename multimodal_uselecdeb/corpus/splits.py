"""Which sentence goes where.

Every draw sorts ids by a salted SHA-256, so no random generator or library version has a say.
"""

import hashlib
from collections.abc import Iterable, Mapping

from multimodal_uselecdeb.corpus.configs import SPEAKER_FOLDS, SPLITS, Config
from multimodal_uselecdeb.corpus.schema import LABELS, Row

Members = dict[str, set[str]]  # ids by split


class Splitter:
    def __init__(self, rows: Iterable[Row], split_of_debate: Mapping[str, str | None]) -> None:
        labelled = [row for row in rows if row.get("label") is not None]
        self._label = {row["id"]: row["label"] for row in labelled}
        self._debate_split = {row["id"]: split_of_debate[row["debate"]] for row in labelled}
        self._orders: dict[str, list[str]] = {}

    def members(self, config: Config) -> Members:
        if config.speaker:
            return self._by_fold(config)
        return self._at_random(config) if config.protocol == "paper" else self._by_debate(config)

    def _by_debate(self, config: Config) -> Members:
        """Each fraction keeps the first ids of each class, so fractions nest and keep the class ratio."""
        members = {}
        for split in SPLITS:
            ids = [id_ for id_ in self._shuffled("debate") if self._debate_split[id_] == split]
            percent = 100 if split == "test" else config.percent
            members[split] = {id_ for group in self._classes(ids, config) for id_ in _first(group, percent)}
        return members

    def _at_random(self, config: Config) -> Members:
        """Mestre et al.: balance, take the fraction, then split 64/16/20 by sentence."""
        salt = f"paper/{config.replicate}"
        pool = {id_ for group in self._classes(self._shuffled(f"{salt}/balance"), config) for id_ in group}
        pool = set(_first([id_ for id_ in self._shuffled(f"{salt}/fraction") if id_ in pool], config.percent))
        ids = [id_ for id_ in self._shuffled(f"{salt}/split") if id_ in pool]
        train, not_test = set(_first(ids, 64)), set(_first(ids, 80))
        return {"train": train, "validation": not_test - train, "test": pool - not_test}

    def _by_fold(self, config: Config) -> Members:
        """Lippi & Torroni: ten stratified folds. One is the test split, and the next is for validation."""
        shuffle, fold = divmod(config.replicate, SPEAKER_FOLDS)
        ids = [id_ for group in self._classes(self._shuffled(f"speaker/{shuffle}"), config) for id_ in group]
        test, validation = (set(ids[each % SPEAKER_FOLDS :: SPEAKER_FOLDS]) for each in (fold, fold + 1))
        return {"train": set(ids) - test - validation, "validation": validation, "test": test}

    def _classes(self, ids: list[str], config: Config) -> list[list[str]]:
        groups = [[id_ for id_ in ids if self._label[id_] == label] for label in range(len(LABELS))]
        size = min(map(len, groups)) if config.balanced else None
        return [group[:size] for group in groups]

    def _shuffled(self, salt: str) -> list[str]:
        if salt not in self._orders:
            self._orders[salt] = sorted(
                self._label, key=lambda id_: hashlib.sha256(f"{salt}/{id_}".encode()).digest()
            )
        return self._orders[salt]


def _first(ids: list[str], percent: int) -> list[str]:
    return ids[: (len(ids) * percent + 50) // 100]
