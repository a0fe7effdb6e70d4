"""What a step from a user's code must return, with errors that say how to mend it."""

from torch import Tensor

from pllbench.methods.base import ContractError
from pllbench.methods.deep.contract import State


def check_loss(loss: object, models: int) -> None:
    if not isinstance(loss, Tensor) or (loss.shape != (models,) and (models > 1 or loss.dim())):
        found = f"has shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else f"is a {type(loss).__name__}"
        raise ContractError(f"the loss must be a tensor with one value per model, and {found}. End it with .mean(-1)")
    if not loss.requires_grad:
        raise ContractError("the loss has no gradient. Compute it from the logits, without .detach() or .item()")


def check_state(new: State, old: State) -> None:
    if not isinstance(new, dict):
        raise ContractError(f"update() must return a dict of new rows, and returned {type(new).__name__}")
    for name, rows in new.items():
        if name not in old:
            raise ContractError(f"there are new rows for '{name}', and initial_state() made no such table")
        if rows.shape != old[name].shape:
            raise ContractError(f"new rows of '{name}' need shape {tuple(old[name].shape)}, not {tuple(rows.shape)}")
