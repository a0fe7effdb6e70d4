"""One model outside of any experiment. What a run would record as its failure is bad input here."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from pllbench.errors import InputError
from pllbench.external.own_code import own_code
from pllbench.fitting.conditions import Conditions
from pllbench.fitting.fit import fit
from pllbench.fitting.learner import Learner
from pllbench.fitting.models import FittedModel
from pllbench.fitting.selection import Diverged
from pllbench.methods.base import ContractError, Method, NotApplicable
from pllbench.training.hardware import Hardware, ask_for_determinism
from pllbench.training.lesson import Lesson


def fit_single(learner: Learner, lesson: Lesson, device: str) -> tuple[Learner, FittedModel]:
    """The learner with the settings that its search chose, and the model."""
    ask_for_determinism(device)
    try:
        (model,) = fit(learner, [lesson], Conditions(Hardware(device)))
    except Diverged as error:
        raise InputError(f"{learner.method.name}: {error}.") from None
    if model.failure:
        raise InputError(f"{learner.method.name} {model.failure}.")
    model.predict(lesson.features[:2])  # It refuses a `predict` that gives anything but labels.
    return learner.with_values(model.selection.chosen.settings) if model.selection else learner, model


@contextmanager
def own_method(method: type[Method]) -> Iterator[None]:
    """For a command, which shows no traceback but that of a user's code."""
    with own_code(f"{method.name} failed") if method.code_hash else nullcontext():
        try:
            yield
        except NotApplicable as reason:
            raise InputError(f"{method.name} declines this data: {reason}. Choose another method.") from None
        except ContractError as error:
            raise InputError(f"{method.name}: {error}.") from None
