"""Time BERT fine-tuning on our engine and on `transformers.Trainer`, side by side.

Every contender gets the same sentences, batch size, epochs, schedule, precision and fused AdamW. The clock
covers loading the weights, tokenising, training and labelling the validation debates, which give the F1.
"""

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
from validation_study import held_out_split, save, splits_of, two_fold_f1

from multimodal_uselecdeb.corpus.text import spoken_text
from multimodal_uselecdeb.harness.protocol import Examples
from multimodal_uselecdeb.models import pretrained
from multimodal_uselecdeb.models.bert import DEFAULT_ENCODER, Bert
from multimodal_uselecdeb.models.decision import LogOdds
from multimodal_uselecdeb.models.device import ATTENTION_KERNELS, choose_placement

Predictor = Callable[[Examples], LogOdds]
MAX_LENGTH = 128
PLACEMENT = choose_placement()


def train_ours(encoder: str, train: Examples, epochs: int, seed: int) -> Predictor:
    pretrained._load.cache_clear()  # the peer reads its weights anew each time, so we do too
    model = Bert(seed=seed, encoder=encoder, epochs=epochs, max_length=MAX_LENGTH)
    course = model.prepare(train).even_course(train.labels)
    model.engine.train(course, model.training_recipe(len(train)), seed)
    return lambda examples: model.engine.log_odds(model.questions(examples), len(examples))


def train_peer(encoder: str, train: Examples, epochs: int, seed: int, sampling: str) -> Predictor:
    recipe = Bert(encoder=encoder, epochs=epochs).training_recipe(len(train))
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
        size = 512 if PLACEMENT.is_cuda else 64
        batches = (
            collator([unsorted[i] for i in order[at : at + size]]) for at in range(0, len(order), size)
        )
        with PLACEMENT.kernels(), PLACEMENT.autocast():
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
    train = splits_of(config)["train"].examples(["text"])
    validation = held_out_split(config, held_out).examples(["text"])
    # Imports, the download and the device's start-up are nobody's training time.
    few = Examples({"text": train["text"][:8]}, 8, train.labels[:8], train.classes)
    for contender in CONTENDERS.values():
        contender(encoder, few, 1, 0)(few)

    runs: dict[str, list[dict[str, Any]]] = {name: [] for name in CONTENDERS}
    for seed in range(seeds):
        for name, contender in CONTENDERS.items():
            started = time.perf_counter()
            log_odds = contender(encoder, train, epochs, seed)(validation)
            seconds = time.perf_counter() - started
            macro_f1, predicted = two_fold_f1(log_odds, validation)
            runs[name].append({"seconds": seconds, "macro_f1": macro_f1, "predicted": predicted})
            print(f"seed {seed}  {name}: {seconds:.1f} s, macro-F1 {macro_f1:.3f}", flush=True)

    setup: dict[str, Any] = {"config": config, "held_out": held_out, "encoder": encoder, "epochs": epochs}
    setup |= {"precision": PLACEMENT.precision}
    means = {
        name: [statistics.mean(run[key] for run in own) for key in ("seconds", "macro_f1")]
        for name, own in runs.items()
    }
    for name, (seconds, macro_f1) in means.items():
        print(f"{name:26}{seconds:8.1f} s  {seconds / means['ours'][0]:5.2f}x ours  macro-F1 {macro_f1:.3f}")
    save(out, setup | {"runs": runs})


if __name__ == "__main__":
    typer.run(main)
