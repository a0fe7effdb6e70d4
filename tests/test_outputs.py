"""No command replaces a file that pllbench did not write, or that was edited since."""

import os
from pathlib import Path

import pytest

COMMANDS = {
    "report --format latex --out paper": "paper/report.tex",
    "bundle --figures none --out paper": "paper/section.tex",
    "export --out paper": "paper/trials.csv",
    "plot --figures curves --out paper": "paper/curves-toy-natural.pdf",
}


@pytest.fixture
def experiment(run):
    run("--datasets toy --methods proden --protocol quick --epochs 2 --name quick")


@pytest.mark.parametrize("command", COMMANDS)
def test_only_unedited_output_is_replaced(experiment, cli, run, command):
    path = Path(COMMANDS[command])
    path.parent.mkdir()
    path.write_text("mine")
    refused = cli(*command.split())
    assert (refused.exit_code, list(path.parent.iterdir()), path.read_text()) == (2, [path], "mine")
    assert f"{path} was not written by" in refused.stderr

    path.unlink()
    assert cli(*command.split()).exit_code == 0
    run("--datasets toy --methods cc --protocol quick --epochs 2 --name quick")
    assert cli(*command.split()).exit_code == 0

    path.write_text("edited")
    refused = cli(*command.split())
    assert (refused.exit_code, path.read_text()) == (2, "edited")
    assert "was edited" in refused.stderr


def test_fit_replaces_a_model_and_nothing_else(run, cli):
    command = ["fit", "toy", "--method", "pl-knn", "--tune", "0", "--out"]
    Path("pets.csv").write_text("mine")
    refused = cli(*command, "pets.csv")
    assert (refused.exit_code, Path("pets.csv").read_text()) == (2, "mine")
    assert "Fitting" not in refused.stderr
    Path("m").touch()
    assert [cli(*command, "m").exit_code for _ in range(2)] == [0, 0]


def test_a_report_from_before_the_ledger_is_backed_up_in_the_default_folder(experiment, cli):
    Path("reports/quick").mkdir(parents=True)
    Path("reports/quick/report.md").write_text("old, and perhaps edited")
    assert cli("report").stdout == Path("reports/quick/report.md").read_text(encoding="utf-8")
    assert Path("reports/quick/.pllbench-backup/report.md").read_text() == "old, and perhaps edited"
    Path("reports/quick/report.csv").write_text("mine")
    assert cli("report", "--format", "csv").exit_code == 2


@pytest.mark.parametrize(("age", "exit_code"), [(-60, 0), (60, 2)])
def test_a_bundle_from_before_the_ledger_is_replaced_unless_it_was_edited(experiment, cli, age, exit_code):
    Path("paper").mkdir()
    Path("paper/section.tex").write_text("old")
    Path("paper/.pllbench-bundle").write_text("section.tex")
    written = Path("paper/.pllbench-bundle").stat().st_mtime
    os.utime("paper/section.tex", (written + age, written + age))
    assert cli("bundle", "--figures", "none", "--out", "paper").exit_code == exit_code
    assert (Path("paper/section.tex").read_text() == "old") == (exit_code == 2)


@pytest.mark.parametrize("command", [command for command in COMMANDS if not command.startswith("bundle")])
def test_output_from_before_the_ledger_is_backed_up_in_any_folder(experiment, cli, command):
    path = Path(COMMANDS[command])
    old = {
        ".tex": b"% Needs \\usepackage{booktabs,amssymb,graphicx}\n",
        ".csv": b"trial,dataset,candidates,seed,fold\n",
        ".pdf": b"%PDF-1.4\n<< /Creator (Matplotlib v3.11.2) >>",
    }[path.suffix]
    path.parent.mkdir()
    path.write_bytes(old)
    result = cli(*command.split())
    assert (result.exit_code, Path("paper/.pllbench-backup", path.name).read_bytes()) == (0, old)
    assert ".pllbench-backup" in result.stderr


def test_a_later_file_beside_a_report_from_before_the_ledger_is_the_users(experiment, cli):
    Path("paper").mkdir()
    Path("paper/report.tex").write_text("% Needs \\usepackage{booktabs,amssymb,graphicx}\n")
    os.utime("paper/report.tex", (0, 0))
    Path("paper/setup.tex").write_text("mine")
    assert cli("report", "--format", "latex", "--out", "paper").exit_code == 2
    assert Path("paper/setup.tex").read_text() == "mine"
