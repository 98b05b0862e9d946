"""Fine-tuning an encoder, and keeping it only if held-out labels show that it helps.

Using a tuned encoder needs no PyTorch, unless its architecture does.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from aldaemon.config.settings import Recipe
from aldaemon.encoders import Encoders
from aldaemon.encoders.reading import Reader, Window
from aldaemon.learning.arrays import Flags, Floats, Ints, Stored
from aldaemon.learning.blending import Opinion, held_out_split, reach_on, trial
from aldaemon.learning.corpus import Block
from aldaemon.learning.features import chunks
from aldaemon.learning.label_names import NameSource
from aldaemon.learning.models.linear import dot_rows
from aldaemon.learning.round_types import Trial
from aldaemon.learning.tasks import task_for
from aldaemon.learning.trained import Trained
from aldaemon.records import Item, Label

_MOST_EPOCHS = 3
_MOST_WINDOWS_READ = 15_000  # many labels need fewer epochs
_LAST_RATE = 0.5


@dataclass
class TunedEncoder(Stored):
    number: int  # which of the recipe's encoders it is
    weights: dict[str, Floats]  # only those that were trained, in half precision
    classes: list[str]
    head: Floats
    bias: Floats
    reach: float

    def load(self, recipe: Recipe, encoders: Encoders) -> Callable[[Sequence[Item]], Opinion]:
        from aldaemon.encoders.encoder import Encoder  # slow to import, and seldom needed

        files, choice = encoders.files[self.number], encoders.choices[self.number]
        encoder = Encoder(files, choice, recipe.features, self.weights)

        def opinion(items: Sequence[Item]) -> Opinion:
            logits = [dot_rows(encoder(chunk), self.head) for chunk in chunks(recipe, items)]
            return Opinion(self.classes, np.concatenate(logits) + self.bias, self.reach)

        return opinion


def fine_tune(
    recipe: Recipe,
    encoders: Encoders,
    examples: Sequence[tuple[Item, Label]],
    block: Block,
    names: NameSource | None,
    on_step: Callable[[], None] = lambda: None,
) -> tuple[Trial | None, TunedEncoder | None]:
    """`block` holds the examples' features. There is no trial if the labels are too much alike."""
    task, labels = task_for(recipe), [label for _, label in examples]
    kept, held_out = held_out_split(recipe, labels)
    known, truth = ([labels[row] for row in rows] for rows in (kept, held_out))
    number = encoders.tunable()
    if number is None or not task.can_learn(known) or not block.sizes[held_out].any():
        return None, None
    frozen = Trained.fit(recipe.without_committee(), block.take(kept), known, name_source=names)
    # A multilingual tokenizer takes hundreds of megabytes, so none is kept beside PyTorch.
    encoders.unload()
    files, choice = encoders.files[number], encoders.choices[number]
    reader = Reader(files, choice.prefix, recipe.features.max_tokens, for_tokens=choice.for_tokens)
    read, classes = [reader.windows(item) for item, _ in examples], list(task.classes(labels))
    del reader
    from aldaemon.encoders.training import Trainer

    def lessons(rows: Ints) -> tuple[list[Window], Flags]:
        windows = [window for row in rows for window in read[row]]
        return windows, task.encode(block.take(rows), [labels[row] for row in rows], classes)

    trainer = Trainer(files, exclusive=task.exclusive, seed=recipe.seed, on_step=on_step)
    windows, members = lessons(kept)
    trainer.start_head(windows, members)
    trainer.train(windows, members, min(max(_MOST_WINDOWS_READ // len(windows), 1), _MOST_EPOCHS))
    judged_on = block.take(held_out)
    opinion = Opinion(classes, trainer.logits(lessons(held_out)[0]), reach_on(frozen, judged_on))
    verdict = trial(frozen, opinion, judged_on, truth)
    if not verdict.is_better:
        return verdict, None
    # The held-out labels are learnt too, among others so that those are not forgotten.
    trainer.train(
        *lessons(np.concatenate([held_out, held_out, kept[: len(held_out)]])), 1, _LAST_RATE
    )
    return verdict, TunedEncoder(number, trainer.weights(), classes, *trainer.head(), opinion.reach)
