"""MLlib's online LDA, started from a matrix factorisation, and the coherence of its topics."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer

from dendroflow.core.rows import Floats, Ints
from dendroflow.spark.jvm import Handle
from dendroflow.spark.jvm.fits import online_lda, topic_shares
from dendroflow.spark.jvm.vectors import cache, from_driver, uncache
from dendroflow.spark.session import get_spark

TOP_WORDS = 10
_START_DOCUMENTS = 20_000
_BATCH_DOCUMENTS = 4096
_DOCUMENTS_A_PARTITION = 10_000


class Topics(NamedTuple):
    words: Floats
    """Shape (topics, words). Each row adds up to 1."""
    model: Handle

    def top_words(self) -> Ints:
        return np.argsort(-self.words, axis=1, kind="stable")[:, :TOP_WORDS]


class Corpus:
    """Word counts, as (documents, words), cached for MLlib. No document may be empty."""

    def __init__(self, counts: csr_array) -> None:
        self.counts = counts
        tasks = max(4, counts.shape[0] // _DOCUMENTS_A_PARTITION)
        self._documents = cache(from_driver(get_spark().sparkContext, counts, tasks))

    def close(self) -> None:
        uncache(self._documents)

    def fit(self, k: int, passes: int, seed: int) -> Topics:
        share = min(_BATCH_DOCUMENTS / self.counts.shape[0], 1.0)
        start, steps = self._start(k, seed), round(passes / share)
        words, model = online_lda(self._documents, start, share, steps, seed)
        return Topics(words / words.sum(axis=1, keepdims=True), model)

    def shares(self, topics: Topics) -> Floats:
        """Each document's share of each topic, as (documents, topics)."""
        return topic_shares(topics.model, self._documents)

    def _start(self, k: int, seed: int) -> Floats:
        """Word counts by topic. From random ones, LDA often splits one subject and joins two."""
        size = self.counts.shape[0]
        sample = self.counts[
            np.sort(np.random.default_rng(seed).permutation(size)[:_START_DOCUMENTS])
        ]
        weighted = TfidfTransformer(sublinear_tf=True).fit_transform(sample)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            shares = NMF(k, init="nndsvda", max_iter=60, random_state=seed).fit_transform(weighted)
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
        return (sample.T @ shares).T * size / sample.shape[0] + 1 / k


def coherence(counts: csr_array, top_words: Ints) -> Floats:
    """For each topic, the mean normalised pointwise mutual information of its top words.

    From -1, where no two share a document, to 1, where they only occur together. Topics that
    list the same pair share its credit, or copies of a good topic would raise the mean.
    """
    columns, scores = counts.tocsc(), []
    for words in top_words:
        occurs = (columns[:, words] > 0).astype(np.float64)
        together = (occurs.T @ occurs).toarray() / counts.shape[0]
        first, second = np.triu_indices(len(words), 1)
        both, alone = together[first, second], together.diagonal()
        with np.errstate(divide="ignore", invalid="ignore"):
            npmi = np.log(both / (alone[first] * alone[second])) / -np.log(both)
        npmi = np.select([both == 0, both == 1], [-1.0, 1.0], npmi)
        is_listed = (top_words[:, :, None] == words).any(axis=1)
        listings = (is_listed[:, first] & is_listed[:, second]).sum(axis=0)
        scores.append(np.minimum(npmi, npmi / listings).mean())
    return np.array(scores)
