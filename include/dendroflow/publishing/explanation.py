"""Why one row is in its cluster, and where it was on earlier nights."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date

import numpy as np
import pyarrow as pa
from pydantic import BaseModel
from tabulate import tabulate

from dendroflow.core.rows import Ints
from dendroflow.errors import InputError
from dendroflow.publishing import current
from dendroflow.publishing.kept_rows import NOT_KEPT, has_rows, labelled_places
from dendroflow.publishing.results import DamagedResult, Result
from dendroflow.sources.numbers import as_text
from dendroflow.storage.inputs import part_sizes, take_rows

_REASONS, _LEAST_WEIGHT = 5, 0.1
_EXAMPLES, _ALL_EXAMPLES, _PARTS_READ = 200, 4000, 6
_SHOWN_LETTERS = 60


class Membership(BaseModel):
    id: int
    name: str
    probability: float | None = None

    def __str__(self) -> str:
        return f"{self.name} ({self.id})" if self.name else f"cluster {self.id}"


class Reason(BaseModel):
    """A column that speaks for the row's cluster, and against its second-best."""

    column: str
    value: str | None
    typical: str | None
    typical_of_second: str | None
    weight: float
    """Its share of all that speaks for the cluster."""


class EarlierNight(BaseModel):
    day: date
    cluster: Membership | None
    """None if the row had no label then."""


class Explanation(BaseModel):
    id: str
    day: date
    cluster: Membership
    outlier: float | None
    second: Membership | None = None
    reasons: list[Reason] = []
    earlier: list[EarlierNight] = []
    """The latest first."""
    notes: list[str] = []

    def __str__(self) -> str:
        lines = [f"Row {self.id} is in {self.cluster}, as of {self.day}."]
        figures = {"Certainty": self.cluster.probability, "Outlier score": self.outlier}
        lines += [f"{name}: {each:.2f}" for name, each in figures.items() if each is not None]
        if self.second:
            lines.append(f"Second-best: {self.second}, at {self.second.probability:.2f}")
        if self.reasons:
            typical = (f"typical of {each}" for each in (self.cluster, self.second))
            body = [
                [
                    it.column,
                    *map(_cut, (it.value, it.typical, it.typical_of_second)),
                    f"{it.weight:.0%}",
                ]
                for it in self.reasons
            ]
            headers = ["what put it there", "its value", *typical, "weight"]
            lines += ["", tabulate(body, headers, missingval="missing", disable_numparse=True)]
        if self.earlier:
            lines += ["", "Earlier nights:"]
            lines += [f"  {each.day}  {each.cluster or 'no label'}" for each in self.earlier]
        return "\n".join([*lines, *self.notes])

    __repr__ = __str__


def explain(table: str | Result, row_id: object, nights: int = 7) -> Explanation:
    """Explain a row of a result, or of a table's current one. Without IDs, rows count from 1.

    Example:
        >>> found = explain("customers", "b007")
        >>> found.cluster.id, found.second.id, found.reasons[0].column
        (1, 0, 'x')
    """
    result = current(table) if isinstance(table, str) else table
    if not (found := result.label_of(row_id)):
        raise InputError(_why_absent(result, str(row_id)))
    (place, label), manifest = found, result.manifest
    names = {each.id: each.name for each in manifest.clusters}
    certainty, outlier = (
        round(label[key], 4) if key in label else None for key in ("certainty", "outlier")
    )
    own = Membership(id=label["cluster"], name=names[label["cluster"]], probability=certainty)
    explanation = Explanation(id=str(row_id), day=manifest.day, cluster=own, outlier=outlier)
    explanation.earlier = list(_earlier(result, row_id, nights, explanation.notes))
    if len(names) > 1 and manifest.rules and has_rows(result):
        _add_reasons(explanation, result, place, names)
    elif len(names) > 1:
        explanation.notes.append(f"{NOT_KEPT}, and with them the columns that put it there.")
    return explanation


def _cut(cell: str | None) -> str | None:
    line = cell and " ".join(cell.split())
    return f"{line[: _SHOWN_LETTERS - 1]}…" if line and len(line) > _SHOWN_LETTERS else line


def _why_absent(result: Result, row_id: str) -> str:
    manifest, rejects = result.manifest, result.rejects()
    if (place := as_text(rejects["id"]).index(row_id).as_py()) >= 0:
        return f"Row {row_id} has no cluster, because {rejects['reason'][place]}"
    known_by = f"their {manifest.id_column}" if manifest.id_column else "their numbers, from 1"
    return f"The result of {manifest.day} has no row {row_id!r}. Its rows are known by {known_by}"


def _add_reasons(to: Explanation, result: Result, place: int, names: dict[int, str]) -> None:
    from dendroflow.publishing.model.attribution import attribute  # It loads the kernels.

    model, folder = result.model.reading(result.manifest.number_formats), result.rows_folder
    clusters = result.labels(["cluster"])[0].to_numpy()
    places, sizes = labelled_places(result), part_sizes(folder)
    picks = np.union1d(_examples(clusters, places // next(iter(sizes.values()))), [place])
    rows = take_rows(folder, places[picks], model.metadata.plan.used, sizes)
    row = int(np.searchsorted(picks, place))
    second, probability, weights = attribute(model, rows, clusters[picks], row)
    to.second = Membership(id=second, name=names[second], probability=round(probability, 3))
    typical = _typical(result.profiles())
    for column in (each for each in model.metadata.plan.vectors if each.role == "vector"):
        typical |= {(id_, column.name): "its centre" for id_ in names}
    to.reasons = [
        Reason(
            column=name,
            value=as_text(rows[name])[row].as_py(),
            typical=typical.get((to.cluster.id, name)),
            typical_of_second=typical.get((second, name)),
            weight=round(weights[name], 3),
        )
        for name in sorted(weights, key=lambda name: -weights[name])[:_REASONS]
        if weights[name] >= min(_LEAST_WEIGHT, max(weights.values()) / 2)
    ]


def _typical(profiles: pa.Table) -> dict[tuple[int, str], str]:
    return {(each["cluster"], each["column"]): each["typical"] for each in profiles.to_pylist()}


def _examples(clusters: Ints, parts: Ints) -> Ints:
    """Some rows of each cluster, from few of the input's parts, since a part is read whole."""

    def evenly(values: Ints, count: int) -> Ints:
        return values[:: -(-len(values) // count)]

    near = np.flatnonzero(np.isin(parts, evenly(np.arange(parts[-1] + 1), _PARTS_READ)))
    found, ids = [], np.flatnonzero(np.bincount(clusters))
    for cluster in ids:
        members = near[clusters[near] == cluster]
        members = members if len(members) else np.flatnonzero(clusters == cluster)[:_EXAMPLES]
        found.append(evenly(members, min(_EXAMPLES, _ALL_EXAMPLES // len(ids) + 1)))
    return np.concatenate(found)


def _earlier(
    result: Result, row_id: object, nights: int, notes: list[str]
) -> Iterator[EarlierNight]:
    manifest = result.manifest
    if nights < 1 or not (history := result.history):
        return
    by_day = {each.day: each for each in history.standing if each.day < manifest.day}
    entries = [by_day[day] for day in sorted(by_day, reverse=True)[:nights]]
    comparable = [
        each
        for each in entries
        if each.id_column == manifest.id_column
        and (each.id_column or each.fingerprint == manifest.fingerprint)
    ]
    if len(comparable) < len(entries):
        notes.append("Nights that share no ID column with this one are left out.")
    for entry in comparable:
        with suppress(DamagedResult):
            found = history.result(entry).label_of(row_id)
            id_ = found[1]["cluster"] if found else None
            then = None if id_ is None else Membership(id=id_, name=history.names.get(id_, ""))
            yield EarlierNight(day=entry.day, cluster=then)
