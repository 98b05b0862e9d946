"""What a project should hold, written as plainly as possible."""

from collections import Counter, defaultdict


class Model:
    def __init__(self, items):
        self.text_of = {item["id"]: item["text"] for item in items}
        self.history = defaultdict(list)  # each id's (annotator, word), even before it is added
        self.outstanding = set()  # texts
        self.stopped = False

    def hear(self, item, annotator, word):
        self.history[item].append((annotator, word))

    def label(self, item):
        votes = {}
        for annotator, word in self.history[item]:
            if word != "skip":
                votes.pop(annotator, None)
            if word not in ("skip", "retract"):
                votes[annotator] = word
        counts = Counter(votes.values())
        return max(reversed(votes.values()), key=counts.get, default=None)

    def labels(self):
        return {item: label for item in self.text_of if (label := self.label(item))}

    def answered(self):
        """The texts that are labelled or skipped."""
        skipped = {item for item in self.text_of if "skip" in dict(self.history[item]).values()}
        return {self.text_of[item] for item in skipped | self.labels().keys()}
