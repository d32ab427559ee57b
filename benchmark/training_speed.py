"""Time BERT fine-tuning on our engine and on `transformers.Trainer`, side by side.

Every contender gets the same sentences, batch size, epochs, schedule, precision and fused AdamW. The clock
covers loading the weights, tokenising and training. F1 is measured on validation debates, never on test.
"""

import json
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import transformers
import typer
from torch.nn.attention import sdpa_kernel

from multimodal_uselecdeb.corpus.configs import get_config
from multimodal_uselecdeb.corpus.store import open_corpus
from multimodal_uselecdeb.corpus.text import spoken_text
from multimodal_uselecdeb.harness.data import Split, read_splits
from multimodal_uselecdeb.harness.metrics import score
from multimodal_uselecdeb.harness.protocol import Examples
from multimodal_uselecdeb.harness.tasks import get_task
from multimodal_uselecdeb.harness.usage import hardware
from multimodal_uselecdeb.models.bert import DEFAULT_ENCODER, Bert
from multimodal_uselecdeb.models.decision import LogOdds, choose_decision
from multimodal_uselecdeb.models.device import ATTENTION_KERNELS, choose_placement

Predictor = Callable[[Examples], LogOdds]
MAX_LENGTH = 128
PLACEMENT = choose_placement()


def train_ours(encoder: str, train: Examples, epochs: int, seed: int) -> Predictor:
    model = Bert(seed, encoder, epochs=epochs, max_length=MAX_LENGTH)
    engine = model.prepare(len(train.classes))
    list(engine.train(model.source(train), train.labels, model.recipe(len(train)), seed))
    return lambda examples: engine.log_odds(model.source(examples), PLACEMENT)


def train_peer(encoder: str, train: Examples, epochs: int, seed: int, sampling: str) -> Predictor:
    recipe = Bert(seed, encoder, epochs=epochs).recipe(len(train))
    transformers.set_seed(seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(encoder, dtype=torch.float32)

    def rows(examples: Examples) -> list[dict[str, Any]]:
        texts = [spoken_text(text) for text in examples["text"]]
        tokens = tokenizer(texts, truncation=True, max_length=MAX_LENGTH)["input_ids"]
        return [{"input_ids": ids, "label": int(y)} for ids, y in zip(tokens, examples.labels, strict=True)]

    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            num_train_epochs=recipe.epochs,
            per_device_train_batch_size=recipe.batch_size,
            per_device_eval_batch_size=64,
            learning_rate=recipe.learning_rate,
            warmup_steps=recipe.warmup_share,
            weight_decay=recipe.weight_decay,
            max_grad_norm=recipe.max_grad_norm,
            optim="adamw_torch_fused",
            bf16=PLACEMENT.precision == "bf16",
            use_cpu=not PLACEMENT.is_cuda,
            train_sampling_strategy=sampling,
            logging_strategy="no",
            logging_nan_inf_filter=False,  # it would make the host wait for every step
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            seed=seed,
        )
        collator = transformers.DataCollatorWithPadding(tokenizer)
        trainer = transformers.Trainer(model, arguments, data_collator=collator, train_dataset=rows(train))
        trainer.remove_callback(transformers.PrinterCallback)
        with sdpa_kernel(ATTENTION_KERNELS):
            trainer.train()

    @torch.no_grad()
    def predict(examples: Examples) -> LogOdds:
        unsorted = rows(examples)
        order = np.argsort([len(row["input_ids"]) for row in unsorted])
        batches = (collator([unsorted[i] for i in order[at : at + 64]]) for at in range(0, len(order), 64))
        with PLACEMENT.computing():
            logits = (
                torch.cat([model.eval()(**batch.to(model.device)).logits for batch in batches]).double().cpu()
            )
        return np.asarray(logits[:, 1] - logits[:, 0])[np.argsort(order)]

    return predict


CONTENDERS: dict[str, Callable[[str, Examples, int, int], Predictor]] = {
    "ours": train_ours,
    "Trainer": partial(train_peer, sampling="random"),
    "Trainer, group_by_length": partial(train_peer, sampling="group_by_length"),
}


def two_fold_f1(log_odds: LogOdds, examples: Examples) -> tuple[float, list[int]]:
    """Each half of the sentences is labelled with the threshold chosen on the other half."""
    predicted = np.empty_like(examples.labels)
    for half, other in ((slice(0, None, 2), slice(1, None, 2)), (slice(1, None, 2), slice(0, None, 2))):
        predicted[half] = log_odds[half] > choose_decision(log_odds[other], examples.labels[other]).threshold
    return score(examples.labels, predicted, examples.classes).macro.f1, predicted.tolist()


def _split(config: str, name: str) -> Split:
    selection = get_config(config)
    return read_splits(open_corpus(selection.corpus), selection, get_task("asd"))[name]


def main(
    config: Annotated[str, typer.Option(help="Train on this config's training split.")] = "full",
    held_out: Annotated[str, typer.Option(help="Score on this config's validation split.")] = "full",
    encoder: str = DEFAULT_ENCODER,
    epochs: int = 2,
    seeds: int = 3,
    out: Annotated[Path | None, typer.Option(help="Save the figures and predictions as JSON.")] = None,
) -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    train = _split(config, "train").examples(["text"])
    validation = _split(held_out, "validation").examples(["text"])
    # Imports, the download and the device's start-up are nobody's training time.
    few = Examples({"text": train["text"][:8]}, 8, train.labels[:8], train.classes)
    for contender in CONTENDERS.values():
        contender(encoder, few, 1, 0)

    runs: dict[str, list[dict[str, Any]]] = {name: [] for name in CONTENDERS}
    for seed in range(seeds):
        for name, contender in CONTENDERS.items():
            started = time.perf_counter()
            predictor = contender(encoder, train, epochs, seed)
            if PLACEMENT.is_cuda:
                torch.cuda.synchronize()
            seconds = time.perf_counter() - started
            macro_f1, predicted = two_fold_f1(predictor(validation), validation)
            del predictor
            runs[name].append(
                {"seconds": seconds, "macro_f1": macro_f1, "predicted": "".join(map(str, predicted))}
            )
            print(f"seed {seed}  {name}: {seconds:.1f} s, macro-F1 {macro_f1:.3f}", flush=True)

    setup = {"config": config, "held_out": held_out, "encoder": encoder, "epochs": epochs}
    setup |= {"hardware": hardware(PLACEMENT.device), "precision": PLACEMENT.precision}
    setup |= {"torch": torch.__version__, "transformers": transformers.__version__}
    print(setup)
    means = {
        name: [statistics.mean(run[key] for run in own) for key in ("seconds", "macro_f1")]
        for name, own in runs.items()
    }
    for name, (seconds, macro_f1) in means.items():
        print(f"{name:26}{seconds:8.1f} s  {seconds / means['ours'][0]:5.2f}x ours  macro-F1 {macro_f1:.3f}")
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(json.dumps({"schema_version": 1, **setup, "runs": runs}, indent=1) + "\n")


if __name__ == "__main__":
    typer.run(main)
