"""Runs nights through the real stages, on tables that the tests make."""

import os
import time
from datetime import timedelta

import numpy as np
import pandas as pd

from dendroflow.pipelines.harness import run_stage
from dendroflow.pipelines.table import cluster, prepare
from dendroflow.pipelines.table.night import run_night
from dendroflow.pipelines.table.planning import plan_night
from dendroflow.pipelines.table.settings import Switches, TableConfig
from dendroflow.preparation.features import Preparer
from dendroflow.publishing.labelled_rows import LabelCounts, LabelledRows, PartLabels
from dendroflow.publishing.model.table_model import Labelled
from dendroflow.publishing.rules.records import RuleList
from dendroflow.sources.drifting import FIRST_NIGHT
from dendroflow.storage.inputs import stored_rows
from dendroflow.storage.runs import RunFolder

CENTRES = {"a": (0, 0, 0), "b": (12, 0, 6), "c": (0, 12, 12), "d": (12, 12, 0), "e": (24, 6, 12)}


def day(number):
    return FIRST_NIGHT + timedelta(number)


def blank_page(folder, findings, run_id, described):
    """Stands in for the report, whose charts take most of a small table's time."""
    return f"<html>{findings.day}</html>"


def no_rules(labelled, model, seed):
    """Stands in for the search for rules."""
    return RuleList(rules=[], default=0, clusters={}, agreement=None, fitted_rows=0, tested_rows=0)


def groups(seed=0, **sizes):
    """Clouds with IDs such as a007. A row is the same whichever other rows are asked for."""
    tables = []
    for name, size in (sizes or {"a": 120, "b": 90, "c": 60}).items():
        points = np.random.default_rng([seed, ord(name)]).normal(CENTRES[name], 1, (size, 3))
        ids = [f"{name}{row:03d}" for row in range(size)]
        tables.append(pd.DataFrame(points.round(3), columns=list("xyz")).assign(id=ids))
    return pd.concat(tables, ignore_index=True)


def planned(folder, table, number, name="t", accept=False, afresh=False, **settings):
    file = folder / f"{name}-{number}.csv"
    table.to_csv(file, index=False)
    config = TableConfig.parse({"source": str(file), "k": "2..8"} | settings)
    return plan_night(config, name, day(number), Switches(accept=accept, afresh=afresh))


def run(folder, table, number, **settings):
    """The result of one night."""
    return run_night(planned(folder, table, number, **settings)).result


def until_publishing(night, run_id):
    for name, stage in ("prepare", prepare.run), ("cluster", cluster.run):
        run_stage(name, stage, night, RunFolder.of("dag", run_id))


def stored_labels(folder, leaves):
    """Gives the accepted rows of a run of one part these labels."""
    table = stored_rows(folder)
    accepted = Preparer.of_run(folder).prepare(*table.parts).prepared.accepted
    labelled = Labelled(np.asarray(leaves), *np.zeros((2, len(leaves)), np.float32))
    PartLabels(accepted, labelled).write(*table.parts)
    return LabelledRows(table, LabelCounts.of(labelled, max(leaves) + 1))


def labels(result, column="cluster"):
    return result.labels().to_pandas().set_index("id")[column]


def ids_by_group(result):
    found = labels(result)
    return found.groupby(found.index.str[0]).agg(lambda each: each.mode()[0]).to_dict()


def names(result):
    return {each.id: each.name for each in result.manifest.clusters}


def whole(result):
    """Check that the files are all there and tell one story, and return the date."""
    manifest = result.manifest
    result.check()
    assert result.names() == sorted(manifest.files)
    sizes = {each.id: each.rows for each in manifest.clusters}
    assert labels(result).value_counts().to_dict() == sizes
    for level in manifest.levels:
        found = labels(result, f"level_{level.level}").value_counts().to_dict()
        assert found == {each.id: each.rows for each in level.clusters}
    assert sorted(result.model.metadata.ids) == list(manifest.every_cluster)
    assert result.read_text("report.html") == f"<html>{manifest.day}</html>"
    return manifest.day


def age(folder, days):
    then = time.time() - days * 86_400
    for file in folder.fs.find(folder.path()):
        os.utime(file, (then, then))


def events(result):
    return [(each.kind, each.before, each.after) for each in result.manifest.changes.events]
