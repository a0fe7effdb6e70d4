from pathlib import Path

import pytest

from pllbench.planning.protocol import SHIPPED, load_protocol, shipped_protocols
from tests.support import records

MINE = """# Café
datasets = ["TOY"]
seed = 4

[real-world]
methods = ["LW", "pl_knn"]
folds = 3
tune = 0
epochs = 2
train_examples = 40
settings.lw = { beta = 1, lr = 0.5 }

[dataset.toy]
settings.lw.loss = "cross-entropy"
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r\n")]
)
def test_a_users_protocol_runs_however_it_was_saved(run, encoding, newline):
    Path("mine.toml").write_text(MINE, encoding=encoding, newline=newline)
    assert "Experiment  mine\n" in run("--protocol mine.toml").stdout
    assert len(records()) == 6
    lw = next(record for record in records().values() if record["identity"]["method"] == "lw")
    expected = {"beta": 1, "loss": "cross-entropy", "lr": 0.5, "epochs": 2, "backbone": "linear"}
    assert expected.items() <= lw["identity"]["settings"].items()
    assert (lw["identity"]["seed"], lw["train_examples"]) == (4, 40)


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped_protocols())
def test_a_copy_of_a_shipped_protocol_means_the_same(name, tmp_path):
    (tmp_path / "copy.toml").write_bytes((SHIPPED / f"{name}.toml").read_bytes())
    shipped, copy = load_protocol(name, str), load_protocol(str(tmp_path / "copy.toml"), str)
    for dataset, kind in (("mnist", "images"), ("cifar10", "images"), ("lost", "real-world"), ("digits", "tabular")):
        assert shipped.section(dataset, kind) == copy.section(dataset, kind)


def test_the_paper_protocol_picks_backbones_by_image_size():
    paper = load_protocol("paper", str)
    assert [paper.section(name, "images").backbone for name in ("kmnist", "svhn")] == ["mlp-bn", "resnet32"]
    assert load_protocol("quick", str).section("svhn", "images").generator["backbone"] == "mlp"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no settings"),
        ("[images\n", "line 1"),
        ("[imagse]\nepochs = 1", "Did you mean 'images'"),
        ("images = 3", "images = 3 is not valid"),
        ("[images]\nepoch = 1", "Did you mean 'epochs'"),
        ("[images]\nepochs = -1", "[images]: epochs = -1"),
        ("[images]\nmethods = []", "at least 1 item"),
        ("[images]\nmethods = ['nope']", "Unknown method 'nope'"),
        ("[images]\ngenerator.rule = 'x'", "'valen' or 'printed'"),
        ("[images]\nsettings.lw.gamma = 1", "settings.lw: Unknown setting 'gamma'"),
        ("[real-world]\ncandidates = ['r=3']", "keep their own candidates"),
        ("datasets = ['lots']", "Did you mean 'lost'"),
        ("[images]\nsearch.lr = { low = 0, high = 1 }", "greater than 0"),
        ("[images]\nsearch.lr = { low = 2, high = 1 }", "low <= high"),
        ("[images]\nsearch.lw.beta = [-1]", "beta = -1"),
        ("[images]\nsearch.lw = [1]", "table of ranges"),
        ("[images]\nsearch.beta = [1]", "training key or method"),
        ("[variants.rc]\nmethod = 'rc'", "name of its own"),
        ("[variants.mine]\ntitle = 'Mine'", "method is missing"),
        ("extends = 'x'", "protocol to extend"),
    ],
)
def test_a_broken_protocol_names_the_file_and_the_fault(run, text, message):
    Path("broken.toml").write_text(text)
    error = run("--protocol broken.toml", exit_code=2).stderr
    assert "broken.toml" in error
    assert message in error
