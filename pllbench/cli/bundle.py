"""`pllbench bundle`: the experiments section of a paper."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from pllbench.cli.options import ListCommand, ListOption, folder_options, notify
from pllbench.cli.plot import FIGURES, figure_modules, width_option
from pllbench.cli.reading import Presentation, choice_options, read_report, table_options, view_report
from pllbench.cli.report import warn_of_gaps
from pllbench.errors import InputError
from pllbench.names import resolve_name
from pllbench.outputs import OutputFolder

if TYPE_CHECKING:
    from pllbench.reporting.bundle.manuscript import Illustration
    from pllbench.reporting.figures.request import FigureRequest

SUBJECTS = {"curves": "Learning curves on ", "accuracy-vs-r": "Results against r on ", "sensitivity": "Sensitivity of "}


@click.command(cls=ListCommand)
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="Folder to write into.")
@choice_options
@table_options
@click.option(
    "--figures",
    cls=ListOption,
    metavar="NAME...",
    help=f"Any of {', '.join(FIGURES)}, or none.  [default: all that the experiment allows but tsne]",
)
@width_option
@folder_options
def bundle(out: Path, figures: tuple[str, ...], width: float, data_dir: Path, runs_dir: Path, **chosen: Any) -> None:
    """Write an experiment as a LaTeX section, with what a reviewer needs to repeat it.

    OUT/main.tex compiles. Without --extra it has the settings and, given two blocks, the ranks. Like `report`, it
    reads the runs folder alone.
    """
    named = {resolve_name(text, [*FIGURES, "all", "none"], "figure") for text in figures}

    from pllbench.reporting.bundle.manuscript import manuscript
    from pllbench.reporting.bundle.reproduction import reproduction
    from pllbench.reporting.figures.request import FigureRequest
    from pllbench.reporting.ranks import rank_methods
    from pllbench.reporting.report import users_method
    from pllbench.results.store import RunStore

    store, view = RunStore(runs_dir), Presentation(**chosen)
    first = read_report(store, view)
    if view.reference is None and (own := users_method(first)):
        notify(f"The reference is your method, {own}. Choose another with --reference.")
        view = replace(view, reference=own)
    if not view.extras:
        view = replace(view, extras=("settings", "ranks") if len(rank_methods(first).blocks) > 1 else ("settings",))
    read_record = cache(store.read_record)  # Tables, figures and copies agree, even while runs finish.
    plain, latex = (view_report(first.experiment, read_record, view, for_latex) for for_latex in (False, True))
    warn_of_gaps(plain, runs_dir)
    illustrations = _illustrations(FigureRequest(plain, store, bool(view.methods), notify), named, width)
    files = manuscript(latex, illustrations, notify)
    files |= reproduction(plain.experiment, read_record, _given_flags(), notify)
    folder = OutputFolder(out, "bundle")
    folder.write(files)
    folder.remove_others(files)
    click.echo(out / "main.tex")
    notify("In its folder, compile it with: pdflatex main; bibtex main; pdflatex main; pdflatex main")


def _illustrations(request: "FigureRequest", named: set[str], width: float) -> list["Illustration"]:
    from pllbench.reporting.bundle.manuscript import Illustration
    from pllbench.reporting.figures.canvas import figure_style, without_notes
    from pllbench.reporting.figures.request import NotDrawable

    kinds = [kind for kind in FIGURES if (named & {kind, "all"} if named else kind != "tsne")]
    illustrations = []
    with figure_style(width):
        for kind in kinds:
            try:
                for stem, figure in figure_modules()[kind].draw(request):
                    pdf, notes = without_notes(figure)
                    caption = f"{SUBJECTS.get(kind, '')}{figure.get_label()}."
                    illustrations.append(Illustration(stem, pdf, caption, notes, width))
            except NotDrawable as lack:
                if kind in named:
                    raise InputError(f"The experiment lacks the data for {kind}. {lack}") from None
    return illustrations


def _given_flags() -> list[str]:
    """Return the flags that this command was given, except the experiment and the folders."""
    context, words = click.get_current_context(), []
    for option in context.command.params:
        name = option.name or ""
        is_given = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        if is_given and name not in ("name", "out", "data_dir", "runs_dir"):
            values = context.params[name] if option.multiple else [context.params[name]]
            words += [option.opts[0] if value is True else f"{option.opts[0]}={value}" for value in values]
    return words
