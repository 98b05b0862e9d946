"""How much score a model can be expected to have gained over an earlier one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aldaemon.learning.corpus import Block
from aldaemon.learning.tasks import Prediction
from aldaemon.learning.trained import Trained


def expected_change(
    trained: Trained, block: Block, prediction: Prediction, earlier: NDArray[Any]
) -> float:
    """`earlier` are the other model's flattened decisions on the block. No labels are needed.

    A decision that changed is a toss-up if it now lies on the boundary, and a sure gain if it lies
    outside the margin. The gains are set against what the task's score counts.
    """
    decisions = prediction.decisions.ravel()
    sureness = prediction.confidence.ravel()[decisions != earlier]
    if trained.classifier.scores(block.matrix.take(np.arange(1))).probabilistic:
        sureness = np.sqrt(sureness)  # near a tie, entropy falls with the square of the lead
    if not trained.task.exclusive:
        counted = 2 * int(np.count_nonzero(decisions))
    elif block.offsets is not None:
        counted = int(np.count_nonzero(decisions))  # the tokens inside spans
    elif len(trained.classes) == 2:
        counted = 2 * int(np.bincount(decisions, minlength=2).min())
    else:
        counted = len(decisions)
    # Where only a few decisions count, seeing none change proves little.
    gained = max(float(np.minimum(sureness, 1).sum(dtype=np.float64)), 1)
    return gained / max(counted, 1)
