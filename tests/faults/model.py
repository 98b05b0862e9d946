"""What a project should hold, written as plainly as possible."""

from collections import Counter, defaultdict
from itertools import pairwise

# The default stopping rule, as the manual states it.
FALLS, GUARD_KAPPA, SETTLED_KAPPA = 3, 0.92, 0.99


class Model:
    def __init__(self, items, batch, budget):
        self.batch, self.budget, self.text_of = batch, budget, {}
        self.add(items)
        self.history = defaultdict(list)  # each id's (annotator, word), even before it is added
        self.heard = []  # all ids' (id, annotator, word), in order
        self.outstanding = set()  # texts
        self.stop = None  # the stop event, until it is lifted

    def add(self, items):
        self.text_of |= {item["id"]: item["text"] for item in items}
        self.curve = []  # the confidences that may be compared

    def hear(self, item, annotator, word):
        self.history[item].append((annotator, word))
        self.heard.append((item, annotator, word))

    def label(self, item, heard):
        """Each annotator's latest answer is their vote. `heard` holds the answers for its text."""
        current, votes = {}, {}
        for other, annotator, word in heard:
            if word != "skip":
                current.pop((other, annotator), None)
                if word != "retract":
                    current[other, annotator] = word
        for (_, annotator), word in current.items():
            votes.pop(annotator, None)
            votes[annotator] = word
        counts = Counter(votes.values())
        is_labelled = any(other == item for other, _ in current)
        return max(reversed(votes.values()), key=counts.get) if is_labelled else None

    def labels(self):
        """Items with identical text vote together."""
        by_text = defaultdict(list)
        for answer in self.heard:
            by_text[self.text_of.get(answer[0])].append(answer)
        answered = (item for item, text in self.text_of.items() if text in by_text)
        labels = {item: self.label(item, by_text[self.text_of[item]]) for item in answered}
        return {item: label for item, label in labels.items() if label}

    def answered(self):
        """The texts that are labelled or skipped."""
        skipped = {item for item in self.text_of if "skip" in dict(self.history[item]).values()}
        return {self.text_of[item] for item in skipped | self.labels().keys()}

    def see_batch(self, texts):
        assert not self.stop
        assert len(set(texts)) == len(texts)
        assert set(texts) <= set(self.text_of.values()) - self.outstanding - self.answered()
        self.outstanding |= set(texts)
        assert len(self.outstanding) <= self.batch
        assert self.budget is None or len(self.labels()) + len(self.outstanding) <= self.budget

    def see_stop(self, stop):
        assert not self.stop, "a second stop"
        self.stop, reason = stop, stop["reason"]
        if reason == "confidence_fell":
            falls = [before > after for before, after in pairwise(self.curve)]
            assert falls[-FALLS:] == [True] * FALLS
            assert stop["kappa"]["recent"] >= GUARD_KAPPA
        elif reason == "settled":  # the made-up workers never give grounds for the advice
            assert stop["kappa"]["half"] >= SETTLED_KAPPA
        elif reason == "budget":
            assert len(self.labels()) >= self.budget and not self.outstanding
        else:
            assert self.answered() == set(self.text_of.values())
