"""Weighs each category and flag by how much it says about any other column.

A category that is unrelated to the rest would cut every cluster into copies, one for each level.
"""

import numpy as np
import pyarrow as pa

from dendroflow.preparation.apply import apply_in_blocks
from dendroflow.preparation.plan import Category, Plan

LIGHTEST = 0.25


def relatedness(plan: Plan, sample: pa.Table) -> dict[str, float]:
    """For each category and flag of an unweighted plan, its best correlation ratio."""
    columns = plan.features
    if all(plan.is_measured):
        return {}
    covariance, rows = _covariance(plan, sample)
    variance = np.maximum(covariance.diagonal(), 1e-12)
    weights, start = {}, 0
    for column in columns:
        own = slice(start, start + column.width)
        start += column.width
        if column.is_measured:
            continue
        shares = [*column.levels.values()] if isinstance(column, Category) else variance[own]
        explained = (covariance[own] ** 2 / np.array(shares)[:, None]).sum(axis=0) / variance
        explained[own] = 0
        by_chance = column.width / rows
        ratio = np.sqrt(max(explained.max() - by_chance, 0))
        weights[column.name] = round(float(np.clip(ratio, LIGHTEST, 1)), 2)
    return weights


def _covariance(plan: Plan, sample: pa.Table) -> tuple[np.ndarray, int]:
    width = len(plan.feature_names)
    products, sums, rows = np.zeros((width, width)), np.zeros(width), 0
    for points, *_ in apply_in_blocks(plan, sample):
        products += points.T @ points
        sums += points.sum(axis=0)
        rows += len(points)
    rows = max(rows, 1)
    return products / rows - np.outer(sums, sums) / rows**2, rows
