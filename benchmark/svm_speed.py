"""Time the SVM's search and fit against scikit-learn's GridSearchCV, on the same rows, grid and folds."""

import time

import numpy as np
import typer
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC

from multimodal_uselecdeb.corpus.configs import get_config
from multimodal_uselecdeb.corpus.store import open_corpus
from multimodal_uselecdeb.harness.data import read_splits
from multimodal_uselecdeb.harness.runner import default_task
from multimodal_uselecdeb.harness.tasks import get_task
from multimodal_uselecdeb.harness.usage import hardware
from multimodal_uselecdeb.models.lippi import Svm
from multimodal_uselecdeb.models.lippi_kernels import INNER_FOLDS, KernelMachine, candidates


def grid_search(seed: int) -> GridSearchCV:
    grid = [
        {name: [value] for name, value in candidate._asdict().items() if value is not None}
        for candidate in candidates()
    ]
    folds = StratifiedKFold(INNER_FOLDS, shuffle=True, random_state=seed)
    return GridSearchCV(SVC(class_weight="balanced"), grid, scoring="f1_macro", cv=folds)


def main(config: str = "paper_full_10") -> None:
    selection, model = get_config(config), Svm()
    splits = read_splits(open_corpus(selection.corpus), selection, get_task(default_task(config)))
    train, validation, test = (split.examples(model.modalities) for split in splits.values())
    rows, labels = model.features(train, validation, fitting=True), np.r_[train.labels, validation.labels]
    print(f"{config}: {len(labels):,} sentences; {hardware('cpu')}")

    ours, theirs, seconds = KernelMachine(candidates(), seed=0), grid_search(seed=0), []
    for searcher in (ours, theirs):
        started = time.process_time()
        searcher.fit(rows, labels)
        seconds.append(time.process_time() - started)
    questions = model.features(test)
    agreeing = (ours.margins(questions) > 0) == theirs.predict(questions)
    print(f"ours: {seconds[0]:.1f} s of processor time, {ours.chosen}")
    print(f"GridSearchCV: {seconds[1]:.1f} s, {theirs.best_params_}")
    print(f"{seconds[1] / seconds[0]:.1f} times as fast; {agreeing.sum()} of {len(test)} predictions agree")


if __name__ == "__main__":
    typer.run(main)
