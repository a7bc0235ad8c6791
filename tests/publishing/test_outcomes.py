from functools import partial

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

from dendroflow.errors import InputError
from dendroflow.publishing.labelled_rows import clusters_of
from dendroflow.publishing.outcomes import OutcomeMeasure, measure_outcome, outcomes_of_run
from dendroflow.storage.inputs import NumberFormat
from dendroflow.storage.runs import RunFolder
from tests.pipelines.table.support import groups, planned, stored_labels, until_publishing


def measured(cells, clusters=None, size=7, **options):
    column = pa.chunked_array([cells])
    clusters = np.zeros(len(cells), int) if clusters is None else np.asarray(clusters)
    starts = range(0, len(cells), size)
    batches = ((column[at : at + size], clusters[at : at + size]) for at in starts)
    return measure_outcome("c", batches, **options)


@pytest.mark.parametrize(
    ("yes", "no", "gap"),
    [("Yes", "no", "NA"), (True, False, None), (1, 0, None), (1.0, 0.0, np.nan), ("1", "0", "")],
)
def test_truth_values_give_the_rate_of_true_with_wilsons_interval(yes, no, gap):
    cells = [yes] * 30 + [no] * 10 + [gap] * 2 + [no] * 5 + [gap]
    (measure,) = measured(cells, [4] * 42 + [9] * 5 + [2])
    assert (measure.kind, measure.level) == ("rate", "true")
    for found, hits, rows in (
        (measure.clusters[4], 30, 40),
        (measure.clusters[9], 0, 5),
        (measure.overall, 30, 45),
    ):
        interval = stats.binomtest(hits, rows).proportion_ci(method="wilson")
        assert (found.rows, found.value) == (rows, hits / rows)
        assert (found.low, found.high) == pytest.approx(interval)
    assert measure.clusters[2].value is None
    assert OutcomeMeasure.model_validate_json(measure.model_dump_json()) == measure


def test_numbers_give_their_mean_with_students_interval_however_large():
    values = 1e9 + np.random.default_rng(0).normal(size=200)
    clusters = np.r_[7, np.arange(199) % 2]
    (measure,) = measured(values, clusters)
    for found, own in (measure.overall, values), (measure.clusters[1], values[clusters == 1]):
        interval = stats.ttest_1samp(own, 0).confidence_interval()
        assert (found.low, found.high) == pytest.approx(interval, rel=0, abs=1e-5)
    assert (measure.clusters[7].value, measure.clusters[7].low) == (values[0], None)


def test_numbers_are_read_as_the_table_writes_them():
    cells = ["1.000,5 €"] * 20 + ["3,5 €"] * 20 + ["n/a", "-999", "ask"]
    euros = NumberFormat(decimal=",", symbol="€")
    (measure,) = measured(cells, number_format=euros, missing_words=["-999"])
    assert (measure.kind, measure.overall.rows) == ("mean", 40)
    assert measure.overall.value == pytest.approx(502)


def test_of_two_words_the_rarer_is_shown_and_stays_from_night_to_night():
    (first,) = measured(["good"] * 6 + ["Bad"] * 4)
    assert (first.label, first.overall.value) == ("c = Bad", 0.4)
    for cells, rate in (["good"] * 3 + ["bad"] * 7, 0.7), (["good"] * 10, 0):
        (later,) = measured(cells, earlier=[first])
        assert (later.among([first]), later.overall.value) == (first, rate)


def test_a_count_stays_a_mean_on_a_night_of_only_zeros_and_ones():
    earlier = measured([0, 1, 2, 5])
    assert measured([0, 1, 1, 0], earlier=earlier)[0].among(earlier) == earlier[0]


def test_a_few_words_give_each_ones_share():
    found = measured(["Gold"] * 5 + ["None"] * 3 + ["basic"] * 2 + [None])
    assert [(each.label, each.overall.value) for each in found] == [
        ("c = Gold", 0.5),
        ("c = None", 0.3),
        ("c = basic", 0.2),
    ]


@pytest.mark.parametrize("cells", [[None, ""], [None, None], [np.nan]])
def test_an_empty_column_has_no_value(cells):
    (measure,) = measured(cells)
    assert (measure.overall.rows, measure.clusters[0].value) == (0, None)


@pytest.mark.parametrize(
    "cells", [[f"name {at}" for at in range(99)], np.arange(3).astype("datetime64[D]")]
)
def test_free_text_and_dates_are_refused(cells):
    with pytest.raises(InputError, match="outcome 'c'"):
        measured(cells)


def test_a_runs_rejected_rows_and_sentinels_do_not_shift_the_outcomes(tmp_path):
    table = groups().assign(churn=["Yes"] * 120 + ["No"] * 150)
    table["spend"] = [*range(20, 280), *[-999] * 10]
    table.loc[:4, list("xyz")] = np.nan
    until_publishing(planned(tmp_path, table, 0, preparation={"ignore": ["churn", "spend"]}), "run")
    rows = stored_labels(RunFolder.of("dag", "run"), np.repeat([0, 1], [115, 150])).table
    churn, spend = outcomes_of_run(rows, partial(clusters_of, np.array([5, 6])), ["churn", "spend"])
    assert {id_: each.value for id_, each in churn.clusters.items()} == {5: 1, 6: 0}
    assert spend.overall.value == pytest.approx(np.mean(range(25, 280)))
