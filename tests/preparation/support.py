import pyarrow as pa

from dendroflow.preparation.apply import apply_plan
from dendroflow.preparation.fit import fit_plan
from dendroflow.preparation.settings import Preparation


def fit(columns, earlier=None, **settings):
    return fit_plan(pa.table(columns), Preparation.parse(settings), earlier=earlier)


def features(columns, **settings):
    return apply_plan(fit(columns, **settings), pa.table(columns)).points


def role(column):
    return getattr(column, "reason", column.role)
