"""The comparison's report: the paper's tables and figures, rebuilt, and each algorithm's scores."""

from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import NamedTuple

from markupsafe import Markup

from dendroflow.html.lines import Line, line_panels
from dendroflow.html.page import render_page
from dendroflow.pipelines.experiment import paper
from dendroflow.pipelines.experiment.comparison_settings import ComparisonConfig
from dendroflow.pipelines.experiment.sweeps import (
    COMPARISON,
    GENERATED,
    ITERATIONS,
    Cell,
    Input,
    as_csv,
    cells,
    read_inputs,
    read_sweep,
)
from dendroflow.sources.uci import KNOWN
from dendroflow.storage.runs import RunFolder


class Series(NamedTuple):
    """A column group of a table, and a line of a figure, by k or by iteration limit."""

    title: str
    ours: Mapping[int, Cell]
    published: Mapping[int, paper.PaperFigures]
    colour: int = 0


class ReportTable(NamedTuple):
    caption: str
    across: str
    series: list[Series]
    figure: Markup | None = None
    figure_name: str = ""

    @property
    def steps(self) -> list[int]:
        return sorted({step for each in self.series for step in each.ours or each.published})


class _Results:
    """One data set's cells."""

    def __init__(self, folder: RunFolder, config: ComparisonConfig, source: Input) -> None:
        self.source, self.by_k, self.by_limit = source, [], []
        for colour, name in enumerate(config.algorithms):
            sweep = read_sweep(folder, name, source.dataset)
            title = sweep.title if sweep else name
            ours = {cell.k: cell for cell in cells(folder, name, source, config.over_k())}
            is_alike = config.iterations == paper.ITERATIONS
            self.by_k.append(Series(title, ours, self._published(name, ours, is_alike), colour))
            if found := cells(folder, name, source, config.over_limits(name)):
                ours, k = {cell.iterations or 0: cell for cell in found}, config.ks[0]
                published = self._published(paper.BY_LIMIT, ours, (name, k) == ("kmeans", 10))
                title = f"{title} by iteration limit, k = {k}"
                self.by_limit.append(
                    Series(title, ours, published, len(config.algorithms) + colour)
                )
        self.kmeans = self.by_k[:1] if "kmeans" in config.algorithms else []

    def _published(
        self, column: str, ours: Mapping[int, Cell], is_alike: bool
    ) -> dict[int, paper.PaperFigures]:
        values = paper.TABLES.get((self.source.known_as or "", column), {}) if is_alike else {}
        return {step: value for step, value in values.items() if step in ours}

    @property
    def caption(self) -> str:
        source = self.source
        size = f"{source.rows:,} rows × {source.columns:,} columns"
        if source.origin == GENERATED:
            return f"Generated data, {size}"
        if not source.known_as:
            return f"{source.origin}, {size}"
        known = KNOWN[source.known_as]
        part = (
            "" if source.rows == known.rows else f": a sample, where the paper has {known.rows:,}"
        )
        return f"{known.title}, {size}{part}"

    def table(self, series: list[Series], across: str, figures: tuple[int, int]) -> ReportTable:
        number = paper.FIGURES.get(self.source.known_as or "")
        name = (
            f"Figure {number}" if number in figures else "As in Figures {} and {}".format(*figures)
        )
        return ReportTable(self.caption, across, series, _figure(series, across), name)

    def means(self) -> dict[str, tuple[float, float]]:
        """Each algorithm's mean cohesion and seconds a k, where it gave every k."""
        means = {}
        for series in self.by_k:
            found = list(series.ours.values())
            if all(cell.state == "success" for cell in found):
                seconds = fmean(cell.seconds or 0 for cell in found)
                share = len(found) if found[0].timed == "sweep" else 1
                means[series.title] = fmean(cell.cohesion or 0 for cell in found), seconds / share
        return means


def render(folder: RunFolder, run_id: str) -> str:
    """The page, from whatever fits have ended. Its cells are also stored as the CSV files."""
    prepared = folder.result("prepare")
    config = ComparisonConfig.parse(prepared.config)
    results = [_Results(folder, config, source) for source in read_inputs(folder)]
    found = _cells_of(series for each in results for series in each.by_k)
    by_limit = _cells_of(series for each in results for series in each.by_limit)
    folder.write_text(COMPARISON, as_csv(found))
    folder.write_text(ITERATIONS, as_csv(by_limit))
    whole = {
        each.known_as
        for each in (result.source for result in results)
        if each.known_as and each.rows == KNOWN[each.known_as].rows
    }
    first = [
        each.table(each.kmeans + each.by_limit, "k, or the iteration limit", (2, 3))
        for each in results
        if each.kmeans + each.by_limit
    ]
    second = [each.table(each.by_k, "k", (4, 5)) for each in results]
    for name in (name for name in KNOWN if name not in whole):
        (first if (name, paper.BY_LIMIT) in paper.TABLES else second).append(_unreproduced(name))
    return render_page(
        __package__,
        "comparison.html",
        run_id=run_id,
        config=config,
        results=results,
        first=first,
        second=second,
        lost=sum(cell.state != "success" for cell in found),
        versions=prepared.versions,
    )


def _cells_of(all_series: Iterable[Series]) -> list[Cell]:
    return [cell for series in all_series for cell in series.ours.values()]


def _unreproduced(name: str) -> ReportTable:
    titles = {
        "kmeans": "k-means",
        paper.BY_LIMIT: "k-means by iteration limit",
        "bisecting_kmeans": "bisecting k-means",
    }
    series = [
        Series(title, {}, paper.TABLES[name, column])
        for column, title in titles.items()
        if (name, column) in paper.TABLES
    ]
    known = KNOWN[name]
    return ReportTable(
        f"{known.title}, {known.rows:,} rows (Figure {paper.FIGURES[name]})", "k", series
    )


def _figure(all_series: list[Series], across: str) -> Markup:
    times, cohesions = [], []
    for title, ours, published, colour in all_series:
        done = {step: cell for step, cell in ours.items() if cell.state == "success"}
        seconds = {step: cell.seconds or 0 for step, cell in done.items()}
        plain = {step: cell.plain_cohesion or cell.cohesion or 0 for step, cell in done.items()}
        theirs = f"{title}, paper"
        times += [
            Line(title, seconds, colour),
            Line(theirs, {step: each.seconds for step, each in published.items()}, colour, True),
        ]
        cohesions += [
            Line(title, plain, colour),
            Line(theirs, {step: each.cohesion for step, each in published.items()}, colour, True),
        ]
    return line_panels({"training time, s": times, "cohesion": cohesions}, across, is_log=True)
