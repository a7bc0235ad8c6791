"""The report of power iteration, LDA or streaming k-means, from the template of that name."""

from collections import defaultdict

from dendroflow.html.lines import Line, line_panels
from dendroflow.html.page import render_page
from dendroflow.storage.records import StageResult
from dendroflow.storage.runs import RunFolder


def render_fit(package: str, folder: RunFolder, run_id: str) -> str:
    (result,) = folder.results()
    (fit,) = result.fits
    measures = _by_k(result)
    history = fit.details.get("history")
    panels: dict[str, dict[int, float]]
    if history is None:
        names: list[str] = [name for name in ("modularity", "coherence") if name in measures]
        panels, across = {name: measures[name] for name in names}, "k"
    else:
        titles = {"cohesion": "cohesion", "move": "farthest move of a centre"}
        panels = {t: {each["number"]: each[name] for each in history} for name, t in titles.items()}
        across = "file"
    lines = {title: [Line(title, points)] for title, points in panels.items() if len(points) > 1}
    return render_page(
        package,
        f"{result.stage}.html",
        run_id=run_id,
        result=result,
        fit=fit,
        found=fit.details,
        measures=measures,
        chart=line_panels(lines, across) if lines else "",
    )


def _by_k(result: StageResult) -> dict[str, dict[int, float]]:
    measures: dict[str, dict[int, float]] = defaultdict(dict)
    for figure in result.figures:
        measures[figure.measure][figure.k] = figure.value or 0
    return measures
