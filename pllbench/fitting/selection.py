"""Choosing a learner's settings and epoch on its training rows alone, by the criteria of Wang et al. (ICLR 2025)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pllbench.data.splits import validation_splits
from pllbench.fitting.context import FitContext
from pllbench.fitting.learner import ClassicalLearner, DeepLearner, Learner
from pllbench.fitting.method_settings import for_training
from pllbench.fitting.models import ClassicalModel
from pllbench.fitting.search import Criterion, Values, settings_to_try
from pllbench.fitting.stacks import new_trainer, search_stacks, train_stack
from pllbench.hashing import derive_seed
from pllbench.methods.base import NotApplicable
from pllbench.results.record import SearchResult, Selection
from pllbench.training.data import TrainingData
from pllbench.training.divergence import divergence_causes

Credit = Callable[[TrainingData, np.ndarray], float]  # Of the scores of a training set's evaluation rows.
Credits = dict[int | None, float]  # Of one setting over all inner folds, by epoch if it has epochs.


class Diverged(Exception):
    pass


def select(
    learner: Learner,
    train_set: TrainingData,
    context: FitContext,
    oracle: np.ndarray | None,
    known: Selection | None = None,
) -> tuple[Selection, TrainingData]:
    """Search, unless the outcome is `known`. Return the outcome and the training set for the chosen setting."""
    tuning = learner.tuning
    assert tuning is not None
    seed = derive_seed(*train_set.trial, "validation")
    acceptable = {}  # For the held-out rows of each inner fold.
    for kept, held in validation_splits(len(train_set.rows), tuning.inner_folds, seed, not tuning.refit):
        inner = replace(
            train_set, rows=train_set.rows[kept], candidates=train_set.candidates[kept], eval_rows=train_set.rows[held]
        )
        acceptable[inner] = (train_set.candidates if oracle is None else oracle)[held]
    folds, rows = list(acceptable), sum(map(len, acceptable.values()))
    final = train_set if tuning.refit else replace(folds[0], eval_rows=train_set.eval_rows)
    if known:
        return known, final

    def credit(fold: TrainingData, scores: np.ndarray) -> float:
        return total_credit(tuning.criterion, scores, acceptable[fold])

    seed = derive_seed(*train_set.trial, "search")
    if isinstance(learner, DeepLearner):
        settings = settings_to_try(tuning, learner.all_settings, seed)
        if tuning.steps:
            length = tuning.steps, tuning.fitted_rows(len(train_set.rows))
            settings = [
                each | for_training(learner.method, {"epochs": learner.with_values(each).training.epochs_for(*length)})
                for each in settings
            ]
        credits = _deep_credits([*map(learner.with_values, settings)], folds, credit, context)
        if all(math.isnan(total) for by_epoch in credits for total in by_epoch.values()):
            first = learner.with_values(settings[0])
            trainer = new_trainer([(first, folds[0])], context.hardware)
            cause = divergence_causes(trainer, {0: first.curve_epochs()[0]})[0]
            raise Diverged(f"every setting of the search diverged. The first {cause}")
    else:
        settings = settings_to_try(tuning, learner.resolved, seed)
        credits = _classical_credits([*map(learner.with_values, settings)], folds, credit, context)
    tried = [_result(values, by_epoch, rows) for values, by_epoch in zip(settings, credits, strict=True)]
    selection = Selection(criterion=tuning.criterion, validation_rows=rows, tried=tried, chosen=best_result(tried))
    return selection, final


def total_credit(criterion: Criterion, scores: np.ndarray, acceptable: np.ndarray) -> float:
    """Sum the criterion over rows. `acceptable` holds their candidates or, for `oracle`, their true labels."""
    hits = acceptable[np.arange(len(scores)), scores.argmax(1)]
    if criterion != "approximated-accuracy":
        return float(hits.sum())
    # The prediction's share of the candidates' probability, in a form that cannot underflow.
    relative = np.exp(scores[hits].astype(np.float64) - scores[hits].max(1, keepdims=True))
    return float((1 / (relative * acceptable[hits]).sum(1)).sum())


def best_result(results: Sequence[SearchResult]) -> SearchResult:
    """Return the result with the best score. Ties go to the earliest epoch, and then to the first setting."""
    if not (scored := [result for result in results if result.score is not None]):
        raise Diverged("every setting of the search diverged; give it lower learning rates")
    return min(scored, key=lambda result: (-(result.score or 0), result.epoch or 0))


def _result(values: Values, credits: Credits, rows: int) -> SearchResult:
    if not (finite := {epoch: credit for epoch, credit in credits.items() if not math.isnan(credit)}):
        return SearchResult(settings=values, score=None)
    best = max(finite, key=finite.__getitem__)
    return SearchResult(settings=values, score=finite[best] / rows, epoch=best)


def _classical_credits(
    learners: list[ClassicalLearner], folds: list[TrainingData], credit: Credit, context: FitContext
) -> list[Credits]:
    notes = context.checkpoint.notes
    totals, classes = notes.setdefault("credits", []), np.arange(folds[0].candidates.shape[1])
    for learner in learners[len(totals) :]:
        try:
            labels = {fold: ClassicalModel(learner, fold).predict(fold.features[fold.eval_rows]) for fold in folds}
            # A classical method gives a label and no probabilities, so it counts as certain.
            totals.append(sum(credit(fold, np.where(labels[fold][:, None] == classes, 0, -np.inf)) for fold in folds))
        except NotApplicable as refusal:
            totals.append(math.nan)
            notes["refusal"] = str(refusal)
        context.progress(len(totals) / len(learners))
        context.checkpoint.offer()
    if np.isnan(totals).all():
        raise NotApplicable(notes["refusal"])
    return [{None: total} for total in totals]


def _deep_credits(
    learners: list[DeepLearner], folds: list[TrainingData], credit: Credit, context: FitContext
) -> list[Credits]:
    """Score each setting at each epoch of its curve, with NaN where any fold has diverged."""
    totals: list[Credits] = [dict.fromkeys(learner.curve_epochs(), 0.0) for learner in learners]
    stacks, done = search_stacks(learners, folds, context), context.checkpoint.notes.setdefault("credits", [])
    for number, stack in enumerate(stacks):
        if number == len(done):
            trainer = new_trainer([(learners[setting], fold) for setting, fold in stack], context.hardware)
            part = context.for_part(number / len(stacks), (number + 1) / len(stacks))
            histories = train_stack(trainer, learners[stack[0][0]].curve_epochs(), credit, part, f"search {number}")
            done.append([history.points for history in histories])
        for (setting, _), points in zip(stack, done[number], strict=True):
            for epoch in totals[setting]:
                totals[setting][epoch] += math.nan if points.get(epoch) is None else points[epoch]
    return totals
