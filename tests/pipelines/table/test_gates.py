import numpy as np
import pandas as pd
import pytest

from dendroflow.errors import InputError
from dendroflow.publishing import current
from dendroflow.publishing.results import table_folder
from tests.pipelines.table.support import groups, ids_by_group


def one_cloud(table):
    return table.assign(**groups(a=len(table))[list("xyz")])


def with_words(table):
    return table.assign(x=table.x.astype(str).mask(table.index % 10 == 0, "error"))


FAULTS = {
    "empty": (lambda table: table[:0], "empty|no rows"),
    "column gone": (lambda table: table.drop(columns="y"), "the column 'y' is gone"),
    "id gone": (lambda table: table.drop(columns="id"), "the column 'id' is gone"),
    "column new": (lambda table: table.assign(w=table.x**2), "the column 'w' is new"),
    "retyped": (lambda table: table.assign(z=table.id.str[0]), "'z' changed from number to text"),
    "repeated ids": (lambda table: pd.concat([table, table[:2]]), "id repeats in 2 rows: 'a00"),
    "missing": (lambda table: table.assign(z=np.nan), "'z' rose from 0% to 100%"),
    "cut short": (lambda table: table[::3], "fell from 270 to 90 rows"),
    "rejects": (with_words, "rejected rows rose from 0% to 10%"),
    "collapse": (one_cloud, "collapsed into one cluster: it holds 100%, up from 44%"),
}


@pytest.mark.parametrize("refit", ["nightly", "on_drift"])
def test_a_failed_gate_names_its_reason_and_leaves_the_last_result(night, refit):
    good = night(groups(), 0, refit=refit)
    for spoil, reason in FAULTS.values():
        with pytest.raises(InputError, match=reason):
            night(spoil(groups()), 1, refit=refit)
    assert current("t").uri() == good.uri()
    assert len(table_folder("t").names()) == 1


def test_a_rerun_of_the_first_night_is_gated_too(night):
    night(groups(), 0)
    with pytest.raises(InputError, match="schema_change"):
        night(groups().drop(columns="y"), 0)


@pytest.mark.parametrize("way", [{"accept": True}, {"gates": {"schema_change": False}}])
def test_an_accepted_change_keeps_the_ids(night, way):
    night(groups(), 0)
    changed = groups(a=60, b=90, c=120).rename(columns={"x": "width"})
    assert ids_by_group(night(changed, 1, **way)) == {"a": 0, "b": 1, "c": 2}
    assert "width" in night(changed, 2).model.metadata.plan.used


def test_repeated_ids_cannot_be_accepted(night):
    with pytest.raises(InputError, match="duplicate_ids"):
        night(pd.concat([groups(), groups()[:1]]), 0, id="id", accept=True)


def test_the_order_of_columns_and_ignored_ones_trip_nothing(night):
    settings = {"preparation": {"ignore": ["note"]}}
    night(groups().assign(note=1), 0, **settings)
    result = night(groups().assign(note="text").iloc[:, ::-1], 1, **settings)
    assert result.manifest.changes.moved_rows == 0
