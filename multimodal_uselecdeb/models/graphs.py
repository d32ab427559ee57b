"""A training step replayed from CUDA graphs: on a GPU, an eager step mostly waits for kernel launches."""

import warnings
from collections.abc import Callable

import torch

Step = Callable[..., None]


class GraphedStep:
    """Keeps one graph for each combination of input shapes.

    The step must leave its results in tensors that outlive it and drop its gradients before it returns.
    All else is scratch, so the graphs can share one memory pool and replay in any order.
    """

    def __init__(self, step: Step) -> None:
        self._step = step
        self._stream = torch.cuda.Stream()
        self._pool = torch.cuda.graph_pool_handle()
        self._warm: set[tuple[torch.Size, ...]] = set()
        self._graphs: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, list[torch.Tensor]]] = {}

    def __call__(self, *inputs: torch.Tensor) -> None:
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self._warm:
            self._warm.add(shapes)
            self._warm_up(inputs)
            return
        if shapes not in self._graphs:
            self._graphs[shapes] = self._capture(inputs)
        graph, buffers = self._graphs[shapes]
        for buffer, tensor in zip(buffers, inputs, strict=True):
            buffer.copy_(tensor)
        graph.replay()

    def _warm_up(self, inputs: tuple[torch.Tensor, ...]) -> None:
        """A real step, with nothing to undo. It makes the optimiser's state, which a capture must not."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*capturable=True")  # it is about to be captured
            self._step(*inputs)
        torch.cuda.current_stream().wait_stream(self._stream)

    def _capture(self, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.cuda.CUDAGraph, list[torch.Tensor]]:
        graph, buffers = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in inputs]
        with torch.cuda.graph(graph, pool=self._pool, stream=self._stream):
            self._step(*buffers)
        return graph, buffers
