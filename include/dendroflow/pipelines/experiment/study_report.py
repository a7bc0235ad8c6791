"""The index study's report: the paper's tables and figure, from one run's folder."""

from typing import Any

import pandas as pd

from dendroflow.core.algorithms import Use, algorithms_for
from dendroflow.html import charts
from dendroflow.html.page import render_page
from dendroflow.pipelines.experiment.study_settings import StudyConfig
from dendroflow.storage.arrays import read_columns, read_tree
from dendroflow.storage.records import CHOOSE_K, DataSet
from dendroflow.storage.runs import CHOICES, SCORES, RunFolder

EXAMPLES = 3


def render(folder: RunFolder, run_id: str) -> str:
    evaluation = folder.result("evaluate")
    config = StudyConfig.parse(evaluation.config)
    datasets = folder.datasets()
    every_choice = _named(read_columns(folder, CHOICES).to_pandas())
    choices = every_choice[every_choice["algorithm"] != CHOOSE_K]
    scores = _named(read_columns(folder, SCORES).to_pandas())
    fits = _named(pd.DataFrame([dict(fit) for each in folder.results() for fit in each.fits]))

    summarised = {
        fit.dataset: fit.details["summarised_as"]
        for fit in folder.result("ahc").fits
        if "summarised_as" in fit.details
    }

    totals = _hits(choices, "algorithm")
    by_dimension = {name: _hits(each, "dimensions") for name, each in _by_algorithm(choices)}
    per_dimension = pd.Series([each.dimensions for each in datasets]).value_counts().sort_index()
    swept = pd.DataFrame(
        {name: (hits == per_dimension).sum(axis=1) for name, hits in by_dimension.items()}
    )
    shares = {"Data sets hit": totals / len(datasets)}
    if config.project:
        shares["Dimensions at which every data set was hit"] = swept / len(per_dimension)
    unsolvable = {each.name: reason for each in datasets if (reason := _obstacle(each, config))}
    return render_page(
        __package__,
        "study.html",
        run_id=run_id,
        config=config,
        versions=evaluation.versions,
        datasets=datasets,
        unsolvable=unsolvable,
        summarised=summarised,
        totals=totals,
        ranking=_ranking(every_choice),
        chosen=_by_place(every_choice),
        sampled=scores["dataset"][scores["dunn"].isna() & scores["bd_dunn"].notna()].nunique(),
        by_true_k={name: _hits(each, "true_k") for name, each in _by_algorithm(choices)},
        per_true_k=pd.Series([each.true_k for each in datasets]).value_counts().sort_index(),
        by_dimension=by_dimension,
        per_dimension=per_dimension,
        swept=swept,
        by_dataset={name: _hits(each, "dataset").sum() for name, each in _by_algorithm(choices)},
        seconds=fits.groupby(["algorithm", "rows"])["seconds"].mean().unstack(),
        shares=charts.share_bars(shares),
        examples=[
            _example(folder, each, scores, choices, summarised.get(each.name))
            for each in _examples(datasets)
        ],
    )


def _named(frame: pd.DataFrame) -> pd.DataFrame:
    titles = {name: entry.title for name, entry in algorithms_for(Use.STUDY).items()}
    capitalised = {name: title[0].upper() + title[1:] for name, title in titles.items()}
    return frame.replace({"algorithm": capitalised})


def _by_algorithm(frame: pd.DataFrame) -> list[tuple[Any, pd.DataFrame]]:
    return list(frame.groupby("algorithm", sort=False))


def _hits(choices: pd.DataFrame, column: str) -> pd.DataFrame:
    """Hit counts, with a row for each index and a column for each value of `column`."""
    counts = choices.groupby(["index", column])["hit"].sum().unstack()
    return counts.loc[choices["index"].unique()]


def _by_place(choices: pd.DataFrame) -> dict[Any, Any]:
    table = choices.astype({"chosen_k": "Int64"}).set_index(["dataset", "algorithm", "index"])
    return table.to_dict("index")


def _ranking(choices: pd.DataFrame) -> pd.DataFrame:
    """Every way of choosing, the best mean ARI first."""
    groups = choices.groupby(["algorithm", "index"], sort=False)
    ranking = groups.agg(hits=("hit", "sum"), ari=("ari", "mean"))
    return ranking.sort_values("ari", ascending=False, kind="stable")


def _obstacle(dataset: DataSet, config: StudyConfig) -> str | None:
    """Why no index can be expected to find this data set's true k."""
    if dataset.distinct_centres != dataset.true_k:
        return f"{dataset.distinct_centres} of {dataset.true_k} centres are distinct"
    if not {dataset.true_k, *dataset.other_ks} & set(config.ks(dataset.rows)):
        return f"its true k, {dataset.true_k}, was not tried"
    return None


def _examples(datasets: list[DataSet]) -> list[DataSet]:
    """The widest data set of each of the first tables."""
    return list({dataset.table: dataset for dataset in datasets}.values())[:EXAMPLES]


def _example(
    folder: RunFolder,
    dataset: DataSet,
    scores: pd.DataFrame,
    choices: pd.DataFrame,
    micro_clusters: int | None,
) -> dict[str, Any]:
    indexes = [*choices["index"].unique(), "cohesion"]
    curves = {
        name: each.drop_duplicates("actual_k").set_index("actual_k")[indexes]
        for name, each in _by_algorithm(scores[scores["dataset"] == dataset.name])
    }
    chosen = {
        name: each.set_index("index")["chosen_k"].dropna().to_dict()
        for name, each in _by_algorithm(choices[choices["dataset"] == dataset.name])
    }
    return {
        "dataset": dataset,
        "curves": charts.index_curves(curves, chosen, dataset.true_k),
        "dendrogram": charts.dendrogram(
            read_tree(folder, dataset),
            micro_clusters or dataset.rows,
            dataset.true_k or 1,
            "micro-clusters" if micro_clusters else "rows",
        ),
    }
