"""LDA: each topic's top words and each document's topics, at the most coherent k."""

import time
from contextlib import closing
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa

from dendroflow.core.rows import Floats
from dendroflow.errors import InputError
from dendroflow.pipelines.topics.settings import LdaConfig
from dendroflow.preparation.word_counts import count_words
from dendroflow.sources.documents import read_documents
from dendroflow.spark.mllib.lda import Corpus, Topics, coherence
from dendroflow.storage.arrays import write_columns
from dendroflow.storage.records import Figure, Fit, Outcome
from dendroflow.storage.runs import RunFolder

ALGORITHM = "lda"
DOCUMENTS = "documents.parquet"
TOPICS = "topics.parquet"


def run(config: LdaConfig, folder: RunFolder) -> Outcome:
    location = config.documents or ""
    name = PurePosixPath(location).name
    ids, texts, notes = read_documents(location, config.column, config.id, config.encoding)
    counts, words = count_words(texts, config.vocabulary, config.stop_words)
    has_words = np.diff(counts.indptr) > 0
    counts = counts[has_words]
    if not (ks := [k for k in config.ks if k <= min(counts.shape)]):
        sizes = "{:,} documents with {:,} words".format(*counts.shape)
        raise InputError(f"{name}: {sizes} are too few for {config.ks[0]} topics")

    about: dict[str, Any] = {"algorithm": ALGORITHM, "dataset": name, "size": len(ids)}
    figures, fits, scores, began = [], {}, {}, time.perf_counter()
    with closing(Corpus(counts)) as corpus:
        corpus.fit(ks[0], 1, config.seed)  # The JVM compiles LDA outside any fit's time.
        for k in ks:
            started = time.perf_counter()
            fits[k] = corpus.fit(k, config.iterations, config.seed)
            found = {"train_seconds": time.perf_counter() - started}
            scores[k] = coherence(counts, fits[k].top_words())
            found["coherence"] = scores[k].mean()
            figures += [Figure(measure=m, value=v, k=k, **about) for m, v in found.items()]
            folder.tell(f"{k} topics: coherence {found['coherence']:.3f}")
        chosen = max(ks, key=lambda k: scores[k].mean())
        shares = np.zeros((len(ids), chosen))
        shares[has_words] = corpus.shares(fits[chosen])

    top = _write_topics(folder, fits[chosen], words)
    _write_documents(folder, ids, shares, has_words)
    details = {
        "k": chosen,
        "words": len(words),
        "top_words": top,
        "coherences": scores[chosen].tolist(),
        "sizes": np.bincount(shares[has_words].argmax(axis=1), minlength=chosen).tolist(),
        "examples": [
            list(map(str, ids.take(np.argsort(-column)[:3]).to_pylist())) for column in shares.T
        ],
        "unlabelled": int((~has_words).sum()),
        "notes": notes,
    }
    seconds = time.perf_counter() - began
    fit = Fit(algorithm=ALGORITHM, dataset=name, rows=len(ids), seconds=seconds, details=details)
    return Outcome(fits=[fit], figures=figures)


def _write_topics(folder: RunFolder, topics: Topics, words: list[str]) -> list[list[str]]:
    top = topics.top_words()
    topic, rank = np.indices(top.shape).reshape(2, -1)
    named = np.array(words)[top]
    weights = np.take_along_axis(topics.words, top, axis=1).ravel()
    columns = {"topic": topic, "rank": rank + 1, "word": named.ravel(), "weight": weights}
    write_columns(folder, TOPICS, columns)
    return named.tolist()


def _write_documents(
    folder: RunFolder, ids: pa.Array, shares: Floats, has_words: np.ndarray
) -> None:
    columns = {"id": ids, "topic": pa.array(shares.argmax(axis=1), pa.int32(), mask=~has_words)}
    for topic, share in enumerate(shares.T):
        columns[f"topic_{topic}"] = pa.array(share, mask=~has_words)
    reasons = np.full(len(ids), "it has no word of the vocabulary")
    write_columns(folder, DOCUMENTS, columns | {"reason": pa.array(reasons, mask=has_words)})
