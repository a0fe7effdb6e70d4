import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from pllbench.reporting.comparison import fold_overlap
from pllbench.reporting.metrics import ACCURACY, RECOVERY
from pllbench.reporting.statistics import paired_test
from tests.reporting.builder import Run


@given(st.lists(st.tuples(st.integers(700, 800), st.integers(650, 850)), min_size=2, max_size=25))
def test_plain_test_agrees_with_scipy(pairs):
    assume(len({ours - theirs for ours, theirs in pairs}) > 1)
    expected = stats.ttest_rel(*zip(*pairs, strict=True))
    outcome, p_value = paired_test([(ours - theirs) / 1000 for ours, theirs in pairs], overlap=0, step=0.001)
    assert p_value == pytest.approx(expected.pvalue)
    assert outcome == ("tie" if expected.pvalue >= 0.05 else "win" if expected.statistic > 0 else "loss")


@pytest.mark.parametrize(
    ("gaps", "outcome"), [([0.0] * 5, "tie"), ([0.001] * 3, "tie"), ([0.1] * 2, "win"), ([-0.1] * 3, "loss")]
)
def test_equal_gaps_count_by_their_size_in_examples(gaps, outcome):
    assert paired_test(gaps, overlap=0, step=0.001)[0] == outcome


def null_rounds(repeats, rows=200, folds=5):
    """Yield the test and training gaps of a nearest-mean classifier on two exchangeable halves of the features."""
    random = np.random.default_rng(0)
    labels, fold_of = np.arange(rows) % 2, np.arange(rows) // 2 % folds
    for _ in range(repeats):
        features, test, train = random.normal(size=(2, rows, 20)) + 0.15 * labels[:, None], [], []
        for held_out in (fold_of == fold for fold in range(folds)):
            low, high = (features[:, ~held_out & (labels == label)].mean(1, keepdims=True) for label in (0, 1))
            first, second = (((features - (low + high) / 2) * (high - low)).sum(2) > 0) == labels
            test.append(first[held_out].mean() - second[held_out].mean())
            train.append(first[~held_out].mean() - second[~held_out].mean())
        yield test, train


def test_the_default_keeps_its_level_under_the_null_and_the_plain_test_does_not():
    tests, trainings = zip(*null_rounds(1500), strict=True)

    def marked(rounds, overlap):
        return np.mean([paired_test(gaps, overlap, step=1 / 40)[0] != "tie" for gaps in rounds])

    assert marked(tests, fold_overlap(ACCURACY, 5)) <= 0.05 < 0.07 < marked(tests, 0)
    assert marked(trainings, fold_overlap(RECOVERY, 5)) <= 0.05 < 0.07 < marked(trainings, fold_overlap(ACCURACY, 5))


def test_runs_pair_by_seed_and_not_by_position(sweep, report_json):
    sweep.add("terial", [100, 500, 900, 300])
    sweep.add("proden", [490, 890, 290, 700], first_seed=1)
    row = report_json()["accuracy"][1]
    assert (row["outcome"], row["pairs"]) == ("win", 3)


def test_runs_pair_by_fold_when_one_is_missing(sweep, report_json):
    sweep.add("terial", [100, 500, 900, 300, 200], folds=5)
    sweep.add("proden", [None, 510, 910, 310, 210], folds=5)
    row = report_json()["accuracy"][1]
    assert (row["outcome"], row["pairs"], row["corrected"]) == ("loss", 4, True)


@pytest.mark.parametrize("folds", [5, 10])
def test_cross_validation_gets_the_correction_in_one_round_too(sweep, report, report_json, folds):
    gaps = [10, 25, -5, 15, 0, 20, 5, -10, 30, 10]
    for dataset, count in (("mnist", 0), ("digits", folds)):
        sweep.add("terial", [800 + gap for gap in gaps], dataset, folds=count)
        sweep.add("proden", [800] * 10, dataset, folds=count)
    plain, corrected = (row for row in report_json()["accuracy"] if row["method"] == "proden")

    t = 10 / math.sqrt((1 / 10 + 1 / (folds - 1)) * stats.tvar(gaps))
    assert (corrected["outcome"], corrected["p_value"]) == ("tie", pytest.approx(2 * stats.t.sf(t, 9)))
    assert (plain["outcome"], plain["p_value"]) == ("win", pytest.approx(stats.ttest_1samp(gaps, 0).pvalue))
    assert "Nadeau and Bengio" in report()
    assert "(corrected paired t-test at 0.05)" in report("--datasets", "digits")
    assert "(plain paired t-test at 0.05)" in report("--test", "plain")
    assert report_json("--test", "plain")["accuracy"][-1]["p_value"] == plain["p_value"]
    assert "Nadeau" not in report("--datasets", "mnist")


@pytest.mark.parametrize("field", ["split_hash", "candidates_hash"])
def test_a_run_on_another_problem_is_left_out_of_the_test(sweep, cli, report_json, field):
    sweep.add("terial", [900, 910, 920])
    sweep.add("proden", [890, 900, Run(999, {field: "other"})])
    row = report_json()["accuracy"][1]
    assert (row["outcome"], row["pairs"], row["mismatched"]) == ("win", 2, 1)
    result = cli("report")
    for stream in (result.stdout, result.stderr):
        assert "splits or candidate sets differ: 1 run of PRODEN on MNIST" in stream


def test_methods_on_different_data_are_untested(sweep, report_json):
    sweep.add("terial", [900, 910, 920])
    sweep.add("proden", [100, 110, 120], data_hash="imported again")
    (row,) = report_json()["win_tie_loss"]
    assert [row[outcome] for outcome in ("win", "tie", "loss", "untested")] == [0, 0, 0, 1]
