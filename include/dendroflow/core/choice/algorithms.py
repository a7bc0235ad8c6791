"""Fits each algorithm at any k, and shares the work that fits have in common."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.cluster import KMeans

from dendroflow.core.choice.assigners import Assigner, Gaussians, Nearest
from dendroflow.core.choice.density import cut_density_tree, density_tree
from dendroflow.core.choice.mixtures import SHAPES, Frame, Mixture, box_bic, fit_mixture
from dendroflow.core.choice.probes import COUNTS, Probes, place_probes
from dendroflow.core.choice.witnesses import spacing
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.runner import Runner
from dendroflow.core.trees import cut, linkage

TREES = ("ward", "average", "single")
MIXTURES = {f"mixture_{shape}": shape for shape in SHAPES}
DENSITIES = {f"density_{count}": count for count in (2, 5, 12, 40)}
ALGORITHMS = (*TREES, "kmeans", *MIXTURES, *DENSITIES)

MODEL_ROWS = 4000
"""Centres and covariances settle on fewer rows than valleys need."""
_PATIENCE = 3
_UNEQUAL_UNITS = 3


class Fit(NamedTuple):
    algorithm: str
    labels: Ints
    assign: Assigner | None = None
    """Labels new rows. Without it, they take the label of the nearest fitted row."""
    bic: float = np.nan
    icl: float = np.nan


class Fitter:
    def __init__(self, points: Floats, seed: int, runner: Runner, counts: Ints = COUNTS) -> None:
        self.points, self.seed, self.runner, self._counts = points, seed, runner, counts
        self._kept: dict[tuple[Any, ...], Any] = {}

    def fits(self, algorithm: str, ks: Sequence[int]) -> Iterator[Fit]:
        """A fit for each k. Mixtures stop once their BIC has stopped improving."""
        best, misses = np.inf, 0
        for k in ks:
            fit = self.fit(algorithm, k)
            if fit:
                yield fit
            if algorithm in MIXTURES:
                best, misses = (fit.bic, 0) if fit and fit.bic < best else (best, misses + 1)
                if misses > _PATIENCE:
                    return

    def fit(self, algorithm: str, k: int) -> Fit | None:
        """None where the algorithm cannot make k clusters of these rows."""
        if algorithm in TREES:
            return Fit(algorithm, cut(self._once(self._tree, algorithm), k))
        if algorithm in DENSITIES:
            tree = self._once(self._density_tree, DENSITIES[algorithm])
            return Fit(algorithm, cut_density_tree(tree, k))
        if k > self._model_places:
            return None
        if algorithm == "kmeans":
            centres = Nearest.of_centres(self._once(self._kmeans, k).cluster_centers_)
            return Fit(algorithm, centres(self.points), centres)
        return self._as_fit(algorithm, self._mixture(MIXTURES[algorithm], k))

    def best_mixture(self, k: int) -> Fit | None:
        fits = filter(None, (self.fit(algorithm, k) for algorithm in MIXTURES))
        return min(fits, key=lambda fit: fit.icl, default=None)

    def mixture_from(self, labels: Ints) -> Fit | None:
        """The best mixture that EM reaches from a partition of the points."""
        start = np.unique(labels[self._model_picks], return_inverse=True)[1]
        fits = (
            self._as_fit(algorithm, fit_mixture(self._framed, start, shape))
            for algorithm, shape in MIXTURES.items()
        )
        return min(filter(None, fits), key=lambda fit: fit.icl, default=None)

    def icl_lead(self, mixture: Fit, rival: Fit) -> float:
        """Vuong's test: how far one mixture's ICL is ahead, in standard errors over the rows."""
        assert isinstance(mixture.assign, Gaussians) and isinstance(rival.assign, Gaussians)
        ours, theirs = (
            each.log_joint(self._model_rows).max(axis=1) for each in (mixture.assign, rival.assign)
        )
        error = 2 * np.sqrt(len(ours)) * (ours - theirs).std()
        return float((rival.icl - mixture.icl) / max(error, 1.0))

    def single_cluster_icl(self, rival: Fit) -> float:
        """The ICL to beat: that of one Gaussian, or of one box if it fits better than the rival."""
        gaussians = filter(None, (self._mixture(shape, 1) for shape in SHAPES))
        box = box_bic(self._framed) + rival.icl - rival.bic
        return min([box, *(gaussian.icl for gaussian in gaussians)])

    @cached_property
    def probes(self) -> Probes:
        return place_probes(self.points, self.runner, self._counts)

    @cached_property
    def frame(self) -> Frame:
        return Frame(self._model_rows)

    @cached_property
    def _model_rows(self) -> Floats:
        return self.points[self._model_picks]

    @cached_property
    def _model_picks(self) -> Ints:
        """The rows for centres and covariances, less far strays, which would each take a centre."""
        order = np.random.default_rng(self.seed).permutation(len(self.points))
        picks = np.sort(order[:MODEL_ROWS])
        reach = spacing(self.points[picks], 4, self.runner)
        usual = np.quantile(reach, 0.98, method="lower")
        return picks[reach <= 3 * usual] if usual else picks

    @cached_property
    def _model_places(self) -> int:
        return len(np.unique(self._model_rows, axis=0))

    def _once(self, make: Callable[[Any], Any], argument: Any) -> Any:
        key = make.__name__, argument
        if key not in self._kept:
            self._kept[key] = make(argument)
        return self._kept[key]

    def _tree(self, method: str) -> Floats:
        return linkage(self.points, method, runner=self.runner)

    def _density_tree(self, count: int) -> Ints:
        return density_tree(self.probes, len(self.points), count)

    def _as_fit(self, algorithm: str, mixture: Mixture | None) -> Fit | None:
        if mixture is None:
            return None
        assign = self.frame.gaussians(mixture.model)
        return Fit(algorithm, assign(self.points), assign, mixture.bic, mixture.icl)

    @cached_property
    def _model_tree(self) -> Floats:
        return linkage(self._model_rows, "ward", runner=self.runner)

    def _kmeans(self, k: int) -> Any:
        """The better of two starts: Ward's clusters, and k-means++."""
        rows, ward = self._model_rows, cut(self._model_tree, k)
        centres = np.array([rows[ward == cluster].mean(axis=0) for cluster in range(k)])
        starts = (
            KMeans(k, init=i, n_init=1, random_state=self.seed) for i in (centres, "k-means++")
        )
        return min((start.fit(rows) for start in starts), key=lambda model: model.inertia_)

    @cached_property
    def _framed(self) -> Floats:
        return self.frame(self._model_rows)

    @cached_property
    def _standardised_tree(self) -> Floats | None:
        """A second start for mixtures, where some columns would drown the rest in k-means."""
        deviation = self._framed.std(axis=0)
        spread = (deviation * np.nan_to_num(self.frame.units, posinf=0))[deviation > 0]
        if not spread.size or spread.max() <= _UNEQUAL_UNITS * np.median(spread):
            return None
        standardised = self._framed[:, deviation > 0] / deviation[deviation > 0]
        return linkage(standardised, "ward", runner=self.runner)

    def _mixture(self, shape: str, k: int) -> Mixture | None:
        starts = [np.unique(self._once(self._kmeans, k).labels_, return_inverse=True)[1]]
        if k > 1 and self._standardised_tree is not None:
            starts.append(cut(self._standardised_tree, k))
        mixtures = filter(None, (fit_mixture(self._framed, start, shape) for start in starts))
        return min(mixtures, key=lambda mixture: mixture.icl, default=None)
