"""The labels that deserve a second look."""

from msgspec import Struct

from aldaemon.config.project import Project
from aldaemon.learning.quality.review import doubts
from aldaemon.ledger import Ledger
from aldaemon.predictor import load_quietly
from aldaemon.records import Label


class Doubtful(Struct):
    """Its fields are named so that the list can never be read back as annotations."""

    id: str
    text: str
    present_label: Label
    annotators: dict[str, Label] = {}  # if they disagree
    suggestion: Label | None = None  # if a model trained without this label disputes it
    doubt: float | None = None


def doubtful_labels(project: Project, limit: int) -> list[Doubtful]:
    """Disagreements first, up to half of the list if the model has enough doubts of its own."""
    with Ledger(project.ledger) as ledger:
        labelled = list(ledger.labels.resolved())
        disputes = {item.id: answers for item, answers in ledger.labels.disputed()}
    found = {
        item.id: Doubtful(item.id, item.display_text, label, disputes.get(item.id, {}))
        for item, label in labelled
    }
    doubted = []
    if project.model("last").exists():
        model = load_quietly(project.root)
        block = model.featurise([item for item, _ in labelled])
        for doubt in doubts(model.recipe, block, [label for _, label in labelled]):
            one = found[labelled[doubt.index][0].id]
            one.suggestion, one.doubt = doubt.suggestion, doubt.doubt
            doubted.append(one)
    disagreed = sorted((found[item_id] for item_id in disputes), key=lambda one: -(one.doubt or 0))
    undisputed = [one for one in doubted if not one.annotators]
    room = max(limit - len(undisputed), (limit + 1) // 2)
    return (disagreed[:room] + undisputed)[:limit]
