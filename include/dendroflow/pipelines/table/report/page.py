"""The report on one table's clusters, for a reader who is no statistician."""

import re
from collections import Counter
from itertools import chain
from typing import Any

import pyarrow.compute as pc

from dendroflow.html.page import render_page
from dendroflow.html.palette import PALETTE
from dendroflow.pipelines.table.report import wording
from dendroflow.pipelines.table.report.curves import lay_out_curves
from dendroflow.pipelines.table.report.decisions import decision
from dendroflow.pipelines.table.report.description import Description
from dendroflow.pipelines.table.report.outcomes import lay_out_outcomes
from dendroflow.pipelines.table.report.profiles import (
    Profile,
    ProfileSample,
    Trait,
    typical_rows,
    usual_text,
)
from dendroflow.pipelines.table.report.projection import project
from dendroflow.pipelines.table.report.summaries import Phrase, gist, telling
from dendroflow.pipelines.table.report.texts import by_centrality
from dendroflow.pipelines.table.report.tree import lay_out
from dendroflow.pipelines.table.report.verdict import reasons, steadiness
from dendroflow.preparation.plan import LeftOut, Plan, read_plan
from dendroflow.publishing.model.outliers import ODD
from dendroflow.sources.numbers import as_text, is_numeric
from dendroflow.storage.arrays import read_groups
from dendroflow.storage.findings import Cluster, Findings, Share
from dendroflow.storage.inputs import read_profile, rejects_file
from dendroflow.storage.runs import RunFolder

# The palette, and then Paul Tol's and others that differ from it.
_COLOURS = (
    *PALETTE,
    *("#882255", "#999933", "#44aa99", "#8c564b", "#aa4499", "#117733", "#ee6677"),
    *("#6699cc", "#997700", "#004488", "#9467bd", "#17becf", "#661100"),
)
_TRAITS = 4
_COMPARED_COLUMNS = 20
_TYPICAL_COLUMNS = 6
_REJECT_REASONS, _COUNTED_REASONS = 8, 100_000


def render(folder: RunFolder, findings: Findings, run_id: str, described: Description) -> str:
    input_profile, plan = read_profile(folder), read_plan(folder)
    sample, profiles, summaries = described.sample, described.profiles, described.summaries
    sizes = Counter(described.sizes)
    clusters = sorted(findings.clusters, key=lambda cluster: (-sizes[cluster.id], cluster.id))
    colours = _colours([cluster.id for cluster in clusters])
    traits = {each: _shown(found, summaries[each], plan.texts) for each, found in profiles.items()}
    compared = _most_telling(profiles, plan)
    notations = {
        name: trait.notation for found in profiles.values() for name, trait in found.traits.items()
    }
    earlier_names = findings.changes.names_before if findings.changes else {}
    named: list[Cluster | Share] = [*findings.every_cluster.values(), *clusters]
    return render_page(
        __package__,
        "table.html",
        run_id=run_id,
        findings=findings,
        reasons=reasons(findings),
        steadiness=steadiness,
        input_profile=input_profile,
        plan=plan,
        labelled=sizes.total(),
        sampled=len(sample.labels),
        clusters=clusters,
        names=earlier_names | {one.id: one.name for one in named},
        sizes=sizes,
        colours=colours,
        profiles=profiles,
        traits=traits,
        summaries=summaries,
        texts=described.texts,
        gist_of=gist,
        rules=described.rules,
        outcomes=lay_out_outcomes(described.outcomes or {}),
        strangest=described.strangest,
        odd=ODD,
        usual_text=usual_text,
        as_figure=_as_figure,
        compared=compared,
        typical={
            each: _typical(sample, plan, each, traits[each], compared, notations)
            for each in profiles
        },
        notations=notations,
        map=project(sample, plan),
        tree=lay_out(findings) if findings.levels[1:] or findings.split else None,
        curves=lay_out_curves(findings.curves),
        rejects=_rejects(folder),
        left_out=[column for column in plan.columns if isinstance(column, LeftOut)],
        words=wording,
        decision=decision,
    )


def _colours(ids: list[int]) -> dict[int, str]:
    """A cluster keeps its colour from night to night, unless an older one has it."""
    colours: dict[int, str] = {}
    for cluster in sorted(ids):
        turn = cluster % len(_COLOURS)
        free = (each for each in _COLOURS[turn:] + _COLOURS[:turn] if each not in colours.values())
        colours[cluster] = next(free, _COLOURS[turn])
    return colours


def _shown(found: Profile, summary: list[Phrase], texts: list[str]) -> list[Trait]:
    """Those that the summary names, and the strongest others."""
    named = {phrase.column for phrase in summary}
    others = (trait for trait in telling(found) if trait.column not in texts)
    chosen = sorted(others, key=lambda trait: trait.column not in named)[:_TRAITS]
    return sorted(chosen, key=lambda trait: -abs(trait.contrast))


def _most_telling(profiles: dict[int, Profile], plan: Plan) -> list[str]:
    """The columns in which the clusters differ most."""
    totals = {column.name: 0.0 for column in plan.scalars}
    for trait in chain.from_iterable(found.traits.values() for found in profiles.values()):
        if trait.column in totals:
            totals[trait.column] += trait.contrast**2
    return sorted(totals, key=lambda name: -totals[name])[:_COMPARED_COLUMNS]


def _typical(
    sample: ProfileSample,
    plan: Plan,
    cluster: int,
    traits: list[Trait],
    compared: list[str],
    notations: dict[str, wording.Notation | None],
) -> dict[str, list[Any]]:
    """The cells of a cluster's typical rows, by column."""
    chosen = typical_rows(sample, cluster)
    if plan.vectors:
        chosen = by_centrality(sample, plan, cluster)[: len(chosen)]
    shown = list(dict.fromkeys([*(trait.column for trait in traits), *compared]))[:_TYPICAL_COLUMNS]
    if plan.id_column:
        cells = {plan.id_column: as_text(sample.rows[plan.id_column].take(chosen)).to_pylist()}
    else:
        cells = {"row no.": (sample.places[chosen] + 1).tolist()}
    for name in (column.name for column in plan.columns if column.name in shown):
        column = sample.rows[name].take(chosen)
        values = column.to_pylist() if is_numeric(column.type) else as_text(column).to_pylist()
        cells[name] = [_shortened(value, notations.get(name)) for value in values]
    return cells


def _shortened(cell: Any, notation: wording.Notation | None) -> str:
    """As given, but for the long run of decimals of a computed number."""
    text = "" if cell is None else str(cell)
    is_long = notation and re.fullmatch(r"[-+]?\d*\.\d{4,}([eE][-+]?\d+)?", text)
    return wording.figure(float(text), notation=notation) if is_long else text


def _as_figure(cell: str | None, notation: wording.Notation | None) -> str:
    """A plain number is written as the typical value beside it is."""
    is_plain = cell and notation and re.fullmatch(r"[-+]?\d+(\.(\d\d?|\d{4,}))?", cell)
    return (
        wording.figure(float(cell), notation=notation) if cell and is_plain else cell or "missing"
    )


def _rejects(folder: RunFolder) -> list[tuple[str, int]]:
    """The commonest reasons, and their rows."""
    counts = Counter[str]()
    for rejects in read_groups(folder, rejects_file(), ["reason"]):
        reasons, rows = pc.value_counts(rejects[0]).flatten()
        counts.update(dict(zip(reasons.to_pylist(), rows.to_pylist(), strict=True)))
        if len(counts) > 2 * _COUNTED_REASONS:  # Each may quote a cell of its own.
            counts = Counter(dict(counts.most_common(_COUNTED_REASONS)))
    return counts.most_common(_REJECT_REASONS)
