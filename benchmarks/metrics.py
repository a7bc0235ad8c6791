"""Average linkage under each further metric, beside the fastest peer.

python -m benchmarks.metrics [dense | sparse | large-sparse | ordering] [--rows N] [--only CASE...]
"""

import argparse
import time
from functools import partial

import fastcluster
import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from benchmarks import metric_cases as cases
from benchmarks.timing import own_peak_bytes, rerun_without_avx512, timed
from benchmarks.tree_check import first_wrong_merge
from dendroflow import linkage

TRIAL_ROWS = 2_000
BLOCK_ROWS = 256


def condensed(count, block):
    """From block(own, later): the distances between two ranges of rows. No pair is taken twice."""
    distances, filled = np.empty(count * (count - 1) // 2), 0
    for start in range(0, count, BLOCK_ROWS):
        for at, row in enumerate(block(slice(start, start + BLOCK_ROWS), slice(start, None)), 1):
            distances[filled : (filled := filled + len(row) - at)] = row[at:]
    return distances


def correlation_by_blas(rows):
    unit = rows - rows.mean(axis=1, keepdims=True)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    return condensed(len(rows), lambda a, b: 1 - unit[a] @ unit[b].T)


def hamming_by_blas(rows):
    width = rows.shape[1]
    if rows.dtype == bool:
        signs = rows * np.float32(2) - 1
        return condensed(len(rows), lambda a, b: (width - signs[a] @ signs[b].T) / 2) / width
    hot = np.eye(rows.max() + 1, dtype=np.float32)[rows].reshape(len(rows), -1)
    return condensed(len(rows), lambda a, b: width - hot[a] @ hot[b].T) / width


def jaccard_by_blas(rows):
    ones, sizes = rows.astype(np.float32), rows.sum(axis=1).astype(float)

    def block(a, b):
        both = ones[a] @ ones[b].T
        return 1 - both / (sizes[a, None] + sizes[b] - both)

    return condensed(len(rows), block)


def haversine_by_blas(rows):
    """The law of cosines, which errs by up to 1e-8 between near places."""
    (cos_lat, cos_lon), (sin_lat, sin_lon) = np.cos(rows.T), np.sin(rows.T)
    unit = np.column_stack([cos_lat * cos_lon, cos_lat * sin_lon, sin_lat])
    return condensed(len(rows), lambda a, b: np.arccos(np.clip(unit[a] @ unit[b].T, -1, 1)))


def gower_by_pdist(table):
    """Manhattan distances of the numbers, and BLAS for the categories and for the gaps."""
    numbers, others = table.select_dtypes(float), table.select_dtypes(exclude=float)
    numbers = ((numbers - numbers.min()) / (numbers.max() - numbers.min())).to_numpy()
    hot = np.column_stack(
        [c.eq(v).fillna(False) for _, c in others.items() for v in c.dropna().unique()]
    ).astype(np.float32)
    sums, gaps = pdist(np.nan_to_num(numbers), "cityblock"), np.isnan(numbers)
    if not table.isna().any(axis=None):
        sums += condensed(len(table), lambda a, b: others.shape[1] - hot[a] @ hot[b].T)
        return np.divide(sums, table.shape[1], out=sums)
    # Against a gap that was filled with 0, a number added itself to the sum.
    left = np.hstack([others.notna(), -hot, -np.nan_to_num(numbers), -1.0 * gaps])
    right = np.hstack([others.notna(), hot, gaps, np.nan_to_num(numbers)])
    known = table.notna().to_numpy(np.float32)
    sums += condensed(len(table), lambda a, b: left[a] @ right[b].T)
    sums /= condensed(len(table), lambda a, b: known[a] @ known[b].T)
    return np.maximum(sums, 0, out=sums)


def cosine_by_sparse_product(rows):
    return condensed(
        rows.shape[0], lambda a, b: np.maximum(1 - (rows[b] @ rows[a].T).toarray().T, 0)
    )


DENSE = {
    "correlation-50": (partial(cases.profiles, columns=50), correlation_by_blas),
    "chebyshev-20": (partial(cases.profiles, columns=20), None),
    "hamming-256-bits": (partial(cases.fingerprints, columns=256), hamming_by_blas),
    "hamming-40-codes": (partial(cases.answers, columns=40), hamming_by_blas),
    "jaccard-1024": (partial(cases.fingerprints, columns=1024), jaccard_by_blas),
    "haversine": (cases.places, haversine_by_blas),
    "gower-16": (partial(cases.mixed_table, columns=16, missing=0), gower_by_pdist),
    "gower-16-gaps": (partial(cases.mixed_table, columns=16, missing=0.05), gower_by_pdist),
}
SPARSE = {"cosine-tf-idf": (partial(cases.documents, columns=50_000), cosine_by_sparse_product)}


def agreement(tree, heights, distances, metric):
    # The peer's haversine is the less exact of the two.
    if np.allclose(tree[:, 2], heights, rtol=1e-9, atol=2e-8 if metric == "haversine" else 1e-13):
        return "equal"
    if (wrong := first_wrong_merge(tree, distances, "average")) is not None:
        raise SystemExit(f"{metric}: merge {wrong} did not join a closest pair")
    return "closest pairs"


def compare(name, make, recipe, count, peers):
    """A trial picks the quickest way to the distances. Returns the quickest of `peers` on those."""
    metric, rows, trial = name.split("-")[0], make(count), make(TRIAL_ROWS)
    linkage(rows, metric=metric)  # Compiles.
    seconds, tree = timed(partial(linkage, rows, metric=metric), budget=2, most=5)

    ways = {recipe.__name__.split("_by_")[1]: recipe} if recipe else {}
    if name in DENSE and metric not in ("haversine", "gower"):
        ways["pdist"] = partial(pdist, metric=metric)
    way = min(ways, key=lambda way: timed(partial(ways[way], trial), budget=0.3)[0])
    before, distances = timed(partial(ways[way], rows), most=1)
    trees = {peer: timed(partial(peers[peer], distances, "average"), most=1) for peer in peers}
    peer = min(trees, key=lambda peer: trees[peer][0])
    theirs = before + trees[peer][0]
    check = agreement(tree, trees[peer][1][:, 2], distances, metric)
    print(
        f"{name:18}{count:7,}{seconds:8.3f} s  {way + ', ' + peer:28}{theirs:8.3f} s"
        f"{theirs / seconds:7.1f}×  heights: {check}",
        flush=True,
    )
    return {peer: peers[peer]}


def large_sparse(count):
    rows = cases.documents(count, 50_000)
    started = time.perf_counter()
    linkage(rows, "average", "cosine")
    print(
        f"{count:,} × 50,000 with {rows.nnz:,} values: {time.perf_counter() - started:.1f} s, "
        f"and {own_peak_bytes() / 1e9:.2f} GB at the peak of the whole process"
    )


def ordering(count):
    rows = cases.profiles(count, 10)
    distances = squareform(pdist(rows))
    linkage(rows[:500], optimal_ordering=True)
    for name, call in ("ours", linkage), ("scipy", hierarchy.linkage):
        seconds, tree = timed(partial(call, rows, "average", optimal_ordering=True), budget=1)
        leaves = hierarchy.leaves_list(tree)
        length = distances[leaves[:-1], leaves[1:]].sum()
        print(f"{name:6}{count:7,}{seconds:8.2f} s  path along the leaves {length:.1f}")


def main():
    sizes = {"dense": 20_000, "sparse": 20_000, "large-sparse": 100_000, "ordering": 3_000}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=sizes, default="dense")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--only", nargs="+", choices=DENSE | SPARSE)
    parser.add_argument("--avx2", action="store_true", help="as without AVX-512")
    arguments = parser.parse_args()
    if arguments.avx2:
        rerun_without_avx512()
    count = arguments.rows or sizes[arguments.part]
    if arguments.part in ("dense", "sparse"):
        # Their time depends on the size of the matrix, so only the first case tries both.
        peers = {"fastcluster": fastcluster.linkage, "scipy": hierarchy.linkage}
        for name, case in (DENSE if arguments.part == "dense" else SPARSE).items():
            if name in (arguments.only or [name]):
                peers = compare(name, *case, count, peers)
    else:
        (ordering if arguments.part == "ordering" else large_sparse)(count)


if __name__ == "__main__":
    main()
