"""From night to night: IDs, names, k, drift and the saved model."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from dendroflow.errors import InputError
from dendroflow.publishing import current
from dendroflow.publishing.results import table_folder
from dendroflow.sources import drifting
from tests.pipelines.table.support import day, events, groups, ids_by_group, labels, run

CORRUPT = 6


def test_fourteen_nights(tmp_path):
    night = partial(run, tmp_path)
    before, happened, kept, compared = None, {}, 0, 0
    for number in range(14):
        table, truth = drifting.customers(day(number), 1500)
        table = table.to_pandas()
        if number == CORRUPT:
            table.loc[::2, "basket"] = np.nan
            with pytest.raises(InputError, match="missing values in 'basket' rose from 0% to 50%"):
                night(table, number)
            assert current("t").manifest.day == day(number - 1)
            assert len(table_folder("t").names()) == number
            continue
        result = night(table, number)
        now = table.set_index("customer_id").assign(truth=truth, cluster=labels(result))
        assert adjusted_rand_score(now.truth, now.cluster) > 0.99
        if before is not None:
            both = before.join(now.add_suffix("_now"), how="inner")
            changes = result.manifest.changes
            assert changes.moved_rows == (both.cluster != both.cluster_now).sum()
            assert changes.new_rows == len(now) - len(both) >= 0.045 * len(now)
            assert changes.gone_rows == len(before) - len(both)
            untouched = both[both.truth.isin([0, 1, 4])]
            kept += (untouched.cluster == untouched.cluster_now).sum()
            compared += len(untouched)
            happened[number] = events(result)
            page = result.read_text("report.html")
            assert ("<b>Split:</b>" in page) == (number == drifting.SPLIT)
        before = now
    assert kept / compared >= 0.98
    born, parent, part = (before.cluster[before.truth == each].mode()[0] for each in (4, 3, 5))
    changed = {number: each for number, each in happened.items() if each}
    ((kind, _, parts),) = changed.pop(drifting.SPLIT)
    assert (kind, parts) == ("split", sorted([parent, part]))
    assert changed == {drifting.BIRTH: [("birth", [], [born])]}


def test_names_carry_over_and_a_retired_id_never_returns(night):
    assert ids_by_group(night(groups(), 0, names={2: "Few", 0: "Many"})) == {"a": 0, "b": 1, "c": 2}
    died = night(groups(a=60, b=150), 1)
    assert (ids_by_group(died), events(died)) == ({"a": 0, "b": 1}, [("death", [2], [])])
    assert [each.name for each in died.manifest.clusters] == ["Many", ""]
    back = night(groups(), 2, names={0: ""})
    assert (ids_by_group(back)["c"], events(back)) == (3, [("birth", [], [3])])
    assert [each.name for each in back.manifest.clusters] == ["", "", ""]


def test_a_merge_keeps_the_larger_clusters_id(night):
    table = groups()
    night(table, 0)
    table.loc[table.id.str[0] == "c", list("xyz")] += np.array([12, -12, -6])
    merged = night(table, 1)
    assert events(merged) == [("merge", [1, 2], [1])]
    assert merged.manifest.changes.moved_rows == 60


@pytest.mark.parametrize("ids", ["none", "all new", "dealt at random"])
def test_clusters_are_followed_by_place_where_ids_say_nothing(night, ids):
    def spoiled(table, seed):
        table = table.sample(frac=1, random_state=seed)
        if ids == "none":
            return table.drop(columns="id"), table.id.str[0]
        first = 1000 * seed if ids == "all new" else 0
        return table.assign(id=first + np.arange(len(table))), table.id.str[0]

    night(spoiled(groups(), 0)[0], 0)
    table, truth = spoiled(groups(1, a=60, b=90, c=120, e=50), 1)
    result = night(table, 1)
    assert labels(result).tolist() == truth.map({"a": 0, "b": 1, "c": 2, "e": 3}).tolist()
    assert events(result) == [("birth", [], [3])]
    assert any("estimated" in note for note in result.manifest.notes)


def test_a_cluster_whose_members_are_all_new_keeps_its_id(night):
    table = groups(a=200, b=150, c=40)
    night(table, 0)
    renewed = night(table.assign(id=table.id.str.replace("c0", "c9")), 1)
    assert (ids_by_group(renewed)["c"], events(renewed)) == (2, [])


def test_k_changes_only_on_a_clear_margin(night):
    def table(apart):
        rows = groups(a=300, b=300)
        rows.loc[:149, "y"] += apart
        return rows

    assert len(night(table(0), 0).manifest.clusters) == 2
    assert len(night(table(4), 0, name="fresh").manifest.clusters) == 3
    assert len(night(table(4), 1, margin=5).manifest.clusters) == 2
    assert len(night(table(12), 2, margin=5).manifest.clusters) == 3


def test_overlapping_clusters_of_real_rows_stay_put_through_churn_and_a_birth(night, shared_data):
    wines = pd.read_csv(shared_data / "tables/winequality-red.csv", sep=";")
    wines = wines.sample(frac=1, random_state=0).assign(id=range(len(wines)))
    born = wines[-70:].copy()
    born[["alcohol", "pH", "fixed acidity", "density"]] += np.array([12, 1.5, 18, 0.02])
    k = len(night(wines[:1000], 0, id="id").manifest.clusters)
    churned = night(wines[50:1050], 1, id="id")
    grown = night(pd.concat([wines[100:1100], born]), 2, id="id")
    assert (events(churned), events(grown)) == ([], [("birth", [], [k])])
    for changes in churned.manifest.changes, grown.manifest.changes:
        assert changes.moved_rows <= 0.02 * changes.compared_rows


def test_a_pinned_k_holds_through_a_birth(night):
    night(groups(), 0, k=3)
    assert len(night(groups(a=120, b=90, c=60, e=60), 1, k=3).manifest.clusters) == 3


def test_assigning_nightly_refits_only_on_drift(night):
    night(groups(), 0, refit="on_drift")
    quiet = night(groups(1), 1, refit="on_drift")
    assert not quiet.manifest.refitted
    assert ids_by_group(quiet) == {"a": 0, "b": 1, "c": 2}
    drifted = night(groups(1, a=120, b=90, c=60, d=60), 2, refit="on_drift")
    assert drifted.manifest.refitted
    assert 0.05 < drifted.manifest.changes.drift < 60 / 330
    assert events(drifted) == [("birth", [], [3])]
    assert (
        len(night(groups(1, a=120, b=90, c=60, d=60), 3, refit="on_drift", k=2).manifest.clusters)
        == 2
    )


@pytest.mark.parametrize("algorithm", ["auto", "ahc", "kmeans", "mixture"])
def test_the_saved_model_labels_new_rows(night, algorithm):
    table = groups()
    result = night(table, 0, algorithm=algorithm, sample=200)
    model = current("t").model
    assert model.assign(table)["cluster"].to_pylist() == labels(result).tolist()
    new = groups(7).astype({"x": str})
    new.loc[0, "x"] = "oops"
    found = model.assign(new).to_pydict()
    assert found["cluster"] == [None] + [0] * 119 + [1] * 90 + [2] * 60
    assert "'oops'" in found["reason"][0]
    assert model.assign(new[:1])["cluster"].to_pylist() == [None]
    assert result.exists("probabilities.parquet") == (algorithm == "mixture")


def test_ahc_cuts_the_exact_tree_of_all_rows(night):
    from scipy.cluster.hierarchy import fcluster, linkage

    from dendroflow.preparation.apply import apply_plan

    table = pd.DataFrame(np.random.default_rng(0).random((600, 3)), columns=list("xyz"))
    result = night(table, 0, algorithm="ahc", k=4, sample=200, tree={"linkage": "complete"})
    points = apply_plan(result.model.metadata.plan, table).points
    assert (
        adjusted_rand_score(fcluster(linkage(points, "complete"), 4, "maxclust"), labels(result))
        == 1
    )


def test_a_tree_past_its_budget_is_marked_as_summarised(night, spark):
    tree = {"micro_clusters": 50, "budget_gigabytes": 0.01}
    result = night(groups(), 0, algorithm="ahc", tree=tree)
    assert ids_by_group(result) == {"a": 0, "b": 1, "c": 2}
    assert any("50 micro-clusters, so it is approximate" in note for note in result.manifest.notes)


def test_mllibs_mixture_gives_probabilities(night, spark):
    result = night(groups(), 0, algorithm="mllib_gaussian_mixture")
    shares = pd.read_parquet(result.path("probabilities.parquet")).set_index("id")
    assert ids_by_group(result) == {"a": 0, "b": 1, "c": 2}
    assert shares.idxmax(axis=1).tolist() == [f"cluster_{each}" for each in labels(result)]
    assert np.allclose(shares.sum(axis=1), 1, atol=1e-5)


def test_mllibs_fits_compete_on_request(night, spark, monkeypatch):
    # With only trees of one kind as rivals, a candidate from MLlib has to win.
    monkeypatch.setattr("dendroflow.core.choice.evaluation.algorithms_for", lambda _: ["single"])
    table = pd.concat(
        [groups(), pd.DataFrame({"x": [60, -50], "y": 0, "z": 0, "id": ["y1", "y2"]})]
    )
    result = night(table, 0, mllib=True, k=3, preparation={"limits": {"x": [-99, 99]}})
    assert result.manifest.algorithm.startswith("mllib_")
    assert len(set(ids_by_group(result).values())) == 3


def test_a_sampled_table_gives_the_same_clusters_in_any_order(night):
    table = pd.DataFrame(np.random.default_rng(0).random((70_000, 2)).round(2), columns=["x", "y"])
    table["id"] = table.index
    first = night(table, 0, k=5, sample=500)
    second = night(table.sample(frac=1, random_state=0), 0, name="other", k=5, sample=500, id="id")
    assert labels(second)[labels(first).index].tolist() == labels(first).tolist()
    assert "a sample of 500 of the 70,000 rows" in " ".join(first.manifest.notes)


def test_an_unrelated_category_makes_no_clusters(night):
    table = groups().assign(region=np.random.default_rng(0).choice(list("NESW"), 270))
    assert labels(night(table, 0, k="2..20")).tolist() == [0] * 120 + [1] * 90 + [2] * 60


def test_categories_that_agree_make_clusters_and_their_combinations_do_not(night):
    rng, truth = np.random.default_rng(0), np.arange(600) % 3
    answers = np.where(rng.random((6, 600)) < 0.9, truth, rng.integers(3, size=(6, 600)))
    table = pd.DataFrame(np.array(["no", "maybe", "yes"])[answers.T]).add_prefix("question ")
    found = labels(night(table, 0))
    assert found.nunique() == 3
    assert adjusted_rand_score(truth, found) > 0.95


def test_a_table_that_outgrows_its_first_rows_is_fitted_again(night):
    night(groups(a=40, b=30), 0, refit="on_drift")
    assert night(groups(a=120, b=90), 1, refit="on_drift").manifest.refitted


def test_ids_outlast_new_scales(night):
    first = night(groups(), 0)
    moved = night(groups().eval("x = 100 * x + 500"), 1, accept=True)
    assert (
        moved.model.metadata.plan.columns[0].scale > 50 * first.model.metadata.plan.columns[0].scale
    )
    assert labels(moved).equals(labels(first))
