"""Train each candidate twice with one seed, and measure how far its validation predictions move."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from scipy.special import expit
from validation_study import save, validate


def main(
    candidates: Annotated[list[str], typer.Argument(help="Each a model and its settings: 'bert epochs=3'.")],
    config: str = "full",
    out: Path | None = None,
) -> None:
    spreads = {}
    for candidate in candidates:
        (first, odds), (second, other_odds) = (
            validate(candidate, 0, "asd", config, config) for _ in range(2)
        )
        spreads[candidate] = {
            "largest_move": float(np.abs(expit(odds) - expit(other_odds)).max()),
            "labels_changed": int(((odds > 0) != (other_odds > 0)).sum()),
            "sentences": len(odds),
            "macro_f1": [first["macro_f1"], second["macro_f1"]],
        }
        print(candidate, spreads[candidate], flush=True)
    save(out, {"config": config, "spreads": spreads})


if __name__ == "__main__":
    typer.run(main)
