"""Optional ways to run a step: through `torch.compile`, and as a CUDA graph."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

EAGER_STEPS_BEFORE_CAPTURE = 3


class Compiled:
    """A function under `torch.compile`, or plain where that fails, as on a machine with no C++ compiler."""

    def __init__(self, function: Callable[..., Any]) -> None:
        torch.compiler.reset()  # Earlier stacks' graphs would count against the limit on recompilation.
        self.function = function
        # That pass drops a step's copy of a buffer that the step goes on to change, so gradients use the new values.
        self.compiled = torch.compile(function, dynamic=False, options={"disabled_passes": "remove_noop_ops"})
        self.failure = ""

    def __call__(self, *arguments: Any) -> Any:
        if not self.failure:
            try:
                return self.compiled(*arguments)
            except torch._dynamo.exc.TorchDynamoException as error:
                self.failure = str(error).strip().splitlines()[0]
        return self.function(*arguments)


class Graphed:
    """Replays one form of the step as a CUDA graph. Its warm-up steps are real ones, so nothing needs undoing."""

    def __init__(self) -> None:
        self.stream = torch.cuda.Stream()
        self.eager_steps = 0
        self.captured: tuple[torch.cuda.CUDAGraph, Tensor] | None = None

    def __call__(self, step: Callable[[Tensor], None], positions: Tensor) -> None:
        if self.eager_steps < EAGER_STEPS_BEFORE_CAPTURE:
            self.eager_steps += 1
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                step(positions)
            torch.cuda.current_stream().wait_stream(self.stream)
            return
        if self.captured is None:
            self.captured = torch.cuda.CUDAGraph(), positions.clone()
            with _no_collection(), torch.cuda.graph(self.captured[0], stream=self.stream):
                step(self.captured[1])
        graph, fixed_positions = self.captured
        fixed_positions.copy_(positions)
        graph.replay()


@contextmanager
def _no_collection() -> Iterator[None]:
    """Pause the garbage collector, since freeing an earlier graph in the middle of a capture would break it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
