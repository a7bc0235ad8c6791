"""Each cluster in three phrases, which repeat neither each other nor another cluster's."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dendroflow.pipelines.table.report.profiles import Profile, ProfileSample, Trait
from dendroflow.pipelines.table.report.wording import figure, percent

_PLACES = 3
_TELLING = 0.2
_ALIKE = 0.8
"""Two traits say the same thing from this correlation over the rows."""
_COMPARED_ROWS, _RANK_BINS, _LEVEL_LETTERS = 5000, 10, 40


class Phrase(NamedTuple):
    column: str
    before: str
    stressed: str
    after: str = ""

    @property
    def text(self) -> str:
        return self.before + self.stressed + self.after


def telling(found: Profile) -> list[Trait]:
    """The traits that set a cluster apart, the strongest first, and of equals the shortest."""
    ranked = sorted(found.traits.values(), key=lambda it: (-abs(it.contrast), len(gist(it).text)))
    return [trait for trait in ranked if abs(trait.contrast) >= _TELLING]


def gist(trait: Trait) -> Phrase:
    if trait.is_share:
        verb = "is" if trait.inside >= 0.95 else "mostly" if trait.inside >= 0.6 else "more often"
        return Phrase(trait.column, f"{trait.column} {verb} ", _cut(trait.measure))
    low, high = ("early", "late") if trait.is_date else ("low", "high")
    return Phrase(trait.column, "", high if trait.contrast > 0 else low, f" {trait.column}")


def summarise(sample: ProfileSample, profiles: dict[int, Profile]) -> dict[int, list[Phrase]]:
    """Clusters that would read alike give their last place to figures that tell them apart."""
    summaries = {id_: list(map(gist, _distinct(telling(each)))) for id_, each in profiles.items()}
    alike = defaultdict(list)
    for cluster, phrases in summaries.items():
        alike[frozenset((each.column, each.stressed) for each in phrases)].append(cluster)
    for group in (each for each in alike.values() if each[1:]):
        taken = set[Phrase]()
        for cluster in group:
            figures = _differences(sample, profiles[cluster], cluster, group)
            if phrase := next((each for each in figures if each not in taken), None):
                taken.add(phrase)
                others = [each for each in summaries[cluster] if each.column != phrase.column]
                summaries[cluster] = [*others[: _PLACES - 1], phrase]
    return summaries


def _distinct(ranked: list[Trait]) -> list[Trait]:
    chosen, seen = [], list[np.ndarray]()
    for trait in ranked:
        codes = trait.codes[:: -(-len(trait.codes) // _COMPARED_ROWS)]
        values = codes == trait.level if trait.is_share else np.nan_to_num(codes, nan=0.5)
        values = values - values.mean()
        values /= np.linalg.norm(values) or 1
        if all(abs(values @ each) < _ALIKE for each in seen):
            chosen.append(trait)
            seen.append(values)
        if len(chosen) == _PLACES:
            break
    return chosen


def _differences(
    sample: ProfileSample, found: Profile, cluster: int, group: list[int]
) -> Iterator[Phrase]:
    """The cluster's figures, from the column in which it differs most from the rest of a group."""
    is_own = sample.labels == cluster
    sides = is_own, np.isin(sample.labels, group) & ~is_own

    def distance(trait: Trait) -> float:
        bins = trait.codes if trait.is_share else np.nan_to_num(trait.codes, nan=1) * _RANK_BINS
        bins = bins.astype(int)
        own, rest = (np.bincount(bins[at], minlength=bins.max() + 1) / at.sum() for at in sides)
        return float(np.abs(own - rest).sum())

    for trait in sorted(found.traits.values(), key=distance, reverse=True):
        name = trait.column
        if isinstance(usual := found.usual[name], tuple):
            yield Phrase(name, f"{name} is ", _cut(usual[0]), f" in {percent(usual[1])}")
        else:
            ends = (figure(each, trait.is_date, trait.notation) for each in trait.quartiles)
            yield Phrase(name, f"{name} typically ", " to ".join(dict.fromkeys(ends)))


def _cut(level: str) -> str:
    return level if len(level) <= _LEVEL_LETTERS else f"{level[: _LEVEL_LETTERS - 1]}…"
