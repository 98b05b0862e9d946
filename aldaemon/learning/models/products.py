"""Dense products in which a row's result does not depend on the rows around it.

BLAS rounds a row differently by its position, so the cut of a pool into blocks would decide ties.
"""

import numpy as np

from aldaemon.learning.arrays import Floats, read_only
from aldaemon.learning.compiled import summing


def dot_rows(ours: Floats, theirs: Floats) -> Floats:
    """`ours @ theirs.T`."""
    products = np.zeros((len(ours), len(theirs)), np.float32)
    if ours.shape[1]:
        _fill(read_only(ours), read_only(theirs), products)
    return products


@summing  # the sums are stored only after the loop that adds them up
def _fill(ours: Floats, theirs: Floats, products: Floats) -> None:
    """Four rows by two at a time. At the edges rows repeat, so that all take the same steps."""
    last, their_last = len(ours) - 1, len(theirs) - 1
    for start in range(0, len(theirs), 64):  # as many as stay in cache
        for a in range(0, len(ours), 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            for x in range(start, min(start + 64, len(theirs)), 2):
                y = min(x + 1, their_last)
                ax = bx = cx = dx = ay = by = cy = dy = np.float32(0)
                for at in range(ours.shape[1]):
                    ax += ours[a, at] * theirs[x, at]
                    bx += ours[b, at] * theirs[x, at]
                    cx += ours[c, at] * theirs[x, at]
                    dx += ours[d, at] * theirs[x, at]
                    ay += ours[a, at] * theirs[y, at]
                    by += ours[b, at] * theirs[y, at]
                    cy += ours[c, at] * theirs[y, at]
                    dy += ours[d, at] * theirs[y, at]
                products[a, x], products[b, x], products[c, x], products[d, x] = ax, bx, cx, dx
                products[a, y], products[b, y], products[c, y], products[d, y] = ay, by, cy, dy
