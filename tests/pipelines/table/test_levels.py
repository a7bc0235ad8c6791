"""One hierarchy: nested labels, lasting IDs, and a user's choice of a level or a split."""

from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import adjusted_rand_score

from dendroflow.cli import main
from dendroflow.errors import InputError
from dendroflow.pipelines.table.form import TableForm
from dendroflow.pipelines.table.night import run_night
from dendroflow.pipelines.table.planning import plan_night
from dendroflow.pipelines.table.repair import rename, withdraw
from dendroflow.pipelines.table.republish import publish_level, split_cluster
from dendroflow.preparation.apply import apply_plan
from dendroflow.publishing import current, registry
from dendroflow.publishing.results import Result
from tests.pipelines.table.support import day, events, ids_by_group, labels, run, whole
from tests.pipelines.table.test_report import cells

CENTRES = {"a": (0, 0), "b": (9, 0), "c": (50, 50), "d": (50, 59), "e": (0, 110)}


def pairs(seed=0, **more):
    """Two far pairs of clouds: a with b, and c with d."""
    tables = []
    for name, size in ({"a": 100, "b": 80, "c": 60, "d": 50} | more).items():
        points = np.random.default_rng([seed, ord(name)]).normal(CENTRES[name], 1, (size, 2))
        ids = [f"{name}{row:03d}" for row in range(size)]
        tables.append(pd.DataFrame(points.round(3), columns=["x", "y"]).assign(id=ids))
    return pd.concat(tables, ignore_index=True)


def levels(result):
    return result.labels().to_pandas().set_index("id").filter(like="level_")


def level_of(result, k):
    return next(each.level for each in result.manifest.levels if len(each.clusters) == k)


def parents(result):
    return {id_: each.parent for id_, each in result.manifest.every_cluster.items()}


def check_tree(result, table):
    whole(result)
    found, manifest = levels(result), result.manifest
    assert labels(result).tolist() == found[f"level_{manifest.published_level}"].tolist()
    for coarse, fine in pairwise(found):
        assert found.groupby(fine)[coarse].nunique().max() == 1
    for id_, cluster in manifest.every_cluster.items():
        members = {frozenset(found.index[found[level] == id_]) for level in found} - {frozenset()}
        assert len(members) <= 1
        assert sum(each.rows for each in manifest.children(id_)) in (0, cluster.rows)
    assert result.model.assign(table).drop("reason").equals(result.labels().drop("id"))


@pytest.fixture
def night(tmp_path, blank_reports):
    return partial(run, tmp_path)


@pytest.mark.parametrize("algorithm", ["auto", "ahc", "kmeans", "mixture"])
def test_the_model_gives_nested_levels(night, algorithm):
    result = night(pairs(), 0, algorithm=algorithm)
    check_tree(result, pairs())
    sizes = [each.rows for each in result.manifest.clusters]
    assert labels(result).value_counts().to_dict() == dict(enumerate(sorted(sizes)[::-1]))
    assert result.manifest.published_level == result.manifest.recommended_level
    if algorithm in ("auto", "ahc"):
        coarse = levels(result)[f"level_{level_of(result, 2)}"]
        assert adjusted_rand_score(coarse.index.str[0] < "c", coarse) == 1


def test_the_levels_of_a_named_tree_are_its_own_cuts(night):
    result = night(pairs(), 0, algorithm="ahc", tree={"linkage": "ward"})
    tree = linkage(apply_plan(result.model.metadata.plan, pairs()).points, "ward")
    assert len(result.manifest.levels) > 1
    for _, found in levels(result).items():
        assert adjusted_rand_score(fcluster(tree, found.nunique(), "maxclust"), found) == 1


@pytest.mark.parametrize("refit", ["nightly", "on_drift"])
def test_every_level_stays_while_the_table_stands_still(night, refit):
    first = night(pairs(), 0, refit=refit)
    coarse = levels(first)["level_1"]["a000"]
    rename("t", coarse, "West")
    table = pairs(a=110, c=55)[5:]
    later = night(table, 1, refit=refit)
    check_tree(later, table)
    assert parents(later) == parents(first)
    assert later.manifest.every_cluster[coarse].name == "West"
    shared = levels(first).index.intersection(table.id)
    assert (levels(later).loc[shared] == levels(first).loc[shared]).mean().min() > 0.99
    confidences = ([each.confidence for each in one.manifest.levels] for one in (first, later))
    assert next(confidences) == next(confidences)


def test_a_birth_and_a_death_leave_the_other_clusters_their_ids(night):
    first = night(pairs(), 0)
    fine = f"level_{level_of(first, 4)}"
    born = night(pairs(e=60), 1, accept=True)
    check_tree(born, pairs(e=60))
    assert {levels(first)[at]["a000"] for at in ("level_1", fine)} <= {*levels(born).loc["a000"]}
    assert levels(born).iloc[:, -1]["e000"] not in parents(first)
    died = night(pairs(e=60, d=0), 2, accept=True)
    check_tree(died, pairs(e=60, d=0))
    assert levels(first)[fine]["c000"] in {*levels(died).loc["c000"]}
    pair = died.manifest.every_cluster.get(levels(first)["level_1"]["c000"])
    assert pair is None or pair.rows > 60  # The ID of c and d together never means c alone.


def test_another_level_is_of_the_same_tree_and_lasts(night):
    night(pairs(), 0)
    first = night(pairs(a=105), 1, names={0: "Many"})
    other = next(at for at in (1, 2) if at != first.manifest.recommended_level)
    chosen = publish_level("t", other)
    check_tree(chosen, pairs(a=105))
    assert chosen.uri() == current("t").uri()
    assert (chosen.manifest.published_level, chosen.manifest.refitted) == (other, False)
    assert chosen.manifest.levels == first.manifest.levels
    assert levels(chosen).equals(levels(first))
    later = night(pairs(a=110), 2, names={0: "Many"})
    assert (ids_by_group(later), events(later)) == (ids_by_group(chosen), [])
    back = publish_level("t", "recommended")
    assert ids_by_group(back) == ids_by_group(first)


def test_of_the_settings_and_a_request_the_later_holds(night):
    first = night(pairs(), 0, level=1)
    assert (first.manifest.published_level, set(labels(first))) == (1, {0, 1})
    publish_level("t", 2)
    assert night(pairs(a=101), 1, level=1).manifest.published_level == 2
    assert night(pairs(a=102), 2, level=2, split=[0]).manifest.selection.split == [0]
    dropped = night(pairs(a=103), 3).manifest
    assert (dropped.published_level, dropped.selection.split) == (dropped.recommended_level, [])


@pytest.mark.usefixtures("blank_reports")
def test_a_forms_choice_outlasts_a_form_that_leaves_it_empty(tmp_path):
    pairs().to_csv(file := tmp_path / "t.csv", index=False)
    for number, level in enumerate(["1", None]):
        form = TableForm(path=str(file), level=level)
        result = run_night(plan_night(form.as_config(), "t", day(number), form)).result
        assert result.manifest.selection.level == result.manifest.published_level == 1


def test_a_split_uses_the_next_level_and_then_divides_further(night):
    first = night(pairs(), 0, level=1, names={0: "West"})
    parts = {each.id for each in first.manifest.children(0)}
    assert set(labels(split_cluster("t", 0))) == parts | {1}
    leaf = levels(first).iloc[:, -1]["d000"]
    for id_ in dict.fromkeys(levels(first).loc["d000"]):
        result = split_cluster("t", id_)
    check_tree(result, pairs())
    new = {each.id for each in result.manifest.children(leaf)}
    assert len(new) > 1 and not new & {*parents(first)}
    assert set(labels(result)[lambda it: it.index.str[0] == "d"]) == new
    assert parents(first).items() <= parents(result).items()
    assert result.manifest.every_cluster[0].name == "West"
    rename("t", min(new), "Part")
    for number in 1, 2:
        later = night(pairs(a=100 + number), number, level=1, names={0: "West"})
        assert labels(later)[labels(result).index].equals(labels(result))
    withdraw("t", day(1))
    rebuilt = night(pairs(a=102), 2, level=1, names={0: "West"})
    assert labels(rebuilt).equals(labels(later))
    assert rebuilt.manifest.every_cluster[min(new)].name == "Part"


def test_settings_with_splits_give_the_same_ids_in_a_new_history(night):
    leaf = int(levels(night(pairs(), 0)).iloc[:, -1]["d000"])
    part = split_cluster("t", leaf).manifest.children(leaf)[0].id
    stepwise = split_cluster("t", part)
    at_once = night(pairs(), 0, name="other", split=[leaf, part])
    assert levels(at_once).equals(levels(stepwise))


def test_a_bad_level_or_id_lists_what_exists_and_changes_nothing(night):
    first = night(pairs(), 0, algorithm="kmeans", k=4)
    with pytest.raises(InputError, match=r"no level 2\. The levels are 1 \(k = 4\)\."):
        publish_level("t", 2)
    with pytest.raises(InputError, match=r"no cluster 9\. The clusters are 0, 1, 2, 3\."):
        split_cluster("t", 9)
    with pytest.raises(InputError, match="level: 'fine' is not a level from 1 to 3"):
        publish_level("t", "fine")
    assert current("t").uri() == first.uri()
    assert registry.load("t").selection == first.manifest.selection


def test_the_command_offers_the_levels_and_its_report_draws_them(tmp_path, monkeypatch, capsys):
    def cluster(*options):
        assert main(["cluster", "data.csv", *options]) == 0
        return Result("out")

    monkeypatch.chdir(tmp_path)
    pairs().to_csv("data.csv", index=False)
    first = cluster("--level", "1")
    tree, found = first.manifest, levels(first)
    assert f"This is level 1 of {len(tree.levels)}: --level 2" in capsys.readouterr().out
    assert main(["rename", "data", "1", "<b>East"]) == 0
    split = labels(cluster("--split", "0"))
    assert set(split) == {1, *(each.id for each in tree.children(0))}
    header, *rows = cells(Path("out/report.html").read_text(), "tree")
    assert "published" in header[0]
    assert rows[0][0].endswith("100 rows · 34% split from Cluster 0")
    assert "<b>East (1) 110 rows · 38%" in [row[0] for row in rows]
    assert sum(map(len, rows)) == len(tree.every_cluster) - 1
    assert labels(cluster()).equals(split)
    assert levels(cluster("--split")).equals(found)
    assert main(["assign", "out", "data.csv"]) == 0
    assert pd.read_parquet("assigned/labels.parquet").equals(pd.read_parquet("out/labels.parquet"))


@pytest.mark.parametrize("algorithm", ["auto", "mixture"])
def test_an_unknown_value_lowers_the_certainty_where_it_matters(night, algorithm):
    rng, truth = np.random.default_rng(0), np.arange(600) % 2
    table = pd.DataFrame({"x": 12 * truth + rng.normal(size=600), "y": rng.normal(size=600)})
    lacks_x = rng.random(600) < 0.3
    table.loc[lacks_x, "x"] = np.nan
    table.loc[~lacks_x & (rng.random(600) < 0.1), "y"] = np.nan
    result = night(table, 0, algorithm=algorithm, k=2)
    found = result.labels().to_pandas()
    assert found.certainty[lacks_x].mean() < 0.75
    assert found.certainty[~lacks_x].min() > 0.95
    assert adjusted_rand_score(truth[~lacks_x], found.cluster[~lacks_x]) == 1
    assert result.model.assign(table).drop("reason").equals(result.labels().drop("id"))
    if algorithm == "mixture":
        shares = pd.read_parquet(result.path("probabilities.parquet")).drop(columns="id")
        assert np.allclose(shares.max(axis=1), found.certainty, atol=1e-3)
