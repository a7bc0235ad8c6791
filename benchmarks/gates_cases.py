"""Broken and honest nights for benchmarks/gates.py, made from any table."""

import numpy as np
import pandas as pd

ID = "row_id"


def with_ids(table):
    return table.assign(**{ID: [f"r{row:06d}" for row in range(len(table))]})


def rfm(purchases, day, window=None, keeps_lapsed=False):
    """Recency, frequency and spend on `day`, of all purchases or those of a trailing window."""
    past = purchases[purchases.date <= pd.Timestamp(day)]
    past = past.assign(age=(pd.Timestamp(day) - past.date).dt.days)
    counted = past[past.age < window] if window else past
    recency = (past if keeps_lapsed else counted).groupby("customer_id").age.min()
    totals = counted.groupby("customer_id").amount.agg(frequency="size", spend="sum")
    return recency.to_frame("recency").join(totals.round(2)).fillna(0).reset_index()


def breakages(table, used, rng):
    """Name and table of each fault that the columns in `used` allow."""
    numbers = [name for name in table.select_dtypes("number") if name in used]
    measures = [name for name in numbers if table[name].nunique() > 12]
    words = [name for name in used if name not in numbers and table[name].nunique() > 1]

    def some(share):
        return rng.random(len(table)) < share

    def with_column(name, values):
        return table.assign(**{name: values})

    if numbers:
        name = rng.choice(measures or numbers)
        column = table[name]
        yield "×100", with_column(name, column * 100)
        yield "÷100", with_column(name, column / 100)
        yield "×100 in a third of the rows", with_column(name, column.mask(some(0.3), column * 100))
        yield "shifted by 3 deviations", with_column(name, column + 3 * column.std())
        yield "sign flipped", with_column(name, -column)
        yield "scale reversed", with_column(name, column.min() + column.max() - column)
        yield "0 throughout", with_column(name, 0)
        yield "−999 in 30%", with_column(name, column.mask(some(0.3), -999))
        yield "−999 in 8%", with_column(name, column.mask(some(0.08), -999))
        yield "0 in 40%", with_column(name, column.mask(some(0.4), 0))
        yield "the median in 40%", with_column(name, column.mask(some(0.4), column.median()))
        zeroed = table.copy()
        zeroed.loc[some(0.54), numbers] = 0
        yield "54% of the rows all zeros", zeroed
    if narrow := [name for name in measures if table[name].std() < 0.3 * table[name].mean()]:
        name = rng.choice(narrow)
        yield "narrow ×1.6", with_column(name, table[name] * 1.6)
        yield "narrow ×2.2", with_column(name, table[name] * 2.2)
    if len(numbers) > 1:
        one, other = rng.choice(numbers, 2, replace=False)
        yield "swapped", table.assign(**{one: table[other], other: table[one]})
    if words:
        name = rng.choice(words)
        column = table[name]
        yield "recoded", with_column(name, "code " + column)
        yield "one category in 60%", with_column(name, column.mask(some(0.6), column.mode()[0]))
        yield "a default in 30%", with_column(name, column.mask(some(0.3), "unknown value"))
    copies = table.copy()
    copies.loc[some(0.4), used] = table[used].dropna().iloc[len(table) % 7].to_numpy()
    yield "40% of the rows alike", copies
    if ID in table:
        yield "IDs one row out", with_column(ID, np.roll(table[ID], 1))


def honest_changes(earlier, unseen, clusters, rng):
    """Name and table of real changes. `unseen` are other rows, and `clusters` has all rows'."""
    whole, size = pd.concat([earlier, unseen]), len(earlier)
    measures = [name for name in earlier.select_dtypes("float") if earlier[name].nunique() > 12]
    yield "other rows", unseen
    yield "a fifth replaced", whole[size // 5 : size + size // 5]
    yield "doubled", whole
    season = whole[size // 10 : size + size // 10].copy()
    season[measures] += (0.3 + rng.normal(0, 0.1, (size, len(measures)))) * season[
        measures
    ].std().values
    yield "a season", season
    sizes = clusters.value_counts()
    if len(sizes) > 1:
        for name, rows in ("recurring", earlier), ("other", unseen):
            yield f"a segment dies, {name} rows", rows[clusters[rows.index] != sizes.index[1]]
        grown = unseen[clusters[unseen.index] == sizes.index[1]]
        yield "a segment doubles", pd.concat([earlier, grown])
    if measures:
        born = unseen[: size // 5].copy()
        born[measures[:3]] += 5 * born[measures[:3]].std()
        yield "a segment is born", pd.concat([earlier, born])
