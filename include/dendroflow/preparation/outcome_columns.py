"""Sets a table's outcomes aside, so that it is prepared exactly as if it lacked them."""

import pyarrow as pa

from dendroflow.errors import InputError
from dendroflow.preparation.column_profiles import ColumnProfile, KnownTypes, profile_columns
from dendroflow.preparation.fit import true_name
from dendroflow.preparation.plan import LeftOut, Plan
from dendroflow.preparation.settings import Preparation, TableInput


def outcome_names(config: TableInput, names: list[str]) -> list[str]:
    """As the table spells them."""
    found = list(dict.fromkeys(true_name(each, names, "outcome") for each in config.outcome))
    if len(found) == len(names):
        raise InputError("outcome: no column is left to cluster")
    return found


def without(outcomes: list[str], settings: Preparation) -> Preparation:
    """An outcome may be listed as ignored too."""
    known = {name.casefold() for name in outcomes}
    ignored = [name for name in settings.ignore if name.casefold() not in known]
    return settings.model_copy(update={"ignore": ignored})


def profile_outcomes(
    cells: pa.Table, others: list[ColumnProfile], settings: Preparation, typed: KnownTypes
) -> list[ColumnProfile]:
    """The other columns may settle an outcome's decimal mark, but not the other way round."""
    if not settings.decimal and any(each.number_format.decimal == "," for each in others):
        settings = settings.model_copy(update={"decimal": ","})
    return profile_columns(cells, settings, None, typed)


def with_outcomes(plan: Plan, names: list[str]) -> Plan:
    """With a decision for each of the table's columns. Those that the plan lacks are outcomes."""
    decided = {each.name: each for each in plan.columns}
    columns = [decided.get(name) or LeftOut(name=name, reason="outcome") for name in names]
    return plan.model_copy(update={"columns": columns})
