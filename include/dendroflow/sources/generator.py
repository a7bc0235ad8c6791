"""The paper's generator: normal clusters around distinct corners of the cube {0.25, 0.75}^d."""

from dataclasses import dataclass

import numpy as np

from dendroflow.storage.arrays import BLOCK_ROWS

_CENTRES, _SIGNAL, _NOISE = range(3)


@dataclass(frozen=True)
class Blobs:
    """A table that is made a block of rows at a time.

    Each column of each block has a random stream of its own, so the rows do not depend on which
    task makes which block, or in what order.
    """

    clusters: int
    dimensions: int
    seed: int
    points_per_cluster: int = 100
    sigma: float = 0.05
    size_ratio: float = 1.0
    noise_columns: int = 0

    @property
    def rows(self) -> int:
        return self.clusters * self.points_per_cluster

    @property
    def blocks(self) -> int:
        return -(-self.rows // BLOCK_ROWS)

    def centres(self) -> np.ndarray:
        """A (clusters, dimensions) array. Centres repeat only if the cube has too few corners."""
        width = max(self.dimensions, (self.clusters - 1).bit_length())
        random = self._stream(_CENTRES)
        corners: dict[bytes, np.ndarray] = {}
        while len(corners) < self.clusters:
            corner = random.choice([0.25, 0.75], width)
            corners[corner.tobytes()] = corner
        return np.array(list(corners.values()))[:, : self.dimensions]

    def sizes(self) -> np.ndarray:
        """Cluster sizes that fall geometrically by `size_ratio` in all, and add up to `rows`."""
        shares = np.geomspace(self.size_ratio, 1, self.clusters).cumsum()
        # One row each is set aside, so that no cluster is rounded away.
        ends = np.rint(shares / shares[-1] * (self.rows - self.clusters)).astype(np.int64)
        return np.diff(ends, prepend=0) + 1

    def block(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The points of one block, with the noise columns last, and their labels."""
        rows = np.arange(number * BLOCK_ROWS, min((number + 1) * BLOCK_ROWS, self.rows))
        labels = np.searchsorted(self.sizes().cumsum(), rows, side="right")
        points = np.empty((len(rows), self.dimensions + self.noise_columns), order="F")
        for column, centres in enumerate(self.centres().T):
            noise = self._stream(_SIGNAL, number, column).normal(0, self.sigma, len(rows))
            points[:, column] = centres[labels] + noise
        for column in range(self.noise_columns):
            uniform = self._stream(_NOISE, number, column).random(len(rows))
            points[:, self.dimensions + column] = uniform
        return points, labels

    def _stream(self, *key: int) -> np.random.Generator:
        seeds = np.random.SeedSequence(self.seed, spawn_key=(self.clusters, *key))
        return np.random.default_rng(seeds)
