"""Time BERT's predictions, from text to probabilities, against `transformers.pipeline` with batching."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import torch
import transformers
import typer
from timing import best_seconds
from torch.nn.attention import sdpa_kernel
from validation_study import save, splits_of

from multimodal_uselecdeb.corpus.text import spoken_text
from multimodal_uselecdeb.harness.protocol import Examples
from multimodal_uselecdeb.models.bert import DEFAULT_ENCODER, Bert
from multimodal_uselecdeb.models.device import ATTENTION_KERNELS, choose_placement

BATCH_SIZES = {"cpu": (16,), "cuda": (64, 256)}
PRECISIONS: dict[Literal["fp32", "bf16"], torch.dtype] = {"fp32": torch.float32, "bf16": torch.bfloat16}


def with_pipeline(pipeline: Any, texts: list[str], batch_size: int, by_length: bool) -> None:
    spoken = [spoken_text(text) for text in texts]
    with sdpa_kernel(ATTENTION_KERNELS):
        pipeline(
            sorted(spoken, key=len) if by_length else spoken,
            batch_size=batch_size,
            truncation=True,
            max_length=128,
        )


def main(
    config: Annotated[str, typer.Option(help="Predict this config's validation split.")] = "full",
    encoder: str = DEFAULT_ENCODER,
    repeats: int = 2,
    out: Path | None = None,
) -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    examples = splits_of(config)["validation"].examples(["text"])
    few = Examples({"text": examples["text"][:8]}, 8, examples.labels[:8], examples.classes)
    device = choose_placement().device
    contenders: dict[str, Callable[[], object]] = {}
    for name, dtype in PRECISIONS.items():
        model = Bert(encoder=encoder, epochs=1, prediction_precision=name)
        model.fit(few, few)
        model.predict_proba(few)
        contenders[f"ours, {name}"] = partial(model.predict_proba, examples)
        pipeline = transformers.pipeline("text-classification", encoder, device=device, dtype=dtype)
        with_pipeline(pipeline, few["text"], 8, False)
        for batch_size in BATCH_SIZES[device]:
            for by_length in (False, True):
                title = f"pipeline, {name}, batches of {batch_size}{', sorted' if by_length else ''}"
                contenders[title] = partial(with_pipeline, pipeline, examples["text"], batch_size, by_length)
    seconds = best_seconds(contenders, repeats)
    for title, taken in seconds.items():
        ours = seconds[f"ours, {title.split(', ')[1]}"]
        print(f"{title:44}{taken:8.2f} s  {taken / ours:5.2f}x ours in that precision")
    save(out, {"encoder": encoder, "sentences": len(examples), "seconds": seconds})


if __name__ == "__main__":
    typer.run(main)
