"""Time the training of the paper's audio network, on our engine and in a plain eager loop.

The loop gets what is usual: all data on the device, cuDNN's fastest kernels, fused Adam, no waiting for
the device within an epoch, and either precision. The clock covers making the network and moving the data.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import typer
from timing import best_seconds
from torch import nn
from validation_study import VOICE, save, splits_of

from multimodal_uselecdeb.harness.protocol import Examples
from multimodal_uselecdeb.models.audio import PAPER_FRAMES, Audio
from multimodal_uselecdeb.models.device import choose_placement

DEVICE = choose_placement().device


class PlainNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.dropout = nn.LSTM(45, 16, batch_first=True, bidirectional=True), nn.Dropout(0.6)
        self.cnn = nn.Sequential()
        for channels, kernel in ((1, 3), (4, 5)):
            self.cnn.extend([nn.Conv2d(channels, 4, kernel), nn.BatchNorm2d(4), nn.Sigmoid()])
            self.cnn.extend([nn.Dropout(0.6), nn.MaxPool2d(2, stride=1)])
        self.head = nn.Sequential(
            nn.Linear(167_296, 32), nn.BatchNorm1d(32), nn.Sigmoid(), nn.Dropout(0.6), nn.Linear(32, 2)
        )

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        branches = self.dropout(self.lstm(frames)[0]), self.cnn(frames[:, None])
        logits: torch.Tensor = self.head(torch.cat([branch.flatten(1) for branch in branches], dim=1))
        return logits


def train_ours(train: Examples, epochs: int) -> None:
    model = Audio(recipe="paper", epochs=epochs)
    course = model.prepare(train).shuffled_course(train.labels)
    model.engine.train(course, model.training_recipe(len(train)), seed=0)


def train_plainly(train: Examples, epochs: int, bf16: bool, layout: torch.memory_format) -> None:
    frames = torch.zeros(len(train), PAPER_FRAMES, 45)
    for row, clip in enumerate(train["audio_features"]):
        frames.numpy()[row, : len(clip)] = clip[:PAPER_FRAMES]
    frames, labels = frames.to(DEVICE), torch.from_numpy(train.labels).to(DEVICE)
    network = PlainNetwork().to(DEVICE)
    network.cnn.to(memory_format=layout)  # type: ignore[call-overload]
    optimizer = torch.optim.Adam(network.parameters(), 1.89e-5, fused=True)
    with torch.backends.cudnn.flags(True, benchmark=True):
        for _ in range(epochs):
            for batch in torch.randperm(len(train), device=DEVICE).split(64):
                with torch.autocast(DEVICE, torch.bfloat16, enabled=bf16):
                    loss = nn.functional.cross_entropy(network(frames[batch]), labels[batch])
                for name in ("weight_ih_l0", "weight_ih_l0_reverse"):
                    loss = loss + 0.5 * network.lstm.get_parameter(name).square().sum()
                loss.backward()
                optimizer.step()
                optimizer.zero_grad()
            loss.item()


def main(config: str = "full_10", epochs: int = 20, repeats: int = 2, out: Path | None = None) -> None:
    train = splits_of(config, audio=VOICE)["train"].examples(["audio"])
    contenders: dict[str, Callable[[int], None]] = {"ours": partial(train_ours, train)}
    for precision in ("fp32", "bf16"):
        for name, layout in (("", torch.contiguous_format), (", channels last", torch.channels_last)):
            contenders[f"plain, {precision}{name}"] = partial(
                train_plainly, train, bf16=precision == "bf16", layout=layout
            )
    for contender in contenders.values():
        contender(1)
    seconds = best_seconds({name: partial(each, epochs) for name, each in contenders.items()}, repeats)
    for name, taken in seconds.items():
        print(f"{name:28}{taken:8.2f} s  {taken / seconds['ours']:5.2f}x ours")
    save(out, {"config": config, "audio": VOICE, "epochs": epochs, "seconds": seconds})


if __name__ == "__main__":
    typer.run(main)
