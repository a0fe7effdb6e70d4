import json
from pathlib import Path

import numpy as np
import pytest

from pllbench.candidates.long_tail import long_tail, shot_accuracies, shot_groups, tail_order, tail_sizes
from pllbench.candidates.setting import CandidateSetting
from pllbench.candidates.spelling import parse_setting
from pllbench.results.trial_store import read_arrays
from tests.support import accuracy_rows, blobs, records, save_dataset


def test_the_sizes_of_long_tailed_cifar10():
    assert tail_sizes(np.full(10, 5000), 100).tolist() == [5000, 2997, 1796, 1077, 645, 387, 232, 139, 83, 50]
    assert [tail_sizes(np.full(10, 5000), ratio).sum() for ratio in (50, 200)] == [13_996, 11_203]


def test_unequal_classes_still_get_the_ratio():
    assert tail_sizes(np.array([500, 20, 100]), 100).tolist() == [200, 20, 2]
    assert tail_sizes(np.array([8, 0, 8]), 100).tolist() == [8, 0, 1]


@pytest.mark.parametrize(
    ("classes", "rows", "ratio"), [(10, 5000, 100), (100, 500, 100), (100, 500, 200), (10, 140, 10)]
)
def test_balanced_sets_fall_in_the_order_of_their_numbers(classes, rows, ratio):
    assert tail_order(np.full(classes, rows), ratio, is_estimate=False) == []


@pytest.mark.parametrize(
    ("available", "sizes"),
    [([5, 300, 300, 300], [3, 300, 64, 13]), ([150] * 3, [100, 10, 1]), ([300, 200, 0], [300, 3])],
)
def test_other_sets_get_the_very_ratio_on_as_many_rows_as_it_allows(available, sizes):
    labels, order = np.repeat(range(len(available)), available), tail_order(np.array(available), 100, is_estimate=False)
    assert np.bincount(labels[long_tail(labels, len(available), 100, 0, order)]).tolist() == sizes


def test_a_ratio_that_no_class_is_large_enough_for_is_refused(run):
    assert "Lower the imbalance" in run("--datasets plain --r 1 --imbalance 100", exit_code=2).stderr


def test_the_refusal_gives_the_sizes_where_a_later_class_is_too_small():
    with pytest.raises(ValueError, match="classes of 240, 16, 16, 16 training rows"):
        tail_order(np.array([16, 240, 16, 16]), 100, is_estimate=False)


def test_each_seed_keeps_other_rows():
    labels = np.arange(300) % 3
    first, second = (long_tail(labels, 3, 4, seed) for seed in (0, 1))
    assert np.bincount(labels[first]).tolist() == [100, 50, 25] and not np.array_equal(first, second)


def test_groups_average_over_classes():
    assert [[len(group) for group in shot_groups(range(q)).values()] for q in (10, 100)] == [[3, 4, 3], [33, 34, 33]]
    labels, predictions = np.array([0, 1, 1, 1, 2, 4]), np.array([0, 1, 1, 1, 0, 0])
    assert shot_accuracies(predictions, labels, range(5)) == {"many": 1, "medium": 0.5, "few": 0}


@pytest.mark.parametrize("text", ["imbalance:100+r=3", "imbalance:2.5+noisy:0.2", "imbalance:10+instance-dependent"])
def test_the_spelling(text):
    assert str(parse_setting(text)) == text and CandidateSetting.read(text) == parse_setting(text)


@pytest.mark.slow
def test_runs_and_their_tables(run, cli):
    save_dataset("data", "folded", *blobs(203)[:2])
    run(
        "--datasets plain folded --methods proden ceiling --r 1 --imbalance 1 10 --tune 0 --epochs 3 --set batch_size=8"
    )
    tailed = [each for each in records().values() if each["identity"]["candidates"].startswith("imbalance:10+")]
    assert {each["identity"]["candidates"] for each in tailed} == {"imbalance:10+r=1", "imbalance:10+r=0"}
    fixed = [each for each in tailed if each["dataset"] == "plain"]
    assert len({each["split_hash"] for each in fixed}) == 1 and fixed[0]["total"] == 20
    trials = map(read_arrays, Path("runs/trials").iterdir())
    trial = next(each for each in trials if len(each["test"]) == 20 and len(each["train"]) < 83)
    labels = blobs(103)[1]
    sizes = np.bincount(labels[trial["train"]])
    assert sizes.max() == 10 * sizes.min()
    assert trial["candidates"][np.arange(len(trial["train"])), labels[trial["train"]]].all()
    assert accuracy_rows(cli)["plain", "r=1", "proden"]["status"] == "ok"
    assert cli("report").stdout.count("Few-shot accuracy") == 1
    (few,) = (each["shots"]["few"] for each in fixed if each["identity"]["candidates"].endswith("r=1"))
    rows = json.loads(cli("report", "--format", "json").stdout)["few_shot"]
    assert [row["mean"] for row in rows if (row["dataset"], row["method"]) == ("plain", "proden")] == [100 * few]
    assert "few_shot_mean" in cli("report", "--format", "csv").stdout


def test_a_ratio_below_one_and_a_set_with_candidates(run):
    assert "such as 100" in run("--datasets plain --imbalance 0.01", exit_code=2).stderr
    assert "changes nothing on toy" in run("--datasets toy --methods pl-knn --imbalance 10 --dry-run").stderr
