"""A paper's experiments section from one or more studies: a short main text, and an appendix with all else."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from pllbench.reporting.bundle import findings, summaries
from pllbench.reporting.bundle.bibliography import dataset_reference, method_reference
from pllbench.reporting.bundle.manuscript import Manuscript
from pllbench.reporting.bundle.study import Study
from pllbench.reporting.families import families
from pllbench.reporting.figures.accuracy_vs_r import family_grids
from pllbench.reporting.figures.curves import convergence_figure, has_curves
from pllbench.reporting.figures.request import Drawings
from pllbench.reporting.figures.sensitivity import heat_maps, sensitivity_figure, sweeps_of
from pllbench.reporting.frame import Score
from pllbench.reporting.metrics import RECOVERY, TIME
from pllbench.reporting.phrases import grouped, listed, row_name, varying
from pllbench.reporting.pivots import counts_table
from pllbench.reporting.settings_table import choices, range_text
from pllbench.reporting.setup import (
    candidate_sentences,
    searched,
    setup_paragraph,
    shipped_sentences,
    test_sentences,
    training_sentences,
    tuning_sentences,
)
from pllbench.reporting.sweeps import swept_scores, value_text
from pllbench.reporting.tables import build_tables
from pllbench.training_keys import TRAINING_KEYS

MOST_LINES = 5  # The data sets of a figure in the main text.
KEY_WORDS = {"lr": "the learning rate", "weight_decay": "the weight decay", "batch_size": "the batch size"}


@dataclass(frozen=True)
class Section:
    studies: Sequence[Study]
    paper: Manuscript
    figures: Collection[str]  # The kinds to draw.
    draw: Callable[[Study], Drawings]  # A study's figures for the appendix.
    notify: Callable[[str], None]

    def files(self) -> dict[str, str | bytes]:
        compared = [study for study in self.studies if study.headline.tallies(study.headline.scores)]
        compared = compared or [study for study in self.studies if study.headline.scores]
        setup = [*self._setup(compared)]
        section = [r"\section{Experiments}\suppressfloats[t]", r"\input{setup}"]
        for study in compared:
            section += [rf"\subsection{{{self._title(study, compared)}}}", *self._results(study)]
        later: dict[str, list[str]] = {study.prefix: [] for study in self.studies}

        def first(write: Callable[[Study], Iterator[str]], studies: Sequence[Study]) -> list[str]:
            """Return the part of the first study that has one. Those of the others go to the appendix."""
            written = [(study, part) for study in studies if (part := [*write(study)])]
            for study, part in written[1:]:
                later[study.prefix] += part
            return written[0][1] if written else []

        section += first(self._recovery, compared)
        analysis = [*first(self._ablation, self.studies), *self._sensitivity(), *self._convergence()]
        if analysis := analysis + first(self._cost, compared):
            section += [r"\subsection{Further analysis}", *analysis]
        appendix = [part for study in self.studies for part in self._appendix(study, later[study.prefix])]
        return self.paper.finished(setup=setup, section=section, appendix=appendix)

    def _title(self, study: Study, among: Sequence[Study]) -> str:
        """Return a study's heading, with a number where several would read alike."""
        alike = [each.prefix for each in among if each.title == study.title]
        return study.title + (f", part {alike.index(study.prefix) + 1}" if len(alike) > 1 else "")

    def _setup(self, compared: Sequence[Study]) -> Iterator[str]:
        paper, scores = self.paper, [score for study in self.studies for score in study.headline.scores]
        scores = [score for score in scores if not score.stale] or [
            s for each in self.studies for s in each.report.scores
        ]
        datasets = {score.data.title: score.data for score in scores}
        reference, lines = paper.table(summaries.data_table(datasets.values()), "main-")
        sources = grouped(datasets.values(), lambda facts: dataset_reference(facts) or facts.title).values()
        cited = [  # Those of one source share its citation, which follows the last.
            paper.cited(each.title, dataset_reference(each)) if each is own[-1] else paper.text([each.title])
            for own in sources
            for each in own
        ]
        yield from (r"\subsection{Set-up}", rf"\paragraph{{Data sets.}} {reference} describes {listed(cited)}.", lines)

        rows = {row_name(score): score for score in scores}
        names = {name: paper.cited(name, method_reference(score.cell)) for name, score in rows.items()}
        ours = [names.pop(name) for name, score in rows.items() if score.cell.title == self.studies[0].ours]
        opening = f"We compare {listed(ours)} with" if ours and names else f"We evaluate {listed(ours)}".strip()
        remarks = [*grouped(scores, lambda score: score.cell.note), *shipped_sentences(scores)]
        yield rf"\paragraph{{Methods.}} {opening} {listed(names.values())}".rstrip() + f".\n{paper.text(remarks)}"

        protocols = [_protocol(study) for study in compared] or [[]]
        common = [sentence for sentence in protocols[0] if all(sentence in each for each in protocols)]
        yield rf"\paragraph{{Protocol.}} {paper.text([*common, 'The appendix has further details and results.'])}"
        for study, sentences in zip(compared, protocols, strict=False):
            if own := [sentence for sentence in sentences if sentence not in common]:
                yield rf"\paragraph{{{self._title(study, compared)}.}} {paper.text(own)}"

    def _results(self, study: Study) -> Iterator[str]:
        report, paper, shown = study.headline, self.paper, []
        if tabled := [score for score in report.scores if score.cell.candidates not in study.series_settings]:
            shown.append(paper.table(summaries.headline_table(report, tabled), study.prefix))
        if study.series and "accuracy-vs-r" in self.figures:
            plain = study.narrowed(study.is_rival, plain=True)
            series = [family for family in families(s for s in plain.scores if s.measured) if family.is_series]
            shown += self._drawn(f"{study.prefix}main-", family_grids(plain, series))
        if report.tallies(report.scores) and len({score.cell.candidates for score in report.scores}) > 1:
            table = counts_table(report, report.scores, report.keyed("main-win-tie-loss"), for_paper=True)
            shown.append(paper.table(table, study.prefix))
        yield from self._part("", shown, "the results", findings.comparison_findings(study.ours, report.scores))

    def _recovery(self, study: Study) -> Iterator[str]:
        report = study.narrowed(study.is_rival, RECOVERY)
        scores = [score for score in report.scores if score.measured and study.report.metric is not RECOVERY]
        if any(score.cell.title == study.ours for score in scores):
            yield r"\subsection{Recovery of the true labels}"
            shown = [self.paper.table(summaries.recovery_table(report, scores), f"{study.prefix}main-")]
            subject = "how often each method settles on the true label of a training example"
            yield from self._part("", shown, subject, findings.comparison_findings(study.ours, scores))

    def _ablation(self, study: Study) -> Iterator[str]:
        if not study.ablation:
            return
        variants, own_note = [score for score in study.ablation if score.test], study.ablation[0].cell.note
        changes = listed(
            f"“{title}” has {change}"
            for title, own in grouped(variants, lambda score: score.cell.title).items()
            if (change := varying(own, lambda score: _values(score.cell.variant)))
        )
        sentences = [f"{changes}."] if changes else []
        sentences += [note for score in variants if (note := score.cell.note.removeprefix(own_note).strip())]
        sentences += findings.ablation_findings(study.ours, variants)
        shown = [self.paper.table(summaries.ablation_table(study.report, study.ablation), study.prefix)]
        yield from self._part("Ablation", shown, "the variants", sentences)

    def _sensitivity(self) -> Iterator[str]:
        for study in self.studies if "sensitivity" in self.figures else ():
            report = study.narrowed(study.is_own, plain=True)
            blocks = _one_block_each([score for score in report.scores if score.cell.variant and score.measured])
            scores = [score for score in report.scores if score.block in blocks and score.measured]
            sweeps, first = sweeps_of(scores), [score for score in scores if score.block == blocks[0]]
            drawings = [("sensitivity", sensitivity_figure(report, sweeps))] if sweeps else []
            lines = [(sweep.key, [*sweep.points.values()]) for sweep in sweeps]
            lines += [(listed(swept.keys), swept.scores) for swept in swept_scores(first) if len(swept.keys) == 2]
            if shown := self._drawn(f"{study.prefix}main-", chain(drawings, heat_maps(report, first))):
                subject = f"the effect of the settings of {self.paper.text([study.ours])}"
                yield from self._part("Sensitivity", shown, subject, findings.sensitivity_findings(lines))

    def _convergence(self) -> Iterator[str]:
        for study in self.studies if "curves" in self.figures else ():
            own = [s for s in study.plain.scores if s.cell.method == study.plain.reference and has_curves(s)]
            if scores := [score for score in own if score.block in _one_block_each(own)]:
                shown = self._drawn("main-", iter([("convergence", convergence_figure(study.plain, scores))]))
                yield from self._part(
                    "Convergence", shown, "the course of training", findings.convergence_findings(scores)
                )
                return

    def _cost(self, study: Study) -> Iterator[str]:
        if scores := [score for score in study.narrowed(study.is_rival, TIME).scores if score.measured]:
            shown = [self.paper.table(summaries.cost_table(scores), f"{study.prefix}main-")]
            yield from self._part("Cost", shown, "the training times", findings.cost_findings(study.ours, scores))

    def _appendix(self, study: Study, parts: list[str]) -> Iterator[str]:
        yield rf"\section{{Details: {self._title(study, self.studies)}}}\suppressfloats[t]"
        yield from (self.paper.text([setup_paragraph(study.report)]), *parts)
        for table in build_tables(study.report):
            is_repeat = table.is_repeat or table.key == "data-sets" or self.paper.has_shown(table)
            _, lines = self.paper.table(table, study.prefix)
            yield "" if is_repeat else lines
        yield from (line for _, line in self._drawn(study.prefix, self.draw(study)))
        yield r"\clearpage"

    def _drawn(self, prefix: str, drawings: Drawings) -> list[tuple[str, str]]:
        shown = []
        for stem, figure in drawings:
            self.notify(f"Drawing figures/{prefix}{stem}.pdf")
            shown.append(self.paper.figure(prefix + stem, figure))
        return shown

    def _part(self, heading: str, shown: list[tuple[str, str]], subject: str, sentences: list[str]) -> Iterator[str]:
        """Yield the paragraph of one result, and then its floats."""
        start = [rf"\paragraph{{{heading}.}}"] if heading else []
        if shown:
            start.append(f"{listed(words for words, _ in shown)} show{'' if len(shown) > 1 else 's'} {subject}.")
        yield "\n".join([*start, self.paper.text(sentences)])
        yield "\n".join(lines for _, lines in shown)


def _protocol(study: Study) -> list[str]:
    scores = [score for score in study.headline.scores if not score.stale]
    own = [score for score in scores if score.cell.method == study.report.reference]
    facts = {"we search": varying(own, _ranges), "we set": varying(own, _own_settings)}
    settings = "; ".join(f"{verb} {text}" for verb, text in facts.items() if text)
    others = grouped((score for score in scores if score not in own), row_name).items()
    return [
        *candidate_sentences(scores),
        *training_sentences(scores),
        *tuning_sentences(scores),
        *([f"For {study.ours}, {settings}."] if settings else []),
        *(
            f"For {name}, we set {text}."
            for name, theirs in others
            if (text := varying(theirs, lambda score: _values(score.cell.variant | score.cell.overrides)))
        ),
        *grouped(scores, lambda score: score.metric.definition),
        *test_sentences(study.headline, scores),
    ]


def _ranges(score: Score) -> str:
    return listed(f"{KEY_WORDS.get(key, key)} in {range_text(each)}" for key, each in choices([score]).searched.items())


def _own_settings(score: Score) -> str:
    """State the settings of a user's method, or those of a built-in one that the command changed."""
    settings = score.cell.settings if score.cell.provenance else score.cell.variant | score.cell.overrides
    return _values({key: value for key, value in settings.items() if key not in (*TRAINING_KEYS, *searched(score))})


def _values(settings: dict[str, object]) -> str:
    return listed(f"{KEY_WORDS.get(key, key)} = {value_text(value)}" for key, value in settings.items())


def _one_block_each(scores: Sequence[Score]) -> list[tuple[str, str]]:
    """Return the middle block of each of the first few data sets."""
    blocks = grouped(grouped(scores, lambda score: score.block), lambda block: block[0]).values()
    return [own[(len(own) - 1) // 2] for own in blocks][:MOST_LINES]
