"""Seeded random draws of rows."""

from collections.abc import Collection

import numpy as np


def draw(free_from: range, taken: Collection[int], count: int, *seed: int) -> list[int]:
    """Up to `count` rows of the range that are not taken, in random order."""
    excluded = {row for row in taken if row in free_from}
    wanted = min(count + len(excluded), len(free_from))
    drawn = (
        np.random.default_rng(seed).choice(len(free_from), wanted, replace=False) + free_from.start
    )
    return [row for row in drawn.tolist() if row not in excluded][:count]
