"""One training step, from the forward pass to the new weights, with all its state on the device."""

from collections import defaultdict
from contextlib import nullcontext
from typing import Any, Self

import torch
from torch import nn

from multimodal_uselecdeb.models.batches import Lesson
from multimodal_uselecdeb.models.cpu_dropout import FastDropout
from multimodal_uselecdeb.models.device import Placement
from multimodal_uselecdeb.models.network import Network
from multimodal_uselecdeb.models.recipe import Recipe


class Update:
    """While entered, the network's halved weights are bf16 copies; the optimiser has the fp32 originals."""

    def __init__(self, network: Network, placement: Placement, recipe: Recipe) -> None:
        self._network, self._placement, self._recipe = network, placement, recipe
        self._trained = [weight for weight in network.parameters() if weight.requires_grad]
        self._dropout = FastDropout() if placement.device == "cpu" else nullcontext()
        self.loss_sum = torch.zeros((), device=placement.device)
        halved = network.halved_weights() if placement.precision == "bf16" else []
        self._originals = {weight: weight.detach() for weight in halved}

        groups = defaultdict(list)
        for name, weight in network.named_parameters():
            if weight.requires_grad:
                decay = recipe.weight_decay if weight.ndim > 1 else 0.0
                groups[recipe.peak_rate(name), decay].append(self._originals.get(weight, weight))
        self._rates = {peak: torch.zeros((), device=placement.device) for peak, _ in groups}
        self._optimizer = torch.optim.AdamW(
            [
                {"params": weights, "lr": self._rates[peak], "weight_decay": decay}
                for (peak, decay), weights in groups.items()
            ],
            eps=recipe.epsilon,
            fused=True,
            capturable=placement.is_cuda,
        )

    def __enter__(self) -> Self:
        for weight, original in self._originals.items():
            weight.data = original.bfloat16()
        return self

    def __exit__(self, *_: object) -> None:
        self._network.zero_grad()
        for weight, original in self._originals.items():
            weight.data, original.grad = original.data, None

    def snapshot(self) -> dict[str, torch.Tensor]:
        """The network's state, in full precision."""
        state = self._network.state_dict(keep_vars=True)
        return {name: self._originals.get(tensor, tensor).detach().clone() for name, tensor in state.items()}

    def set_rate_share(self, share: float) -> None:
        for peak, rate in self._rates.items():
            rate.fill_(peak * share)

    def __call__(self, lesson: Lesson) -> None:
        with self._placement.kernels():
            with self._placement.autocast(), self._dropout:
                loss = self._network.loss(*lesson)
            loss.backward()
        if limit := self._recipe.max_grad_norm:
            gradients = [weight.grad for weight in self._trained if weight.grad is not None]
            norm = nn.utils.get_total_norm(gradients, foreach=True).float()
            # Fused Adam divides the gradients by this as it reads them, so clipping needs no pass of its own.
            self._optimizer.grad_scale = (norm / limit).clamp(min=1)  # type: ignore[attr-defined]
        self._step()
        self._network.zero_grad()
        self.loss_sum += loss.detach()

    @torch.no_grad()
    def _step(self) -> None:
        halved = [weight for weight in self._originals if weight.grad is not None]
        originals = [self._originals[weight] for weight in halved]
        for original in originals:
            if original.grad is None:
                original.grad = torch.empty_like(original)
        _copy([original.grad for original in originals], [weight.grad for weight in halved])
        self._optimizer.step()
        _copy(halved, originals)


def _copy(targets: list[Any], sources: list[Any]) -> None:
    if targets:
        torch._foreach_copy_(targets, sources)
