"""A round's request and outcome, which the daemon, the workers and the simulator share.

A *row* is the number of a distinct content in the corpus. Workers know rows, and never item ids.
These types are stored in ledgers and artifacts, so their fields must keep their names.
"""

from msgspec import Struct, field

from aldaemon.records import Label

SAMPLE_ITEMS = 2000  # candidates for a batch selected before the pool has features
SPACE_SAMPLE_ITEMS = 200_000  # the most items that a feature space is fitted on
FEWEST_LABELS_TO_TUNE = 100


class Labelled(Struct):
    rows: list[int] = []
    labels: list[Label] = []


class RoundRequest(Struct):
    round: int
    training: Labelled
    withheld: list[int]  # rows that may not be selected, besides the confidence set
    confidence_rows: list[int]
    wanted: int  # in the unit of `Selection.batch`
    most_items: int | None = None  # how many items the budget still allows
    # Earlier models' compressed decisions on the confidence set, named as in `Evidence.kappa`.
    references: dict[str, bytes] = {}
    # The labels that arrived since the curve's last point, and that point's mean confidence.
    fresh: Labelled = field(default_factory=Labelled)
    previous_confidence: float | None = None
    audit: Labelled = field(default_factory=Labelled)
    tuning: dict[str, float] = {}  # as in the last point's `Evidence`

    def on_sample(self, labels: list[Label]) -> "RoundRequest":
        """The same request for a sample of items whose first rows have these labels."""
        rows = list(range(len(labels)))
        training = Labelled(rows, labels)
        return RoundRequest(self.round, training, rows, [], self.wanted, self.most_items)


class Pick(Struct):
    """A selected row. The suggestion is added after selection, and plays no part in it."""

    row: int
    suggestion: Label | None = None
    confidence: float | None = None


class Estimate(Struct):
    """The model's score on the audit sample, with a 95% confidence interval."""

    score: float
    low: float
    high: float
    items: int
    measure: str = "score"  # such as "accuracy" or "F1 of spam"


class Evidence(Struct, omit_defaults=True):
    """What a round measured on the confidence set. Stopping rules read nothing else."""

    confidence: float
    # Agreement with earlier models: "previous", "recent" (80% of the labels) and "half" (50%).
    kappa: dict[str, float | None] = {}
    change: dict[str, float] = {}  # the score expected to have been gained since each of them
    contradiction: float | None = None
    # The measurements that `stopping/criteria.py` reads.
    signals: dict[str, float] = {}
    tuning: dict[str, float] = {}  # what cross-validation chose, and on how many "rows"


class RoundOutcome(Struct):
    picks: list[Pick]
    classes: list[str] = []  # empty without a model
    evidence: Evidence | None = None
    decisions: bytes = b""
    audit: Estimate | None = None


class Trial(Struct):
    """The model's score on held-out labels, without and with a fine-tuned encoder."""

    items: int
    without: float
    tuned: float
    is_better: bool  # clearly enough for it to be used


class TuningOutcome(Struct):
    trial: Trial | None = None  # None after a failure, or if the labels were too much alike
    failure: str | None = None
