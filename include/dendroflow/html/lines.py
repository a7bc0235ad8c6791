"""Line charts for the pages of MLlib's algorithms."""

from collections.abc import Mapping
from typing import NamedTuple

from markupsafe import Markup
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from dendroflow.html.charts import canvas, to_svg
from dendroflow.html.palette import PALETTE


class Line(NamedTuple):
    name: str
    points: Mapping[int, float]
    colour: int = 0
    is_dashed: bool = False


def line_panels(panels: Mapping[str, list[Line]], across: str, is_log: bool = False) -> Markup:
    """A panel for each title, side by side, over one legend."""
    with canvas(3.3) as figure:
        legend = {}
        all_axes = figure.subplots(1, len(panels), squeeze=False)[0]
        for axes, (title, lines) in zip(all_axes, panels.items(), strict=True):
            for line in (each for each in lines if each.points):
                (legend[line.name],) = axes.plot(
                    list(line.points),
                    list(line.points.values()),
                    ".--" if line.is_dashed else ".-",
                    color=PALETTE[line.colour % len(PALETTE)],
                    linewidth=1 if line.is_dashed else 1.8,
                )
            axes.set(title=title, xlabel=across)
            axes.xaxis.set_major_locator(MaxNLocator(10, integer=True, min_n_ticks=1))
            values = [value for line in lines for value in line.points.values()]
            if is_log and values and 0 < 20 * min(values) < max(values):
                axes.set_yscale("log")
                axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
                axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
                axes.yaxis.set_minor_formatter(NullFormatter())
        if len(legend) > 1:
            figure.legend(legend.values(), legend, loc="outside lower center", ncols=4)
        return to_svg(figure)
