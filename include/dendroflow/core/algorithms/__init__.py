"""Every clustering algorithm: its name, where its code is, and where it takes part.

To add one, write a function of `(fitter, ks)` that yields, for each k, a model or the labels of
`fitter.points`, and give it a line in `ALGORITHMS`. Settings and DAGs read this module, so it
imports no numeric library, and an entry's code loads on first use.
"""

from collections.abc import Callable, Mapping
from enum import Flag, auto
from functools import partial
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple


class Use(Flag):
    CANDIDATE = auto()
    """Among the candidates of `choose_k`, and so of a table whose `algorithm` is auto."""
    TABLE = auto()
    """A value of a table's `algorithm`."""
    STUDY = auto()
    COMPARISON = auto()
    ALL = CANDIDATE | TABLE | STUDY | COMPARISON


class AlgorithmEntry(NamedTuple):
    title: str
    code: str
    """The function or class that fits, as `module:name`."""
    uses: Use = Use.ALL
    takes: Literal["fitter", "spark", "tree"] = "fitter"
    """How that code is called.

    fitter: `(fitter, ks)`, on rows in memory. A row labelled -1 joins the nearest cluster.
    spark: `(points)`, on a stored data set. It is a subclass of `MllibAlgorithm`.
    tree: `(folder, dataset, tree_config, checkpoints)`, giving a tree to cut at any k.
    """
    options: Mapping[str, Any] = {}
    """Further keyword arguments of that code."""
    votes: bool = True
    """Whether a candidate's agreement is measured against this algorithm's partitions."""

    def load(self) -> Callable[..., Any]:
        return partial(resolve_name(self.code), **self.options)


def _local(title: str, code: str, uses: Use = Use.CANDIDATE, **options: Any) -> AlgorithmEntry:
    return AlgorithmEntry(title, f"{__name__}.{code}", uses, options=options)


def _specialist(title: str, code: str, **options: Any) -> AlgorithmEntry:
    """It suits few tables, so its partitions say little about the others'."""
    return _local(title, code, **options)._replace(votes=False)


def _mllib(title: str, code: str, uses: Use = Use.TABLE | Use.COMPARISON) -> AlgorithmEntry:
    return AlgorithmEntry(title, f"dendroflow.spark.mllib.{code}", uses, "spark")


_AHC = "dendroflow.spark.stored_trees:fit_stored_tree"

# Of two candidates that tie, the earlier wins.
ALGORITHMS = {
    "ahc": AlgorithmEntry("AHC", _AHC, ~Use.CANDIDATE, "tree"),
    "ward": _local("Ward linkage", "hierarchical:fit", linkage="ward"),
    "average": _specialist("average linkage", "hierarchical:fit", linkage="average"),
    "single": _specialist("single linkage", "hierarchical:fit", linkage="single"),
    "kmeans": _local("k-means", "kmeans:fit", Use.CANDIDATE | Use.TABLE),
    "mixture": _local("Gaussian mixture", "mixtures:fit_best", Use.TABLE),
    "mixture_tied": _local("mixture, tied covariances", "mixtures:fit", shape="tied"),
    "mixture_diag": _specialist("mixture, diagonal covariances", "mixtures:fit", shape="diag"),
    "mixture_full": _local("mixture, full covariances", "mixtures:fit", shape="full"),
    "latent_classes": _local("latent classes", "latent_classes:fit", Use.CANDIDATE | Use.TABLE),
    "spectral": _local(
        "spectral clustering", "neighbour_graph:fit_spectral", Use.CANDIDATE | Use.TABLE
    ),
    "walks": _local("tree of random walks", "neighbour_graph:fit_walks"),
    "smoothed_ward": _local("Ward linkage of smoothed vectors", "smoothing:fit", Use.TABLE),
    "density_2": _specialist("density tree, 2 rows a ball", "density:fit", ball_rows=2),
    "density_5": _specialist("density tree, 5 rows a ball", "density:fit", ball_rows=5),
    "density_12": _specialist("density tree, 12 rows a ball", "density:fit", ball_rows=12),
    "density_40": _specialist("density tree, 40 rows a ball", "density:fit", ball_rows=40),
    "mllib_kmeans": _mllib("k-means", "kmeans:MllibKMeans"),
    "mllib_bisecting_kmeans": _mllib(
        "bisecting k-means", "bisecting:MllibBisectingKMeans", ~Use.CANDIDATE
    ),
    "mllib_gaussian_mixture": _mllib("Gaussian mixture", "mixture:MllibGaussianMixture"),
}


def algorithms_for(use: Use) -> dict[str, AlgorithmEntry]:
    """The entries that take part there, by name. Experiments leave out the prefix `mllib_`."""
    is_experiment = use in Use.STUDY | Use.COMPARISON
    return {
        name.removeprefix("mllib_") if is_experiment else name: entry
        for name, entry in ALGORITHMS.items()
        if use in entry.uses
    }
