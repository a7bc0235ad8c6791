"""Encodes documents as counts of their words."""

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

from dendroflow.errors import InputError

_WORD = r"\b[^\W\d_]{3,}\b"
_MANY_DOCUMENTS = 50


def count_words(texts: list[str], most: int, stop_words: list[str]) -> tuple[csr_array, list[str]]:
    """Counts as (documents, words), and the words. Those in one document or most tell nothing."""
    is_large = len(texts) >= _MANY_DOCUMENTS
    counter = CountVectorizer(
        token_pattern=_WORD,
        stop_words=sorted({*ENGLISH_STOP_WORDS, *map(str.lower, stop_words)}),
        min_df=2 if is_large else 1,
        max_df=0.6 if is_large else 1.0,
        max_features=most,
    )
    try:
        counts = counter.fit_transform(texts)
    except ValueError:
        raise InputError("no word of three letters or more tells the documents apart") from None
    return csr_array(counts, dtype=np.float64), counter.get_feature_names_out().tolist()
