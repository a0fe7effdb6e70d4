"""One writer per format."""

from collections.abc import Callable

from pllbench.reporting.report import Report
from pllbench.reporting.writers.csv import write_csv
from pllbench.reporting.writers.html import write_html
from pllbench.reporting.writers.json import write_json
from pllbench.reporting.writers.latex import write_latex
from pllbench.reporting.writers.markdown import write_markdown

# By format: the name of its file, and the function that gives its text.
WRITERS: dict[str, tuple[str, Callable[[Report], str]]] = {
    "markdown": ("report.md", write_markdown),
    "latex": ("report.tex", write_latex),
    "csv": ("report.csv", write_csv),
    "json": ("report.json", write_json),
    "html": ("report.html", write_html),
}
