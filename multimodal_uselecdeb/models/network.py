"""What the engine needs of a network."""

from typing import Any

import torch
from torch import nn

from multimodal_uselecdeb.models.batches import NO_TARGET


class Network(nn.Module):
    """Called with a batch's inputs, it gives two logits for each sentence."""

    def loss(self, inputs: Any, targets: Any) -> torch.Tensor:
        return cross_entropy(self(inputs), targets) + self.penalty()

    def penalty(self) -> torch.Tensor | float:
        terms: list[Any] = [module.l2 for module in self.modules() if hasattr(module, "l2")]
        return sum((term() for term in terms), 0.0)

    @property
    def capturable(self) -> bool:
        """Whether a step never waits for the device, as a CUDA graph requires."""
        return not any(getattr(module, "waits_for_device", False) for module in self.modules())

    def own_weights(self) -> dict[str, torch.Tensor]:
        """All of the state that lies outside a pretrained encoder."""
        encoders = tuple(f"{name}." for name, each in self.named_modules() if hasattr(each, "is_pretrained"))
        return {name: tensor for name, tensor in self.state_dict().items() if not name.startswith(encoders)}

    def halved_weights(self) -> list[nn.Parameter]:
        """Those that bf16 training holds in bf16, with no casts around each operation."""
        halved = (module for module in self.modules() if getattr(module, "trains_in_half", False))
        return [weight for module in halved for weight in module.parameters()]


def cross_entropy(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """The mean over the targets that are there, and 0 if none is."""
    total = nn.functional.cross_entropy(
        logits.flatten(0, -2).float(), targets.flatten(), ignore_index=NO_TARGET, reduction="sum"
    )
    return total / (targets != NO_TARGET).sum().clamp(min=1)
