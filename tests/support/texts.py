"""Invented, seeded corpora whose labels a model can learn."""

import random

TOPICS = {
    "bug": ["crash", "error", "broken", "freeze", "exception", "glitch", "hang", "fault"],
    "billing": ["invoice", "charge", "refund", "payment", "price", "receipt", "card", "fee"],
    "delivery": ["parcel", "courier", "shipping", "late", "tracking", "depot", "van", "box"],
}
FILLER = [f"word{number}" for number in range(300)]


def corpus(count, labels=("bug", "billing"), noise=0.0, seed=0, prefix="item"):
    """Items, and the label of each by id. `noise` is the share of labels that mislead."""
    rng = random.Random(seed)
    items, truth = [], {}
    for number in range(count):
        topic = labels[number % len(labels)]
        words = rng.sample(TOPICS[topic], 2) + rng.sample(FILLER, 6)
        rng.shuffle(words)
        item_id = f"{prefix}-{number}"
        items.append({"id": item_id, "text": " ".join(words)})
        truth[item_id] = rng.choice(labels) if rng.random() < noise else topic
    return items, truth


def english_corpus(count, **options):
    """The same, but so that the language detector does not take the filler for Dutch."""
    items, truth = corpus(count, **options)
    return [item | {"text": item["text"].replace("word", "the ")} for item in items], truth
