"""Charts as inline SVG."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import matplotlib
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dendroflow.html.palette import GREY, PALETTE

DENDROGRAM_LEAVES = 50
_WIDTH = 10.5


@contextmanager
def canvas(height: float) -> Iterator[Figure]:
    with matplotlib.rc_context(
        {
            "svg.fonttype": "none",
            "svg.hashsalt": "dendroflow",
            "text.parse_math": False,
            "font.size": 9,
            "axes.titlesize": 10,
            "axes.edgecolor": GREY,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.prop_cycle": cycler(color=PALETTE),
            "legend.frameon": False,
            "figure.facecolor": "none",
            "axes.facecolor": "none",
        }
    ):
        yield Figure(figsize=(_WIDTH, height), layout="constrained")


def to_svg(figure: Figure) -> Markup:
    file = io.StringIO()
    figure.savefig(
        file, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    text = file.getvalue()
    return Markup(text[text.index("<svg") :])


def share_bars(panels: Mapping[str, pd.DataFrame]) -> Markup:
    """A panel of bars for each frame of shares: a group for each row, a colour for each column."""
    rows = max(len(frame) for frame in panels.values())
    with canvas(0.9 + 0.4 * rows) as figure:
        all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axes, (title, shares) in zip(all_axes, panels.items(), strict=True):
            thickness = 0.8 / shares.shape[1]
            for place, (name, values) in enumerate(shares.items()):
                middles = np.arange(len(shares)) - 0.4 + (place + 0.5) * thickness
                bars = axes.barh(middles, values, thickness, label=name)
                axes.bar_label(bars, fmt="{:.0%}", padding=3, fontsize=8)
            axes.set(title=title, xlim=(0, 1.08), ylim=(len(shares) - 0.4, -0.6))
            axes.set_yticks(range(len(shares)), shares.index)
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
        return to_svg(figure)


def index_curves(
    curves: Mapping[str, pd.DataFrame],
    chosen: Mapping[str, Mapping[str, int]],
    marked_k: int | None,
) -> Markup:
    """A panel for each index. `curves[algorithm]` has a row for each k and a column an index.

    `chosen[algorithm][index]` is the k to ring.
    """
    indexes = list(next(iter(curves.values())).columns)
    rows = -(-len(indexes) // 4)
    with canvas(0.4 + 1.9 * rows) as figure:
        for place, index in enumerate(indexes):
            axes = figure.add_subplot(rows, 4, place + 1, title=index, xlabel="k")
            for turn, (algorithm, scores) in enumerate(curves.items()):
                # Rings of different sizes stay visible where the choices agree.
                colour, ring = PALETTE[turn], 13 - 4 * turn
                axes.plot(scores.index, scores[index], ".-", color=colour, label=algorithm)
                if k := chosen[algorithm].get(index):
                    axes.plot(k, scores[index][k], "o", ms=ring, mfc="none", color=colour)
            if marked_k is not None:
                axes.axvline(marked_k, color=GREY, linestyle=":", label="true k", zorder=0)
            axes.margins(0.08, 0.12)
            axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
        return to_svg(figure)


def dendrogram(matrix: np.ndarray, rows: int, k: int, counted: str = "rows") -> Markup:
    """The top of a tree, which may have been stopped early, coloured by its cut into `k`."""
    first_drawn = min(max(rows - max(DENDROGRAM_LEAVES, k), 0), len(matrix))
    leaves, colours = _walk(matrix, rows, first_drawn, k)
    tops = {leaf: (float(place), 0.0) for place, leaf in enumerate(leaves)}
    links = {}
    for merge in range(first_drawn, len(matrix)):
        left, right, height, _ = matrix[merge]
        (x1, y1), (x2, y2) = tops[int(left)], tops[int(right)]
        tops[rows + merge] = ((x1 + x2) / 2, height)
        links[rows + merge] = [(x1, y1), (x1, height), (x2, height), (x2, y2)]
    sizes = [str(1 if leaf < rows else int(matrix[leaf - rows, 3])) for leaf in leaves]
    with canvas(2.9) as figure:
        axes = figure.add_subplot(xlabel=f"{counted} under each leaf", ylabel="merge height")
        axes.add_collection(LineCollection(list(links.values()), colors=[*map(colours.get, links)]))
        axes.autoscale()
        axes.set(xlim=(-1, len(leaves)), ylim=(0, None))
        axes.set_xticks(range(len(leaves)), sizes, fontsize=7, rotation=90)
        for label, leaf in zip(axes.get_xticklabels(), leaves, strict=True):
            label.set_color(colours[leaf])
        return to_svg(figure)


def _walk(
    matrix: np.ndarray, rows: int, first_drawn: int, k: int
) -> tuple[list[int], dict[int, str]]:
    """The drawn leaves from left to right, and each drawn node's colour."""
    roots = np.setdiff1d(np.arange(rows + len(matrix)), matrix[:, :2].astype(np.int64))
    stack = [(int(root), GREY) for root in roots]
    leaves, colours, clusters = [], {}, 0
    while stack:
        node, colour = stack.pop()
        if colour == GREY and node < 2 * rows - k:
            colour, clusters = PALETTE[clusters % len(PALETTE)], clusters + 1
        colours[node] = colour
        if node < rows + first_drawn:
            leaves.append(node)
        else:
            stack += [(int(child), colour) for child in matrix[node - rows, 1::-1]]
    return leaves, colours
