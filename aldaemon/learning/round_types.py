"""What goes into a round and what comes out, the same for the daemon and the simulator.

A *row* numbers a distinct content in the corpus. Workers know rows, never ids.
"""

from msgspec import Struct, field

from aldaemon.records import Label

SAMPLE_ITEMS = 2000  # candidates for a batch that is drawn before there is a model or features
SPACE_SAMPLE_ITEMS = 200_000  # the most that a feature space is fitted on
SPACE_SAMPLE_EMBEDDINGS = 512  # how many of those are embedded for it


class Labelled(Struct):
    rows: list[int] = []
    labels: list[Label] = []


class RoundRequest(Struct):
    round: int
    training: Labelled
    withheld: list[int]  # rows that may not be picked; some come twice, or in `confidence_rows` too
    confidence_rows: list[int]
    wanted: int  # in the unit of `Selection.batch`
    most_items: int | None = None  # what the budget still allows
    # The reference models' packed decisions on the confidence set, named as in `Evidence.kappa`.
    references: dict[str, bytes] = {}
    # The labels that came since the last point, and that point's mean confidence.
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
    row: int
    suggestion: Label | None = None
    confidence: float | None = None


class Estimate(Struct):
    """The model's score on audit items, with a 95% interval."""

    score: float
    low: float
    high: float
    items: int
    measure: str = "score"  # such as "accuracy" or "F1 of spam"


class Evidence(Struct, omit_defaults=True):
    """What a round measured on the confidence set: all that a stopping rule may read."""

    confidence: float
    # Agreement with each reference model: "previous", "recent" (at 80%) and "half" (at 50%).
    kappa: dict[str, float | None] = {}
    change: dict[str, float] = {}  # the score expected to have been gained since each of them
    contradiction: float | None = None
    # What the rules from other papers read.
    signals: dict[str, float] = {}
    tuning: dict[str, float] = {}  # what cross-validation chose, and on how many "rows"


class RoundOutcome(Struct):
    picks: list[Pick]
    classes: list[str] = []  # empty without a model
    evidence: Evidence | None = None
    decisions: bytes = b""
    audit: Estimate | None = None
