"""The one way from a learner and its training sets to fitted models."""

from collections.abc import Collection, Sequence

import numpy as np
import torch

from pllbench.fitting.context import FitContext
from pllbench.fitting.learner import ClassicalLearner, DeepLearner, Learner, searching_learner
from pllbench.fitting.models import ClassicalModel, DeepModel, FittedModel
from pllbench.fitting.selection import select
from pllbench.fitting.stacks import new_trainer, train_stack
from pllbench.methods.classical.memory import require_memory
from pllbench.results.record import Selection
from pllbench.training.data import TrainingData
from pllbench.training.divergence import divergence_causes


def fit(
    learner: Learner,
    train_sets: Sequence[TrainingData],
    context: FitContext,
    oracle: np.ndarray | None = None,
    known: Selection | None = None,
) -> Sequence[FittedModel]:
    """Fit a model to each training set. Deep ones train as one stack.

    A learner with a search takes one training set, and is fitted with its best setting, up to its best epoch.
    `oracle` has the true label of each training row as a set, for the one criterion that reads them.
    `known` is the outcome of the search, where an earlier fit has made it.
    """
    selection = None
    if isinstance(learner, DeepLearner):
        (examples, classes), shape = train_sets[0].candidates.shape, train_sets[0].features.shape[1:]
        footprint, device_memory = learner.footprint(shape, classes, examples), context.hardware.device_memory
        require_memory(footprint.least_bytes + (footprint.image_bytes if device_memory else 0), device_memory)
    if learner.tuning:
        (train_set,) = train_sets
        searching, cost = searching_learner(learner), learner.tuning.search_cost(len(train_set.rows))
        search_share = cost / (cost + 1)
        selection, train_set = select(searching, train_set, context.for_part(0, search_share), oracle, known)
        if learner.tuning.unvaried:
            selection = _for_variant(selection, searching, learner, learner.tuning.unvaried)
        learner, train_sets = learner.with_values(selection.chosen.settings), [train_set]
        context = context.for_part(search_share, 1)
    if isinstance(learner, ClassicalLearner):
        return [ClassicalModel(learner, train_set, selection) for train_set in train_sets]
    epochs = [epoch for epoch in learner.curve_epochs() if not selection or epoch <= (selection.chosen.epoch or 0)]
    trainer = new_trainer([(learner, train_set) for train_set in train_sets], context.hardware)
    histories = train_stack(trainer, epochs, _predictions, context, "fit", in_detail=True)
    models = [DeepModel(trainer, index, history, selection) for index, history in enumerate(histories)]
    if diverged := {index: model.diverged_by for index, model in enumerate(models) if model.diverged_by}:
        for index, cause in divergence_causes(trainer, diverged).items():
            models[index].failure = cause
    return models


def _for_variant(selection: Selection, searching: Learner, variant: Learner, varied: Collection[str]) -> Selection:
    """Adapt a search's choice to a variant.

    The variant keeps its own values, and stops at the same point of its schedule, unless it varies `epochs`.
    """
    chosen, epoch = selection.chosen, None
    settings = {key: value for key, value in chosen.settings.items() if key not in varied}
    searched, trained = searching.with_values(chosen.settings), variant.with_values(settings)
    if isinstance(searched, DeepLearner) and isinstance(trained, DeepLearner):
        points = sum(each <= (chosen.epoch or 0) for each in searched.curve_epochs())
        epoch = trained.curve_epochs()[-1 if "epochs" in varied else points - 1]
    return selection.model_copy(update={"chosen": chosen.model_copy(update={"settings": settings, "epoch": epoch})})


def _predictions(train_set: TrainingData, scores: np.ndarray) -> torch.Tensor:
    return torch.tensor(scores.argmax(1))
