"""Our picture of the cards in the tool, and the answers that they add up to for each item."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from aldaemon.errors import short_repr
from aldaemon.identity import normal_form
from aldaemon.records import Annotation, Offer
from aldaemon.tools.notes import Note
from aldaemon.tools.protocol import Changes, Connection, RemoteTask, id_of_text, review_round

_DELETED = "deleted-in-tool"


class Snapshot(Struct):
    """All the present answers under one id in the tool, at most one from each annotator per text.

    Tasks that came from elsewhere may use one id for several texts.
    """

    connection: Connection
    id: str
    texts: list[str | None]
    annotations: list[Annotation]  # where two are for one item, the later one counts
    problems: list[str]
    # The latest round whose review has an answer. That answer may equal the one before it.
    reviewed: int | None = None
    members: Collection[str] | None = None  # only these can have taken an answer back


class RemoteTaskIndex:
    """Cards that have ever had an answer are noted on disk.

    An item may have several cards. Without the note, one that was deleted before a restart
    would look as if its annotators had taken their answers back.
    """

    def __init__(self, note: Note[list[RemoteTask]], name: str, address: str) -> None:
        self._note = note
        self._cards: dict[str, dict[str, RemoteTask]] = defaultdict(dict)  # by item, then key
        self._by_text: dict[str | None, dict[str, RemoteTask]] = defaultdict(dict)  # then by key
        self._members: Collection[str] | None = None
        self._unchosen: set[str] = set()  # keys of open cards with no place in our order
        self._ever_answered: set[str] = set()
        self._untold: dict[str, None] = {}
        for card in note.read() or []:
            self.put(replace(card, gone=True))
            self._ever_answered.add(card.item)
        self._untold.clear()
        self.connection = Connection(name, address, frozenset(self._ever_answered))

    def crowded(self, offers: Sequence[Offer]) -> bool:
        """Whether annotators could be given a card that is no offer of ours, for want of order."""
        ours = self.keys_of(offers)
        return bool(offers) and len(self._unchosen) > len(ours & self._unchosen)

    def put(self, card: RemoteTask) -> None:
        card.fields = {}
        before = self._cards[card.item].get(card.key)
        if before == card:
            return
        if before:
            self._by_text[_text_id(before.text)].pop(card.key, None)
        self._cards[card.item][card.key] = self._by_text[_text_id(card.text)][card.key] = card
        if card.answered or card.queued or card.gone:
            self._unchosen.discard(card.key)
        else:
            self._unchosen.add(card.key)
        if card.answered:
            self._ever_answered.add(card.item)
        if card.item in self._ever_answered:
            self._untold[card.item] = None

    def update(self, changes: Changes, offers: Sequence[Offer]) -> None:
        if changes.members is not None:
            self._members = changes.members
        for card in changes.cards:
            self.put(self._with_deleted_work(card, changes.accounts))
        if changes.present is None:
            return
        awaited = self.keys_of(offers)
        cards = [card for by_key in self._cards.values() for card in by_key.values()]
        for card in cards:
            if not card.gone and card.key not in changes.present:
                skip = Annotation(card.item, skip=True, annotator=_DELETED, text=card.text)
                answers = [skip] if card.key in awaited and not card.answered else card.annotations
                self.put(replace(card, gone=True, annotations=answers))

    def find(self, offer: Offer) -> RemoteTask | None:
        """The card that stands for an offer. An id alone could be another project's."""
        review = review_round(offer)
        cards = [
            card
            for card in self._by_text.get(_text_id(offer.item.display_text), {}).values()
            if card.review == review and (not card.gone or _was_refused(card))
        ]
        return max(
            cards,
            key=lambda card: (card.answered, card.queued, card.item == offer.item.id),
            default=None,
        )

    def news(self) -> list[Snapshot]:
        if not self._untold:
            return []
        self._note.write([c for item in self._ever_answered for c in self._cards[item].values()])
        news = [self._snapshot(item) for item in self._untold]
        self._untold.clear()
        return news

    def keys_of(self, offers: Sequence[Offer]) -> set[str]:
        return {card.key for offer in offers if (card := self.find(offer))}

    def _with_deleted_work(self, card: RemoteTask, accounts: Collection[int]) -> RemoteTask:
        """An answer stands if all that it has lost went with someone's account."""
        before = self._cards[card.item].get(card.key)
        if not (accounts and before and before.makers and before.text == card.text):
            return card
        if card.makers == before.makers or card.makers != before.makers.among(accounts):
            return card
        return replace(before, queued=card.queued, gone=False)

    def _snapshot(self, item: str) -> Snapshot:
        cards = self._cards[item].values()
        ordered = sorted(cards, key=lambda card: (card.review is not None, card.review, card.key))
        answers = [replace(each, id=item) for card in ordered for each in card.annotations]
        # The last one wins: any answer beats a skip, and a newer answer an older one.
        answers.sort(key=lambda each: (not each.skip, each.at or 0))
        pairs = _texts_of_pairs(e for c in ordered if c.review is None for e in c.annotations)
        latest: dict[object, Annotation] = {}
        for each in answers:
            if each.text not in pairs:
                whose = each.annotator, _text_id(each.text)
                latest.pop(whose, None)
                latest[whose] = each
        reviews = [card.review for card in ordered if card.review is not None and card.answered]
        return Snapshot(
            connection=self.connection,
            id=item,
            texts=list(dict.fromkeys(card.text for card in ordered)),
            annotations=list(latest.values()),
            problems=[*(problem for c in ordered for problem in c.problems), *pairs.values()],
            reviewed=max(reviews, default=None),
            members=self._members,
        )


def _text_id(text: str | None) -> str | None:
    return None if text is None else id_of_text(normal_form(text))


def _was_refused(card: RemoteTask) -> bool:
    return any(each.annotator == _DELETED for each in card.annotations)


def _texts_of_pairs(answers: Iterable[Annotation]) -> dict[str | None, str]:
    """The texts whose answer depends on another field of the page, each with that problem."""
    by_text: dict[str | None, list[Annotation]] = defaultdict(list)
    for each in answers:
        if each.extra and not each.skip:
            by_text[each.text].append(each)
    return {
        text: f"several tasks have the text {short_repr(text)}, and differ in their answers and in "
        f"{short_repr(list(first.extra))}: give each task its own item_id, or make the answers agree"
        for text, (first, *others) in by_text.items()
        if any(each.extra != first.extra for each in others)
        and any(_said(each) != _said(first) for each in others)
    }


def _said(answer: Annotation) -> object:
    return answer.label, set(answer.labels or ()), set(answer.spans or ())
