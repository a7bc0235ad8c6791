"""The rules as they are stored, and as text for people and for databases."""

from typing import Literal

from pydantic import BaseModel

RULES_SQL = "rules.sql"
_NO_RULES = """\
-- These clusters come from vectors, which no rule can read. Label new rows with dendroflow assign.
CASE WHEN FALSE THEN 0 END
"""

Operator = Literal[
    "≤", ">", "=", "≠", "in", "not in", "is missing", "is not missing", "contains", "lacks"
]


class Condition(BaseModel):
    column: str
    """Or the sum of a few ratings, such as `N1 + N2 − N3`."""
    operator: Operator
    values: list[str]
    """As the table writes them."""
    or_missing: bool
    """Whether a missing value passes. Otherwise it fails, even under `≠` and `not in`."""
    sql: str

    @property
    def text(self) -> str:
        listed = ", ".join(f'"{each}"' if "," in each else each for each in self.values)
        listed = f'"{listed}"' if self.operator in ("contains", "lacks") else listed
        value = f"({listed})" if self.operator in ("in", "not in") else listed
        text = f"{self.column} {self.operator} {value}".rstrip()
        return f"({text} or missing)" if self.or_missing and self.values else text


class Accuracy(BaseModel):
    """On rows that the rules were not fitted to. None where there are none to divide by."""

    precision: float | None
    """Of the rows that match, the share that is in the cluster."""
    coverage: float | None
    """Of the cluster's rows, the share that matches."""
    matched_rows: int


class ClusterRule(Accuracy):
    """Its figures are for the rule read alone, without those before it."""

    cluster: int
    conditions: list[Condition]

    @property
    def text(self) -> str:
        return " and ".join(each.text for each in self.conditions)


class RuleList(BaseModel):
    """A row takes the cluster of the first rule that it meets, or else the `default`."""

    rules: list[ClusterRule]
    default: int | None
    """None if the clusters come from vectors alone, which no rule can read."""
    clusters: dict[int, Accuracy]
    """How well the whole list finds each cluster."""
    agreement: float | None
    """The share of the `tested_rows` to which the list gives their own cluster."""
    fitted_rows: int
    tested_rows: int

    def of_cluster(self, cluster: int) -> list[ClusterRule]:
        """The one that covers most comes first."""
        own = (each for each in self.rules if each.cluster == cluster)
        return sorted(own, key=lambda each: -(each.coverage or 0))

    @property
    def sql(self) -> str:
        """One expression. Its comment holds none of the table's text, which could end it."""
        if self.default is None:
            return _NO_RULES
        measured = "The table has too few rows to tell how often it agrees with the labels."
        if self.agreement is not None:
            measured = (
                f"It agrees with the labels on {self.agreement:.1%} of {self.tested_rows:,} rows "
                "that it was not fitted to."
            )
        branches = [
            "  WHEN "
            + "\n   AND ".join(each.sql for each in rule.conditions)
            + f"\n  THEN {rule.cluster}"
            for rule in self.rules
        ]
        lines = [
            "-- Each row's approximate cluster ID, for DuckDB and PostgreSQL.",
            f"-- {measured}",
            "CASE",
            *(branches or [f"  WHEN TRUE THEN {self.default}"]),
            f"  ELSE {self.default}",
            "END",
        ]
        return "\n".join(lines) + "\n"
