"""Describes each cluster by the words that set it apart, and by its typical texts."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from dendroflow.core.rows import Ints
from dendroflow.pipelines.table.report.profiles import Profile, ProfileSample, Trait
from dendroflow.pipelines.table.report.summaries import Phrase
from dendroflow.preparation.key_words import KeyWord, key_words
from dendroflow.preparation.plan import Plan
from dendroflow.preparation.vector_features import kept_shares, read_texts
from dendroflow.storage.parts import Parts

_WORDS, _SUMMARY_WORDS, _TYPICAL, _LETTERS = 8, 5, 3, 300


class TextProfile(NamedTuple):
    """One column of texts in one cluster."""

    column: str
    words: list[KeyWord]
    typical: list[str]

    @property
    def phrase(self) -> Phrase:
        words = ", ".join(each.word for each in self.words[:_SUMMARY_WORDS])
        return Phrase(self.column, f"{self.column}: ", words)


def profile_texts(table: Parts, sample: ProfileSample, plan: Plan) -> dict[int, list[TextProfile]]:
    found: dict[int, list[TextProfile]] = {int(each): [] for each in np.unique(sample.labels)}
    for name in plan.texts:
        texts = read_texts(table.take(sample.places, [name])[name], plan.missing_words)
        is_given = np.asarray(texts.is_valid())
        for cluster, words in key_words(texts, sample.labels, _WORDS, sample.weights).items():
            central = by_centrality(sample, plan, cluster)
            typical = dict.fromkeys(map(_cut, texts.take(central[is_given[central]]).to_pylist()))
            found[cluster].append(TextProfile(name, words, list(islice(typical, _TYPICAL))))
    return found


def by_centrality(sample: ProfileSample, plan: Plan, cluster: int) -> Ints:
    """The places of a cluster's rows, the nearest to its mean first."""
    members = np.flatnonzero(sample.labels == cluster)
    points = sample.points[members]
    squares = np.square(points - points.mean(axis=0)).sum(axis=1)
    for column in plan.vectors:  # What the features leave out of a vector is distance too.
        kept = kept_shares(column, points[:, plan.feature_slices[column.name]])
        squares += (1 - kept) * (column.weight / column.scale) ** 2
    return members[np.argsort(squares, kind="stable")]


def add_traits(profile: Profile, texts: list[TextProfile]) -> None:
    """For the table of profiles: each column's best word, and its most typical text."""
    for column, words, typical in (each for each in texts if each.typical):
        word, inside, outside = words[0] if words else KeyWord("", 0, 0)
        profile.traits[column] = Trait(column, inside - outside, inside, outside, word, True)
        profile.usual[column] = typical[0], inside


def _cut(text: str) -> str:
    return text if len(text) <= _LETTERS else f"{text[: _LETTERS - 1]}…"
