"""The report of a single-job pipeline, from the template that is named after its stage."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from dendroflow.html.lines import Line, line_panels
from dendroflow.html.page import render_page
from dendroflow.storage.runs import RunFolder


def render(folder: RunFolder, run_id: str) -> str:
    (result,) = folder.results()
    (fit,) = result.fits
    measures: dict[str, dict[int, float]] = defaultdict(dict)
    for figure in result.figures:
        measures[figure.measure][figure.k] = figure.value or 0
    values = {"run_id": run_id, "result": result, "fit": fit, "found": fit.details}
    template = f"{result.stage}.html"
    return render_page(
        __package__, template, **values, measures=measures, chart=_chart, series=_series
    )


def _chart(panels: Mapping[str, Mapping[int, float]], across: str) -> str:
    """A panel for each title that has enough points for a line."""
    lines = {title: [Line(title, points)] for title, points in panels.items() if len(points) > 1}
    return line_panels(lines, across) if lines else ""


def _series(records: list[dict[str, Any]], x: str, y: str) -> dict[int, float]:
    return {each[x]: each[y] for each in records}
