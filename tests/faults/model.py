"""What a project should hold, written as plainly as possible."""

from collections import Counter, defaultdict
from itertools import pairwise

BATCH, FALLS = 3, 2


class Model:
    def __init__(self, items, budget):
        self.budget, self.curve = budget, []  # the confidences that may be compared
        self.text_of = {item["id"]: item["text"] for item in items}
        self.history = defaultdict(list)  # each id's (annotator, word), even before it is added
        self.heard = []  # all ids' (id, annotator, word), in order
        self.outstanding = set()  # texts
        self.stopped = False

    def hear(self, item, annotator, word):
        self.history[item].append((annotator, word))
        self.heard.append((item, annotator, word))

    def label(self, item):
        """Items with one text vote together, and each annotator's latest answer is their vote."""
        standing, votes = {}, {}
        for other, annotator, word in self.heard:
            if self.text_of.get(other) == self.text_of[item] and word != "skip":
                standing.pop((other, annotator), None)
                if word != "retract":
                    standing[other, annotator] = word
        for (_, annotator), word in standing.items():
            votes.pop(annotator, None)
            votes[annotator] = word
        counts = Counter(votes.values())
        is_labelled = any(other == item for other, _ in standing)
        return max(reversed(votes.values()), key=counts.get) if is_labelled else None

    def labels(self):
        return {item: label for item in self.text_of if (label := self.label(item))}

    def answered(self):
        """The texts that are labelled or skipped."""
        skipped = {item for item in self.text_of if "skip" in dict(self.history[item]).values()}
        return {self.text_of[item] for item in skipped | self.labels().keys()}

    def see_batch(self, texts):
        assert not self.stopped
        assert len(set(texts)) == len(texts)
        assert set(texts) <= set(self.text_of.values()) - self.outstanding - self.answered()
        self.outstanding |= set(texts)
        assert len(self.outstanding) <= BATCH
        assert self.budget is None or len(self.labels()) + len(self.outstanding) <= self.budget

    def see_stop(self, reason):
        assert not self.stopped, "a second stop"
        self.stopped = True
        if reason == "confidence_fell":
            falls = [before > after for before, after in pairwise(self.curve)]
            assert falls[-FALLS:] == [True] * FALLS
        elif reason == "budget":
            assert len(self.labels()) >= self.budget and not self.outstanding
        else:
            assert self.answered() == set(self.text_of.values())
