"""Exact trees beside the fastest peer.

python -m benchmarks.trees [headline | wide | large | others | small | start] [--rows N...]

--avx2 runs us, NumPy and BLAS as on a processor without AVX-512.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import cached_property, partial

import fastcluster
import numpy as np
import quitefastmst
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from benchmarks.metrics import condensed
from benchmarks.timing import rerun_without_avx512, timed
from benchmarks.tree_cases import CASES, case_rows
from benchmarks.tree_check import first_wrong_merge
from dendroflow import linkage
from dendroflow.core.trees.methods import METHODS

TRIAL_ROWS = 3_000
WIDE = "lognormal-40", "noise-128", "sentences"
VECTOR_METHODS = ("single", "ward", "centroid", "median")
LARGE = {20_000: ("average", "complete"), 50_000: ("average", "complete", "ward", "single")}


def by_blas(rows, metric):
    """The few lines that an expert would write. They lose digits between near rows."""
    if metric == "cosine":
        unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        left, right = np.c_[-unit, np.ones(len(rows))], np.c_[unit, np.ones(len(rows))]
        return condensed(len(rows), lambda a, b: left[a] @ right[b].T)
    lengths, ones = np.square(rows).sum(axis=1), np.ones(len(rows))
    left, right = np.c_[-2 * rows, lengths, ones], np.c_[rows, ones, lengths]

    def block(a, b):
        squares = left[a] @ right[b].T
        return np.sqrt(np.abs(squares, out=squares), out=squares)

    return condensed(len(rows), block)


class Peers:
    """The peers on one input. Each returns its seconds and its heights.

    fastcluster's and SciPy's `linkage` work on a condensed matrix, from `pdist` or from BLAS,
    whichever is quicker. That step is run once here, and its time is charged to every method.
    """

    def __init__(self, rows, metric):
        self.rows, self.metric = rows, metric

    @cached_property
    def _way(self):
        ways, some = {"pdist": pdist, "BLAS": by_blas}, self.rows[:1500]
        seconds = {name: timed(partial(ways[name], some, self.metric), 0.2)[0] for name in ways}
        return (name := min(seconds, key=seconds.get)), ways[name]

    @cached_property
    def condensed(self):
        return timed(partial(self._way[1], self.rows, self.metric), budget=1)

    def full_name(self, peer):
        return f"{self._way[0]}, then {peer}" if peer in ("fastcluster", "scipy") else peer

    def of(self, method):
        peers = {"fastcluster": self._fastcluster, "scipy": self._scipy}
        if method in VECTOR_METHODS:
            peers["fastcluster vector"] = self._vector
        if method == "single":
            trees = ("single_kd_tree", "sesqui_kd_tree") if self.rows.shape[1] <= 20 else ()
            for algorithm in ("brute", *trees):
                peers[f"quitefastmst {algorithm}"] = partial(self._spanning, algorithm)
        return {name: partial(peer, method) for name, peer in peers.items()}

    def _fastcluster(self, method):
        # It copies its input once whatever it is told, as it does the result of its own `pdist`.
        before, condensed = self.condensed
        call = partial(fastcluster.linkage, condensed, method, preserve_input=False)
        seconds, tree = timed(call, most=1)
        return before + seconds, tree[:, 2]

    def _scipy(self, method):
        seconds, tree = timed(partial(hierarchy.linkage, self.condensed[1], method), most=1)
        return self.condensed[0] + seconds, tree[:, 2]

    def _vector(self, method):
        seconds, tree = timed(partial(fastcluster.linkage_vector, self.rows, method), budget=1)
        return seconds, tree[:, 2]

    def _spanning(self, algorithm, _):
        seconds, edges = timed(partial(quitefastmst.mst_euclid, self.rows, algorithm=algorithm), 1)
        return seconds, edges[0]


def agreement(tree, heights, method, distances):
    if np.allclose(tree[:, 2], heights, rtol=1e-9, atol=1e-13):
        return "equal"
    wrong = first_wrong_merge(tree, distances(), method)
    if wrong is not None:
        raise SystemExit(f"{method}: merge {wrong} did not join a closest pair")
    return "closest pairs"


def compare(case, count, methods, metric="euclidean"):
    """Prints a line a method, and returns each method's ratio."""
    rows = case_rows(case, count)
    ours = {method: timed(partial(linkage, rows, method, metric)) for method in methods}
    trial, full, ratios = Peers(rows[:TRIAL_ROWS], metric), Peers(rows, metric), {}
    for method, (seconds, tree) in ours.items():
        # A trial picks the peer. Those with a space partition gain with size, so they always run.
        tried = {name: peer()[0] for name, peer in trial.of(method).items()}
        # SciPy chains on the same matrix as fastcluster, which is the quicker on a large one.
        winner = min(tried, key=tried.get).replace("scipy", "fastcluster")
        finalists = {winner} | {name for name in tried if "kd_tree" in name}
        # A peer without a matrix also gains, as the matrix outgrows the cache.
        finalists |= {
            name for name in tried if "vector" in name and tried[name] < 2 * tried[winner]
        }
        results = {name: full.of(method)[name]() for name in finalists}
        best = min(results, key=lambda name: results[name][0])
        theirs, heights = results[best]
        check = agreement(tree, heights, method, partial(pdist, rows, metric))
        ratios[method] = theirs / seconds
        print(
            f"{case:14}{count:7,} {method:9}{seconds:8.3f} s  {full.full_name(best):28}"
            f"{theirs:8.3f} s{ratios[method]:8.1f}×  heights: {check}",
            flush=True,
        )
    return ratios


def python(code, **variables):
    """Seconds and output of a new interpreter."""
    started = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", code], env=os.environ | variables)
    return time.perf_counter() - started, output


def headline():
    """Average and complete linkage at 20,000 × 20, with the peak memory of a whole process."""
    compare("generated-20", 20_000, ("average", "complete"))
    for method in "average", "complete":
        _, peak = python(
            "from benchmarks import timing, tree_cases; import dendroflow;"
            f"dendroflow.linkage(tree_cases.case_rows('generated-20', 20_000), {method!r});"
            "print(timing.own_peak_bytes())"
        )
        print(f"{method}: peak memory of the process {int(peak) / 1e6:.0f} MB")


def _summarise(what, ratios):
    print(
        f"{what}: geometric mean {statistics.geometric_mean(ratios):.1f}×, least {min(ratios):.1f}×"
    )


def wide(*counts):
    """Data that no bound prunes. Sentence vectors go by cosine, but for Ward."""
    ratios = []
    for count in counts or LARGE:
        for case in WIDE:
            if case == "sentences":
                ratios += compare(case, count, ("average", "complete"), "cosine").values()
            methods = ("ward",) if case == "sentences" else ("average", "complete", "ward")
            ratios += compare(case, count, methods).values()
    _summarise("wide data", ratios)


def large(*counts):
    """Every case at 20,000 and 50,000 rows. The peers need 20 GB and about half an hour."""
    found = [compare(case, count, LARGE[count]) for count in counts or LARGE for case in CASES]
    _summarise("average and complete", [it[key] for it in found for key in ("average", "complete")])


def others():
    """The methods that `large` leaves out, at 10,000 rows."""
    for case in CASES:
        compare(case, 10_000, ("weighted", "centroid", "median"))


def _small_ratio(rows, method, metric):
    given = pdist(rows) if metric == "precomputed" else rows
    seconds, tree = timed(partial(linkage, given, method, metric), budget=0.25)
    name = metric.replace("precomputed", "euclidean")
    peers = [partial(fastcluster.linkage, preserve_input=False)]
    if given is rows and method in VECTOR_METHODS:
        peers.append(fastcluster.linkage_vector)
    results = [timed(partial(peer, given, method, name), budget=0.25) for peer in peers]
    agreement(tree, results[0][1][:, 2], method, partial(pdist, rows, name))
    return min(theirs for theirs, _ in results) / seconds


def small():
    """Every method and metric on every case at 1,000 and 3,000 rows, beside fastcluster."""
    for count in 1_000, 3_000:
        ratios = defaultdict(list)
        for case in CASES:
            rows = case_rows(case, count)
            for method in METHODS:
                others = ("sqeuclidean", "cityblock", "cosine") if method in METHODS[:4] else ()
                for metric in "euclidean", *others, "precomputed":
                    ratios[method, metric].append((_small_ratio(rows, method, metric), case))
        for (method, metric), found in ratios.items():
            mean, (least, case) = statistics.geometric_mean(dict(found)), min(found)
            print(
                f"{count:6,} {method:9}{metric:12} mean {mean:5.1f}×, least {least:4.2f}× ({case})"
            )


def start():
    """A new process that imports the package and clusters 1,000 rows."""
    rows = "import numpy; X = numpy.random.default_rng(0).random((1000, 20));"
    ours = rows + "import dendroflow as d; d.cut(d.linkage(X), 7)"
    theirs = rows + (
        "from sklearn.cluster import AgglomerativeClustering as A; A(7, linkage='average').fit(X)"
    )
    with tempfile.TemporaryDirectory() as cache:
        first, _ = python(ours, NUMBA_CACHE_DIR=cache)
        later, _ = timed(partial(python, ours, NUMBA_CACHE_DIR=cache))
    peer, _ = timed(partial(python, theirs))
    print(f"first process {first:.2f} s, later {later:.2f} s, scikit-learn {peer:.2f} s")
    print(f"a later process takes {later / peer:.2f} of scikit-learn's time")


def compile_kernels():
    for method in METHODS:
        for rows in case_rows("uniform-2", 9_000), pdist(case_rows("uniform-2", 50)):
            linkage(rows, method)
    for method in "average", "complete":
        linkage(case_rows("noise-128", 14_000), method)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (headline, wide, large, others, small, start)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--rows", type=int, nargs="+", default=(), choices=LARGE)
    parser.add_argument("--avx2", action="store_true")
    arguments = parser.parse_args()
    if arguments.avx2:
        rerun_without_avx512()
    compile_kernels()
    parts[arguments.part](*arguments.rows)
