"""Our picture of the cards in the tool, and the answers that they add up to for each item."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from aldaemon.connectors.notes import Note
from aldaemon.connectors.tool import Card, Changes, id_of_text, review_round
from aldaemon.records import Annotation, Offer

_DELETED = "deleted-in-tool"


class Snapshot(Struct):
    """All the present answers for one item in the tool, at most one from each annotator."""

    id: str
    text: str | None
    annotations: list[Annotation]
    problems: list[str]
    # The latest round whose review has an answer. That answer may equal the one before it.
    reviewed: int | None = None


class Board:
    """Cards that have ever had an answer are noted on disk.

    An item may have several cards. Without the note, one that was deleted before a restart
    would look as if its annotators had taken their answers back.
    """

    def __init__(self, note: Note[list[Card]]) -> None:
        self._note = note
        self._cards: dict[str, dict[str, Card]] = defaultdict(dict)  # by item, then key
        self._items_by_text: dict[str, set[str]] = defaultdict(set)
        self._unchosen: set[str] = set()  # keys of open cards with no place in our order
        self._ever_answered: set[str] = set()
        self._untold: dict[str, None] = {}
        for card in note.read() or []:
            self.put(replace(card, gone=True))
            self._ever_answered.add(card.item)
        self._untold.clear()

    def crowded(self, offers: Sequence[Offer]) -> bool:
        """Whether annotators could be given a card that is no offer of ours, for want of order."""
        ours = self._keys_of(offers)
        return bool(offers) and len(self._unchosen) > len(ours & self._unchosen)

    def put(self, card: Card) -> None:
        card.fields = {}
        if self._cards[card.item].get(card.key) == card:
            return
        self._cards[card.item][card.key] = card
        if card.text is not None:
            self._items_by_text[id_of_text(card.text)].add(card.item)
        if card.answered or card.queued or card.gone:
            self._unchosen.discard(card.key)
        else:
            self._unchosen.add(card.key)
        if card.answered:
            self._ever_answered.add(card.item)
        if card.item in self._ever_answered:
            self._untold[card.item] = None

    def update(self, changes: Changes, offers: Sequence[Offer]) -> None:
        for card in changes.cards:
            self.put(card)
        if changes.present is None:
            return
        awaited = self._keys_of(offers)
        cards = [card for by_key in self._cards.values() for card in by_key.values()]
        for card in cards:
            if not card.gone and card.key not in changes.present:
                skip = Annotation(card.item, skip=True, annotator=_DELETED, text=card.text)
                answers = [skip] if card.key in awaited and not card.answered else card.annotations
                self.put(replace(card, gone=True, annotations=answers))

    def find(self, offer: Offer) -> Card | None:
        """The card that stands for an offer: one that we sent, or one with the same text."""
        review = review_round(offer)
        same_text = self._items_by_text.get(id_of_text(offer.item.display_text), ())
        cards = [
            card
            for item in (offer.item.id, *sorted(same_text))
            for card in self._cards.get(item, {}).values()
            if card.review == review and (not card.gone or _was_refused(card))
        ]
        return max(cards, key=lambda card: (card.answered, card.queued), default=None)

    def news(self) -> list[Snapshot]:
        if not self._untold:
            return []
        self._note.write([c for item in self._ever_answered for c in self._cards[item].values()])
        news = [_snapshot(item, self._cards[item].values()) for item in self._untold]
        self._untold.clear()
        return news

    def _keys_of(self, offers: Sequence[Offer]) -> set[str]:
        return {card.key for offer in offers if (card := self.find(offer))}


def _was_refused(card: Card) -> bool:
    return any(each.annotator == _DELETED for each in card.annotations)


def _snapshot(item: str, cards: Iterable[Card]) -> Snapshot:
    ordered = sorted(cards, key=lambda card: (card.review is not None, card.review, card.key))
    answers = [replace(each, id=item) for card in ordered for each in card.annotations]
    # The last one wins: any answer beats a skip, and a newer answer an older one.
    answers.sort(key=lambda each: (not each.skip, each.at or 0))
    reviews = [card.review for card in ordered if card.review is not None and card.answered]
    return Snapshot(
        id=item,
        text=ordered[0].text,
        annotations=list({each.annotator: each for each in answers}.values()),
        problems=[problem for card in ordered for problem in card.problems],
        reviewed=max(reviews, default=None),
    )
