"""The sources of methods and data sets. In references.bib, the comment above an entry names what it is for."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from pllbench.names import folder_name
from pllbench.reporting.writers.latex_text import escape
from pllbench.results.plan import Cell, DatasetFacts


class Reference(NamedTuple):
    key: str
    entry: str


def method_reference(cell: Cell) -> Reference | None:
    """Return a method's entry, or one in the words of its `citation`."""
    name = cell.variant_of or cell.method
    if not cell.is_users and name in references():
        return references()[name]
    if not cell.citation:
        return None
    # BibTeX counts escaped braces too.
    key, text = folder_name(name), escape(cell.citation.replace("{", "(").replace("}", ")"))
    return Reference(key, f"@misc{{{key},\n  key = {{{key}}},\n  note = {{{text}}},\n}}")


def dataset_reference(facts: DatasetFacts) -> Reference | None:
    return None if facts.is_users else references().get(f"data:{facts.name}")


@cache
def references() -> dict[str, Reference]:
    found: dict[str, Reference] = {}
    for block in Path(__file__).with_name("references.bib").read_text(encoding="ascii").strip().split("\n\n"):
        comment, entry = block.split("\n", 1)
        key = entry[entry.index("{") + 1 : entry.index(",")]
        found |= dict.fromkeys(comment.split()[1:], Reference(key, entry))
    return found
