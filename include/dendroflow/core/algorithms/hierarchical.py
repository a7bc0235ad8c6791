"""The cuts of one exact tree."""

from collections.abc import Iterator, Sequence

from dendroflow.core import trees
from dendroflow.core.algorithms.fitter import Fitter
from dendroflow.core.rows import Ints


def fit(fitter: Fitter, ks: Sequence[int], linkage: str) -> Iterator[Ints]:
    tree = trees.linkage(fitter.points, linkage, runner=fitter.runner)
    return (trees.cut(tree, k) for k in ks)
