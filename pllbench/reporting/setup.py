"""The set-up paragraph: how the figures of all of a report's tables were made and tested."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from pllbench.candidates.setting import NATURAL
from pllbench.reporting.phrases import assignments, counted, grouped, listed, row_name, scope, varying
from pllbench.reporting.report import Grid, Report, scores_behind
from pllbench.reporting.scores import Score
from pllbench.reporting.setting_words import is_counted, setting_definition, setting_label
from pllbench.reporting.statistics import LEVEL
from pllbench.reporting.sweeps import swept_scores, value_text
from pllbench.results.plan import Role
from pllbench.training_keys import Trait, keys_with

OPTIMISERS = {"adam": "Adam", "adamw": "AdamW", "sgd": "SGD"}
OPTIMISER_KEYS = {
    "lr": "learning rate",
    "schedule": "schedule",
    "lr_warm_up": "warm-up share",
    "weight_decay": "weight decay",
    "clip_norm": "gradient norm limit",
    "batch_size": "batch size",
}


def setup_paragraph(report: Report) -> str:
    datasets = map(report.dataset_title, report.shown_datasets())
    return " ".join([opening(map(row_name, compared(report)), datasets), *setup_sentences(report)])


def compared(report: Report) -> list[Score]:
    """Those that the opening names. Controls and the ceiling have sentences of their own."""
    return _of_role(report, "comparator") or _of_role(report, "control") or _of_role(report, "ceiling")


def _of_role(report: Report, role: Role) -> list[Score]:
    """A score of each row, in table order."""
    by_method = {score.cell.method: score for score in scores_behind(report.grids) if score.cell.role == role}
    return [by_method[method] for method in report.method_titles if method in by_method]


def opening(methods: Iterable[str], datasets: Iterable[str]) -> str:
    return f"We evaluate {listed(methods)} on {listed(datasets)}."


def setup_sentences(report: Report) -> list[str]:
    """Those after the opening."""
    scores = [score for score in scores_behind(report.grids) if not score.stale]
    sentences = [
        *_candidates(report),
        *_trials(report, scores),
        *_deep_training(report, [score for score in scores if not _differs_by_sweep_alone(score, scores)]),
        *tuning_sentences(report, scores),
        *_rows(report, scores),
        *_shipped(scores),
        *grouped(scores, lambda score: score.metric.definition),
        *_tests(report),
    ]
    return list(dict.fromkeys(sentences))  # Variants of a method share its note.


def _candidates(report: Report) -> list[str]:
    sentences = []
    if counts := [grid.setting.removeprefix("r=") for grid in report.grids if is_counted(grid.setting)]:
        sentences.append(
            f"For r = {listed(counts)}, a training example's candidates are its true label and r false ones, "
            "drawn uniformly."
        )
    for grid in report.grids:
        if grid.setting == NATURAL:
            sentences.append(f"The candidate sets of {listed(map(report.dataset_title, grid.datasets))} are their own.")
        elif not is_counted(grid.setting):
            sentences += _generation(report, grid)
    return sentences


def _generation(report: Report, grid: Grid) -> list[str]:
    scores = [score for score in grid.scores.values() if score.cell.role != "ceiling"]
    files = [score.cell.matrix_file for score in scores if score.cell.matrix_file]
    clauses = [setting_definition(grid.setting, files[0] if files else "")]
    sizes: dict[str, dict[tuple[int, int], float]] = {}
    for score in scores:
        for trial, record in score.measured.items():
            if record.mean_candidates is not None:
                sizes.setdefault(report.dataset_title(score.cell.dataset), {})[trial] = record.mean_candidates
    if sizes:
        means = listed(f"{fmean(own.values()):.2f} on {dataset}" for dataset, own in sizes.items())
        clauses.append(f"the mean set size is {means}")
    text = "; ".join(filter(None, clauses))
    return [f"In the setting “{setting_label(grid.setting)}”, {text}."] if text else []


def _trials(report: Report, scores: Sequence[Score]) -> list[str]:
    facts = {
        "The runs follow pllbench's protocol": varying(report, scores, lambda score: f"“{score.cell.protocol}”"),
        "Tables give the mean and the standard deviation (divisor n−1) over": varying(report, scores, trials),
        "Training is limited to": varying(report, scores, subset),
    }
    return [f"{start} {fact}." for start, fact in facts.items() if fact]


def _deep_training(report: Report, scores: Sequence[Score]) -> list[str]:
    deep = [score for score in scores if score.cell.family == "deep"]
    facts = {
        "Deep methods are trained as follows:": varying(report, deep, _training),
        "The optimiser is": varying(report, deep, _optimiser),
        f"Set for every {'deep method' if len(deep) < len(scores) else 'method'}:": assignments(
            _applied_overrides(report, deep)
        ),
    }
    return [f"{start} {fact}." for start, fact in facts.items() if fact]


def _differs_by_sweep_alone(score: Score, scores: Sequence[Score]) -> bool:
    cell = score.cell
    return cell.is_swept and any(
        other.cell.position == (cell.dataset, cell.candidates, cell.variant_of)
        and other.cell.settings | cell.variant == cell.settings | cell.variant
        and bool(other.cell.tuning) == bool(cell.tuning)
        for other in scores
    )


def _title_states_sweep(score: Score) -> bool:
    return score.cell.is_swept and all(f"{key} = {v}" in score.cell.title for key, v in score.cell.variant.items())


def _control_name(report: Report, score: Score) -> str:
    return f"the swept variants of {report.base_title(score.cell)}" if score.cell.is_swept else row_name(score)


def _rows(report: Report, scores: Sequence[Score]) -> list[str]:
    sentences = []
    for sweep in swept_scores(scores):
        axes = (f"{key} = {listed(map(value_text, sweep.values(key)))}" for key in sweep.keys)
        sentences.append(f"{report.base_title(sweep.scores[0].cell)} is also run with {', each with '.join(axes)}.")
    for title, own in grouped(scores, row_name).items():
        base = report.base_title(own[0].cell)
        variant = varying(report, own, lambda score: assignments(score.cell.variant))
        if variant and not _title_states_sweep(own[0]):
            sentences.append(f"{title} is {base} with {variant}.")
        if overrides := varying(report, own, lambda score: assignments(score.cell.overrides)):
            sentences.append(f"Set for {title}: {overrides}.")
        sentences += grouped(own, lambda score: score.cell.note)
        if developed_on := [name for score in own for name in score.cell.developed_on]:
            sentences.append(f"{base} was developed on {listed(developed_on)}.")
    return sentences


def _shipped(scores: Sequence[Score]) -> list[str]:
    if not (versions := [version for score in scores for version in score.shipped_by]):
        return []
    runs = counted(sum(len(score.measured) for score in scores), "run")
    return [f"Of the {runs}, {len(versions):,} came with pllbench, and were measured with version {listed(versions)}."]


def _tests(report: Report) -> list[str]:
    sentences = []
    tests = [each for grid in report.grids for each in grid.comparisons.values() if each.outcome != "untested"]
    if tests:
        correction = ", with Nadeau and Bengio's corrected variance for repeated cross-validation"
        sentences.append(
            f"{report.method_titles[report.reference]} is compared with each other method by a two-sided paired t-test "
            f"at {LEVEL}{correction if any(test.corrected for test in tests) else ''}, "
            "on runs that share their split and candidate sets."
        )
    sentences += _holm(report.grids)
    if controls := [_control_name(report, score) for score in _of_role(report, "control")]:
        outside = ["the choice of the best", "the win/tie/loss counts", "the ranks"]
        outside += ["Holm's correction"] if report.holm else []
        sentences.append(f"Controls ({listed(controls)}) take no part in {listed(outside)}.")
    if ceilings := _of_role(report, "ceiling"):
        sentences.append(f"{listed(map(row_name, ceilings))} trains on the true labels, and is never tested.")
    return sentences


def _optimiser(score: Score) -> str:
    settings = score.cell.settings
    if "optimizer" not in settings:
        return ""
    name = (
        "searched" if "optimizer" in searched(score) else OPTIMISERS.get(settings["optimizer"], settings["optimizer"])
    )
    parts = [
        f"a searched {words}" if key in searched(score) else f"{words} {settings[key]}"
        for key, words in OPTIMISER_KEYS.items()
        if key in settings
    ]
    return f"{name} with {listed(parts)}" if parts else name


def _holm(grids: Sequence[Grid]) -> list[str]:
    families = Counter(
        (grid.setting, dataset)
        for grid in grids
        for (dataset, _), comparison in grid.comparisons.items()
        if comparison.p_holm is not None
    )
    if not families:
        return []
    size = ("at most " if len(set(families.values())) > 1 else "") + counted(max(families.values()), "test")
    return [f"With Holm's correction: a family is the comparators on one data set and candidate setting ({size})."]


def _applied_overrides(report: Report, deep: Sequence[Score]) -> dict[str, Any]:
    """Those for every method that reach some of these cells, as `augment` does not on tabular data."""
    return {
        key: value
        for key, value in report.experiment.overrides.items()
        if any(_is_reached(report, score, key) for score in deep)
    }


def _is_reached(report: Report, score: Score, key: str) -> bool:
    if key in keys_with(Trait.IMAGES_ONLY):
        return report.experiment.datasets[score.cell.dataset].kind == "images"
    return not (key == "backbone" and score.cell.own_network)


def tuning_sentences(report: Report, scores: Sequence[Score]) -> list[str]:
    own = [score for score in scores if not score.is_external]
    sentences = _own_tuning(report, own) if own else []
    if external := [row_name(score) for score in scores if score.is_external]:
        sentences = [sentence.replace("Nothing was tuned", "Nothing was tuned in pllbench") for sentence in sentences]
        sentences.append(
            "Run outside pllbench on the same splits and candidate sets, with training and tuning that it cannot "
            f"vouch for: {listed(external)}."
        )
    return sentences


def _own_tuning(report: Report, scores: Sequence[Score]) -> list[str]:
    tuned = [score for score in scores if score.cell.tuning]
    untuned = [score for score in scores if not score.cell.tuning]
    last_epoch = any(score.cell.family == "deep" for score in untuned)
    if not tuned:
        return ["Nothing was tuned, and the last epoch is reported." if last_epoch else "Nothing was tuned."]
    epoch = ", epoch included" if any(score.cell.family == "deep" for score in tuned) else ""
    sentences = [f"Tuned on the training rows of each trial{epoch}: {varying(report, tuned, _search)}."]
    if untuned:
        reported = " (deep methods report their last epoch)" if last_epoch else ""
        sentences.append(f"Not tuned{reported}: {scope(report, untuned, scores)}.")
    return sentences


def trials(score: Score) -> str:
    seeds = len(score.cell.seeds)
    if not score.cell.folds:
        return f"{counted(seeds, 'seed')} on the fixed test part"
    if (tested := len({run.fold for run in score.cell.runs})) < score.cell.folds:
        return f"{counted(seeds, 'random split')} into {score.cell.folds} parts, testing on {tested} of them"
    return f"{score.cell.folds}-fold cross-validation" + (f", repeated {seeds} times" if seeds > 1 else "")


def subset(score: Score) -> str:
    return counted(score.cell.train_subset, "example") if score.cell.train_subset else ""


def _search(score: Score) -> str:
    assert score.cell.tuning is not None
    criterion = score.cell.tuning.criterion.replace("-", " ")
    labels = "accuracy, which uses true labels" if score.by_oracle else "without true labels"
    refit = "" if score.cell.tuning.refit else ", with no refit on the validation rows"
    return f"up to {counted(score.cell.tuning.budget, 'setting')}, chosen by {criterion} {labels}{refit}"


def searched(score: Score) -> list[str]:
    return score.cell.tuning.keys if score.cell.tuning else []


def backbone(score: Score) -> str:
    return "searched" if "backbone" in searched(score) else score.cell.settings["backbone"]


def _training(score: Score) -> str:
    """A searched key's stored value is only where the search starts."""
    settings, tuning = score.cell.settings, score.cell.tuning
    length = counted(tuning.steps, "step") if tuning and tuning.steps else counted(settings["epochs"], "epoch")
    parts = ["own network" if score.cell.own_network else f"{backbone(score)} backbone"]
    augment, dropout = settings.get("augment", "none"), settings.get("input_dropout")
    for key, name, fixed in (
        ("epochs", "epochs", f"up to {length}" if tuning else length),
        ("augment", "augmentation", f"{augment} augmentation" if augment != "none" else ""),
        ("mirror", "mirroring", "mirroring allowed" if settings.get("mirror") else ""),
        ("input_dropout", "input dropout", f"input dropout {dropout}" if dropout else ""),
    ):
        parts.append(f"{name} searched" if key in searched(score) else fixed)
    return ", ".join(filter(None, parts))
