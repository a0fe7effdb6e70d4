"""How the models of a method from outside are to train: stacked, or singly."""

from dataclasses import replace
from functools import cache

from pllbench.errors import InputError
from pllbench.experiments.fitting import deep_method
from pllbench.experiments.runs import Learner
from pllbench.methods.base import LogUniform
from pllbench.methods.deep.contract import Problem
from pllbench.networks.backbone import Shape
from pllbench.training.probe import Layout, probe


def with_layout(learner: Learner, shape: Shape, classes: int) -> Learner:
    """A setting may switch on other code, so each value of a search is probed too. The most careful layout wins."""
    if not (learner.training and learner.method.code_hash):
        return learner
    start = replace(learner, tuning=None)
    learners = [start]
    for key, values in (learner.tuning.space if learner.tuning else {}).items():
        if key == "backbone" or key in learner.method.settings_type.model_fields:
            for value in [values.low, values.high] if isinstance(values, LogUniform) else values:
                try:
                    learners.append(start.with_values({key: value}))
                except InputError:
                    continue  # It may be valid only together with other values.
    layouts = [_layout(each, shape, classes) for each in learners]
    return replace(learner, layout=min(layouts, key=lambda each: (each.model_axis, not each.obstacle)))


@cache
def _layout(learner: Learner, shape: Shape, classes: int) -> Layout:
    assert learner.training is not None
    return probe(lambda: deep_method(learner), Problem(shape, classes, learner.training.backbone), learner.training)
