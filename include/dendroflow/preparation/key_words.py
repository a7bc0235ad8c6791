"""The words that set each cluster's texts apart from the others."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from dendroflow.sources.numbers import as_text

_WORD = r"\b[^\W\d_]{2,30}\b"
# What scikit-learn's list of stop words has too many, and too few.
_CONTENT = "amount bill call fire interest mill move name system top"
_FILLERS = (
    "aren couldn did didn does doesn don got hasn haven isn just ll mr need said says shouldn tell "
    "ve want wasn won wouldn"
)
_VOCABULARY, _LETTERS = 30_000, 2000
_CANDIDATES = 30


class KeyWord(NamedTuple):
    word: str
    inside: float
    """The share of the cluster's texts that have it."""
    outside: float


def key_words(
    cells: pa.ChunkedArray, labels: np.ndarray, count: int, weights: np.ndarray | None = None
) -> dict[int, list[KeyWord]]:
    """For each cluster, those that are both common in it and rare elsewhere, the best first.

    Example:
        >>> texts = pa.chunked_array([["lost card", "my card", "the rate", "rate of today"]])
        >>> key_words(texts, np.array([0, 0, 1, 1]), 1)[1]
        [KeyWord(word='rate', inside=1.0, outside=0.0)]
    """
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer  # It is slow.

    ids, codes = np.unique(labels, return_inverse=True)
    texts = [(text or "")[:_LETTERS] for text in as_text(cells).to_pylist()]
    counter = CountVectorizer(
        token_pattern=_WORD,
        stop_words=sorted((ENGLISH_STOP_WORDS - {*_CONTENT.split()}) | {*_FILLERS.split()}),
        binary=True,
        min_df=2,
        max_features=_VOCABULARY,
    )
    try:
        counts, words = counter.fit_transform(texts), counter.get_feature_names_out().tolist()
    except ValueError:  # No word occurs twice.
        return {id_: [] for id_ in ids.tolist()}
    weights = np.ones(len(codes)) if weights is None else weights
    members = csr_array((weights, codes, np.arange(len(codes) + 1))).T
    held, sizes = (members @ counts).toarray(), np.bincount(codes, weights)[:, None]
    others = np.maximum(sizes.sum() - sizes, 1)
    inside, outside = held / sizes, (held.sum(axis=0) - held) / others
    # One text's worth of a word may be chance.
    lifts = np.log((inside + 0.01) / (outside + 0.01)).clip(0)
    merits = (held - 1).clip(0) / sizes * lifts**2
    found: dict[int, list[KeyWord]] = {}
    for at, id_ in enumerate(ids.tolist()):
        chosen = found[id_] = []
        for place in np.argsort(-merits[at], kind="stable")[:_CANDIDATES]:
            word = words[place]
            is_new = not any(_share_stem(word, each.word) for each in chosen)
            if merits[at, place] > 0 and is_new:
                chosen.append(KeyWord(word, float(inside[at, place]), float(outside[at, place])))
        del chosen[count:]
    return found


def _share_stem(one: str, other: str) -> bool:
    """As card and cards, or currency and currencies, but not java and javascript."""
    short, long = sorted([one, other], key=len)
    stem = short[:-1] if len(short) > 4 else short
    return len(stem) > 2 and long.startswith(stem) and len(long) - len(stem) <= 4
