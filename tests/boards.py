"""Predictions for the sample corpus, with a known number of mistakes."""

import numpy as np
import pandas as pd

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.harness.answers import Grader


def predictions(mistakes=10, seed=0, task="asd", config="sample"):
    answers = Grader().answers(task, config, seed)
    generator = np.random.default_rng(seed)
    labels = answers.labels.copy()
    labels[generator.choice(len(labels), mistakes, replace=False)] ^= 1
    chances = (labels / 2 + generator.uniform(0.02, 0.48, len(labels))).round(3)
    first, second = answers.task.classes
    return pd.DataFrame(
        {
            "id": answers.column("id"),
            "label": np.array([first, second])[labels],
            f"p_{first}": (1 - chances).round(3),
            f"p_{second}": chances,
        }
    )


def enter(out, name="mine", mistakes=10, seeds=5, task="asd", config="sample", **options):
    files = [out.parent / f"predicted-{seed}.csv" for seed in range(seeds)]
    for seed, file in enumerate(files):
        predictions(mistakes, seed, task, config).to_csv(file, index=False)
    options = {"extra_data": "none"} | options
    return mu.submit(files, name=name, task=task, config=config, out=out, **options)
