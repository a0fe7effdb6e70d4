"""Which table of the appendix a table corresponds to. It needs TERIAL, and the appendix's sets and candidates."""

from pllbench.candidates.setting import INSTANCE_DEPENDENT, NATURAL
from pllbench.reporting.published.appendix import APPENDIX, APPENDIX_TABLES, TERIAL, appendix, lacks_independence_loss
from pllbench.reporting.report import Grid, Report, Total
from pllbench.results.experiment import Experiment
from pllbench.results.plan import ProtocolTable


def is_about_appendix(experiment: Experiment) -> bool:
    """An experiment with a method of the user's is about that method."""
    built_in = {name for name, facts in experiment.datasets.items() if not facts.is_users}
    on_its_data = not built_in.isdisjoint([*appendix()["datasets"], *appendix()["image_sets"]])
    return on_its_data and TERIAL in experiment.methods and not any(cell.is_users for cell in experiment.cells)


def tables_to_offer(experiment: Experiment) -> list[ProtocolTable]:
    """Those that the protocol has and the experiment lacks. The appendix's are offered only where it is about them."""
    unwanted = () if is_about_appendix(experiment) else (*APPENDIX_TABLES, *appendix()["win_tie_loss"])
    return [table for table in experiment.lacking_tables if table.candidates not in unwanted]


def accuracy_citation(report: Report, grid: Grid) -> list[str]:
    if TERIAL not in grid.methods or not _is_covered(report, grid):
        return []
    others = [score.cell for score in grid.scores.values() if score.cell.role != "ceiling"]
    others = [cell for cell in others if cell.method != TERIAL]
    if grid.setting == INSTANCE_DEPENDENT and others and all(map(lacks_independence_loss, others)):
        return _corresponds_to("Table 9")
    if others and all(cell.role == "control" or cell.variant_of for cell in others):
        return []
    number = APPENDIX_TABLES.get(grid.setting)
    return _corresponds_to(f"Table {number}" if number else "the accuracies behind Table 5")


def counts_citation(report: Report, total: Total) -> list[str]:
    is_covered = all(grid.setting in appendix()["win_tie_loss"] and _is_covered(report, grid) for grid in total.grids)
    return _corresponds_to("Table 5") if report.reference == TERIAL and is_covered else []


def facts_citation(report: Report, grid: Grid) -> list[str]:
    return _corresponds_to("Table 7") if TERIAL in grid.methods and _is_covered(report, grid) else []


def _is_covered(report: Report, grid: Grid) -> bool:
    if not (report.is_of_accuracy and is_about_appendix(report.experiment)):
        return False
    if grid.setting == NATURAL:
        return set(grid.datasets) <= set(appendix()["datasets"])
    has_setting = grid.setting in (INSTANCE_DEPENDENT, *appendix()["win_tie_loss"])
    return has_setting and set(grid.datasets) <= set(appendix()["image_sets"])


def _corresponds_to(what: str) -> list[str]:
    return [f"Corresponds to {what} of {APPENDIX}."]
