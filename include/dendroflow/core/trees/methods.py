"""The seven linkage methods, and how each measures the distance between clusters."""

from typing import Any, NamedTuple

from dendroflow.core.formulas import CHEBYSHEV, Formula
from dendroflow.core.lanes import below, inlined, maximum, minimum, routine
from dendroflow.core.rows import SQUARED, Floats, one_of
from dendroflow.core.sparse_tiles import SparseNorm
from dendroflow.core.tiles import Norm, ranking_norm

METHODS = ("single", "complete", "average", "weighted", "ward", "centroid", "median")
SINGLE, COMPLETE, AVERAGE, WEIGHTED, WARD, CENTROID, MEDIAN = range(7)
_ALIASES = {"min": "single", "max": "complete", "avg": "average"}


class Rule(NamedTuple):
    """A method, and the norm in which the engine works for it."""

    method: int
    norm: Norm

    @property
    def is_reducible(self) -> bool:
        """Whether a merged cluster is never nearer to a third than both of its parts were."""
        return self.method < CENTROID

    @property
    def needs_points(self) -> bool:
        """Whether centres and one number a cluster fall short of giving the distance."""
        return self.method == COMPLETE or (self.is_mean and self.norm != SQUARED)

    @property
    def needs_matrix(self) -> bool:
        """Whether it moves centres at every merge, which only dense rows can afford."""
        return not self.is_reducible and isinstance(self.norm, SparseNorm)

    @property
    def is_mean(self) -> bool:
        return self.method in (AVERAGE, WEIGHTED)

    @property
    def is_convex(self) -> bool:
        """Whether a cluster's farthest point from anywhere is a corner of its hull."""
        return isinstance(self.norm, int) or self.norm == Formula(CHEBYSHEV)


def method_name(method: str) -> str:
    return one_of(method, "method", METHODS, _ALIASES)


def check_defined(method: str, metric: str) -> None:
    if METHODS.index(method) >= WARD and metric not in ("euclidean", "precomputed"):
        raise ValueError(f"{method} linkage is defined for euclidean distance only, not {metric}")


def rule_for(method: str, norm: Norm) -> Rule:
    """Only a mean needs roots or arcs of its terms: the others take them from the heights."""
    rule = Rule(METHODS.index(method), norm)
    return rule if rule.is_mean else rule._replace(norm=ranking_norm(norm))


@routine
def share_of(method: int, weight: float, other: float) -> float:
    """How much a part counts in the cluster that it forms with another."""
    return 0.5 if method in (WEIGHTED, MEDIAN) else weight / (weight + other)


@routine
def from_centres(method: int, distance: Any, terms: Any) -> Any:
    """The distance between clusters from that of their centres and the sum of their terms.

    Under Ward a cluster's term is 1 / (2 weight). Otherwise it is the mean squared distance
    to its centre, or 0. Where the rule needs points, the result is a lower bound.
    """
    return distance / terms if method == WARD else distance + terms


@inlined
def is_within(method: int, distances: Any, terms: Any, radius: Any) -> bool:
    """Whether `from_centres` is below the radius in any lane, told without a division."""
    return below(distances, radius * terms if method == WARD else radius - terms) != 0


def loosest_term(method: int, terms: Floats) -> float:
    """A term that gives a lower bound for these clusters and for any union of them."""
    return float(terms.max() if method == WARD else terms.min())


@routine
def move_centre(centre: Floats, other: Floats, share: float) -> float:
    """Moves a centre a share of the way to another. Returns their squared distance before."""
    squares = 0.0
    for column in range(len(centre)):
        difference = other[column] - centre[column]
        centre[column] += share * difference
        squares += difference * difference
    return squares


@routine
def union_term(
    method: int, weights: tuple[float, float], terms: tuple[float, float], squares: float
) -> float:
    """The term of the union of two clusters whose centres lie √squares apart."""
    if method >= WARD:
        return 0.5 / (weights[0] + weights[1]) if method == WARD else 0.0
    a, b = share_of(method, weights[0], weights[1]), share_of(method, weights[1], weights[0])
    return a * terms[0] + b * terms[1] + a * b * squares


@routine
def lance_williams(
    method: int, to_a: Any, to_b: Any, between: float, weights: tuple[float, float, Any]
) -> Any:
    """The distances from the union of A and B to lanes of clusters C, given the three weights."""
    a, b, c = weights
    if method == SINGLE:
        return minimum(to_a, to_b)
    if method == COMPLETE:
        return maximum(to_a, to_b)
    if method == WARD:
        return ((a + c) * to_a + (b + c) * to_b - c * between) / (a + b + c)
    share_a, share_b = share_of(method, a, b), share_of(method, b, a)
    mean = share_a * to_a + share_b * to_b
    return mean - share_a * share_b * between if method >= CENTROID else mean
