"""Bisecting k-means: a fit for each k, or one tree that is cut at them all."""

from dendroflow.spark.mllib.algorithms import Algorithm, Request
from dendroflow.spark.mllib.bisecting import bisect, by_gain, by_level
from dendroflow.spark.mllib.models import Splits
from dendroflow.spark.mllib.points import Points


def plain(points: Points, request: Request) -> Splits:
    return by_level(bisect(points, request.k, request.iterations, request.seed, collapsed=False))


def quick(points: Points, request: Request) -> Splits:
    # A level costs the same passes whether all its clusters are split or only the largest.
    leaves = 1 << (request.greatest_k - 1).bit_length()
    shared = leaves, request.iterations, request.seed
    tree = points.once(("tree", *shared), lambda: by_gain(bisect(points, *shared, collapsed=True)))
    return tree.first(request.k)


ALGORITHM = Algorithm("bisecting k-means", plain, quick)
