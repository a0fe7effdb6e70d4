"""One pass for each view of a batch."""

from collections.abc import Callable

from torch import Tensor

from pllbench.methods.deep.contract import Batch


def on_each_view(part: Callable[[Tensor], Tensor], batch: Batch) -> list[Tensor]:
    """Apply `part` to the inputs and then to each view. A view that is the inputs reuses their result."""
    first = part(batch.inputs)
    return [first, *(first if view is batch.inputs else part(view) for view in batch.views)]
