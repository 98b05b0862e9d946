"""Small made-up pools for the learning code."""

import numpy as np

from aldaemon.config.settings import Recipe
from aldaemon.learning.corpus import Corpus
from aldaemon.learning.defaults import for_pool
from aldaemon.learning.features import fit_space
from aldaemon.learning.round_types import Labelled, RoundRequest
from aldaemon.records import Item, Span

NAMES = ["Ann", "Bob", "Cleo", "Dan", "Eve"]
PLACES = ["Oslo", "Lima", "Bonn", "Pune"]


def recipe_for(task="single-label", content="text", **settings):
    if content == "text":
        settings["features"] = {"kind": "words", **settings.get("features", {})}
    return for_pool(Recipe.model_validate({"task": task, **settings}), content)


def texts(*strings):
    return [Item(str(number), text) for number, text in enumerate(strings)]


def on_texts(encoder):
    return lambda strings: encoder(texts(*strings))


def topic_text(topics, generator):
    own = [f"{topic}{n}" for topic in topics for n in generator.integers(12, size=5)]
    return " ".join(own + [f"filler{n}" for n in generator.integers(60, size=4)])


def examples(task, count, seed=0):
    """Items and their labels, which a linear model can learn."""
    generator = np.random.default_rng(seed)
    items, labels = [], []
    for number in range(count):
        if task == "spans":
            filler = [f"w{n}" for n in generator.integers(40, size=generator.integers(1, 5))]
            name, place = str(generator.choice(NAMES)), str(generator.choice(PLACES))
            items.append(Item(str(number), tokens=[name, "went", "to", place, *filler]))
            labels.append((Span(0, 1, "PER"), Span(3, 4, "LOC")))
            continue
        many = 1 if task == "single-label" else generator.integers(1, 3)
        topics = sorted(generator.choice(["art", "law", "sea"], many, replace=False).tolist())
        items.append(Item(str(number), topic_text(topics, generator)))
        labels.append(topics[0] if task == "single-label" else tuple(topics))
    return items, labels


def corpus_of(recipe, items, block_size=None):
    space, size = fit_space(recipe, items), block_size or len(items)
    return Corpus([space.transform(items[at : at + size]) for at in range(0, len(items), size)])


def request_for(labels, known, wanted, withheld=(), confidence_rows=(), **more):
    """The first `known` rows are labelled."""
    training = Labelled(list(range(known)), list(labels[:known]))
    return RoundRequest(
        1, training, [*training.rows, *withheld], list(confidence_rows), wanted, **more
    )
