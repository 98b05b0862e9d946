"""How far annotators agree on the items that more than one of them has labelled."""

from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec import Struct

from aldaemon.records import Label


class Agreement(Struct):
    items: int
    identical: int  # items on which every answer is the same
    # Over all pairs of answers to one item: F1 of their labels or spans, which for a single
    # label is the share of pairs that match.
    pairwise: float
    alpha: float | None  # Krippendorff's, for a single label; None if all answers are one class
    by_annotator: dict[str, float]


def agreement(answers: Iterable[Mapping[str, Label]]) -> Agreement | None:
    """Take each item's answers by annotator. Pairs are only counted, since there can be many."""
    shared = [given for given in answers if len(given) > 1]
    if not shared:
        return None
    matched: Counter[str] = Counter()
    named: Counter[str] = Counter()
    for given in shared:
        members = {who: {one} if isinstance(one, str) else set(one) for who, one in given.items()}
        counts = Counter(member for own in members.values() for member in own)
        total = counts.total()
        for who, own in members.items():
            matched[who] += 2 * sum(counts[member] - 1 for member in own)
            named[who] += (len(given) - 2) * len(own) + total
    single = all(isinstance(one, str) for given in shared for one in given.values())
    return Agreement(
        items=len(shared),
        identical=sum(len(set(given.values())) == 1 for given in shared),
        pairwise=_share(matched.total(), named.total()),
        alpha=_alpha([Counter(given.values()) for given in shared]) if single else None,
        by_annotator={who: _share(matched[who], named[who]) for who in named},
    )


def _share(matched: int, named: int) -> float:
    """Annotators who all say that no label applies are in full agreement."""
    return matched / named if named else 1.0


def _alpha(items: list[Counter[Label]]) -> float | None:
    overall: Counter[Label] = Counter()
    for counts in items:
        overall.update(counts)
    by_chance = _disagreements(overall)
    return 1 - sum(map(_disagreements, items)) / by_chance if by_chance else None


def _disagreements(counts: Counter[Label]) -> float:
    total = counts.total()
    return (total**2 - sum(count**2 for count in counts.values())) / (total - 1)
