"""Puts together the scores of partitions that each left their own noise rows out."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd


def join_scores(
    tables: Sequence[pd.DataFrame],
    shares: Mapping[Any, float],
    columns: Sequence[str],
    metric: str,
) -> pd.DataFrame:
    """`shares` has each partition's share of noise. One that is all noise is in no table."""
    if not any(shares.values()):
        return tables[0]
    rows = {name: row for table in tables for name, row in table.iterrows()}
    found = [column for table in tables for column in table.columns]
    joined = pd.DataFrame(
        [dict(rows.get(name, {})) for name in shares],
        pd.Index(list(shares), name="partition", tupleize_cols=False),
        list(dict.fromkeys([*found, *columns])),
        dtype=float,
    )
    joined["noise"] = list(shares.values())
    joined.attrs = {"metric": metric} | {
        key: list(dict.fromkeys(index for table in tables for index in table.attrs[key]))
        for key in ("estimated", "skipped")
    }
    return joined
