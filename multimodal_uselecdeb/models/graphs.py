"""Keeping a GPU busy with small steps, where an eager one mostly waits for kernel launches."""

import warnings
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any, TypeVar

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

from multimodal_uselecdeb.models.device import Placement

First = TypeVar("First")
Second = TypeVar("Second")


class GraphedStep:
    """Replays a step from a CUDA graph, one for each combination of shapes in the batch.

    The step must leave its results in tensors that outlive it and drop its gradients before it returns.
    All else is scratch, so the graphs can share one memory pool and replay in any order.
    """

    def __init__(self, step: Callable[[Any], None], placement: Placement) -> None:
        self._step, self._placement = step, placement
        self._stream = _stream("steps", torch.cuda.current_device())
        self._pool = torch.cuda.graph_pool_handle()
        self._warm: set[Hashable] = set()
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Any]]] = {}

    def __call__(self, batch: Any) -> None:
        leaves = tree_leaves(batch)
        shapes = tuple(map(_signature, leaves))
        if shapes not in self._warm:
            self._warm.add(shapes)
            self._warm_up(self._placement.moved(batch))
            return
        if shapes not in self._graphs:
            self._graphs[shapes] = self._capture(self._placement.moved(batch))
        graph, buffers = self._graphs[shapes]
        for buffer, leaf in zip(buffers, leaves, strict=True):
            if isinstance(leaf, np.ndarray):
                buffer.copy_(self._placement.staged(leaf), non_blocking=True)
        graph.replay()

    def close(self) -> None:
        """Not whenever a traceback lets go of them: freeing a graph would spoil another's capture."""
        for graph, _ in self._graphs.values():
            graph.reset()
        self._graphs.clear()

    def _warm_up(self, batch: Any) -> None:
        """A real step, with nothing to undo. It makes the optimiser's state, which a capture must not."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*capturable=True")  # it is about to be captured
            warnings.filterwarnings("ignore", ".*AccumulateGrad node's stream")  # as `side_by_side` intends
            self._step(batch)
        torch.cuda.current_stream().wait_stream(self._stream)

    def _capture(self, buffers: Any) -> tuple[torch.cuda.CUDAGraph, list[Any]]:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=self._pool, stream=self._stream):
            self._step(buffers)
        return graph, tree_leaves(buffers)


def side_by_side(
    first: Callable[[], First], second: Callable[[], Second], lane: str, device: torch.device
) -> tuple[First, Second]:
    """Two branches of a network at once, and their backward passes too: an LSTM leaves most of a GPU idle."""
    if device.type != "cuda":
        return first(), second()
    main, side = torch.cuda.current_stream(), _stream(lane, torch.cuda.current_device())
    side.wait_stream(main)
    with torch.cuda.stream(side):
        aside = second()
    result = first()
    main.wait_stream(side)
    for leaf in tree_leaves(aside):
        if isinstance(leaf, torch.Tensor):
            leaf.record_stream(main)
    return result, aside


@cache
def _stream(lane: str, device: int) -> torch.cuda.Stream:
    """Kept from run to run, because each stream has workspaces and cached memory of its own."""
    return torch.cuda.Stream(device)


def _signature(leaf: Hashable | np.ndarray) -> Hashable:
    if isinstance(leaf, np.ndarray):
        return tuple(leaf.shape)
    return id(leaf) if isinstance(leaf, torch.Tensor) else leaf
