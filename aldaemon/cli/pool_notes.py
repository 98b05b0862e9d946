"""The advice that `init` and `add` give about a pool, based on its first rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from shlex import quote

from aldaemon.config.settings import Settings
from aldaemon.encoders.language import encoders_for, in_words, introduce, misfits, with_encoders
from aldaemon.errors import AldaemonError, short_repr
from aldaemon.formats.containers.field_names import find_field, listed
from aldaemon.formats.fields.content import ContentFields
from aldaemon.formats.fields.items import task_data
from aldaemon.formats.options import ReadOptions
from aldaemon.formats.pool_answers import answer_field, import_answers, uncounted_answers
from aldaemon.formats.pools import pool_rows
from aldaemon.identity import content_digest
from aldaemon.records import Item, Rejection
from aldaemon.reporting.wording import counted
from aldaemon.service.pinning import pool_languages

_ROWS, _CHARACTERS = 20_000, 20_000_000
# Three words, or a phrase in a script that has no spaces.
_PROSE = re.compile(r"[^\W\d]\S{0,30}\s+[^\W\d]\S{0,30}\s+[^\W\d]|[\u0e00-\u0eff\u3040-\u9fff]{5}")


class PoolSample:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path, self._options = path, options
        self._items: list[Item] = []
        self._fields: dict[str, None] = {}
        rows, size = pool_rows(path, options, look_ahead=_ROWS // 10), 0
        for row in islice(rows, _ROWS):
            if not isinstance(row, Rejection):
                _, item, record = row
                self._items.append(item)
                self._fields |= dict.fromkeys(task_data(record, options))
                size += len(item.text or "") + 10 * len(item.vector or item.tokens or ())
                if size > _CHARACTERS:
                    break
        self._is_whole = next(rows, None) is None

    def check_shown_columns(self) -> None:
        for name in self._options.columns.show:
            if not find_field(self._fields, name):
                nearest = get_close_matches(name, self._fields, n=1, cutoff=0.5)
                hint = f" (did you mean {short_repr(nearest[0])}?)" if nearest else ""
                raise AldaemonError(
                    f"{self._path}: columns.show lists {short_repr(name)}, but no column has that "
                    f"name{hint}; the columns are {listed(self._fields)}"
                )

    def unsent_columns(self, has_tool: bool) -> Iterator[str]:
        others = list(dict.fromkeys(field for item in self._items for field in item.extra))
        sent = {find_field(others, name, f"pool_{name}") for name in self._options.columns.show}
        if self._items and self._items[0].vector is not None:
            sent.update(self._text_fields())
        if unsent := [field for field in others if field not in sent]:
            unless = ", unless the tool's page shows them" if has_tool else ""
            yield (
                f"These columns stay out of batches{unless}: {listed(unsent)}. To send one to "
                "annotators, list it in columns.show (--show-column)."
            )

    def uncounted_answers(self, project: Path) -> Iterator[str]:
        fields = Counter(filter(None, (answer_field(one, self._options) for one in self._items)))
        if fields:
            [(field, _)] = fields.most_common(1)
            yield uncounted_answers(fields.total(), field, project, self._path, self._is_whole)

    def repeated_texts(self) -> Iterator[str]:
        """Rows with identical text become one item, which is wrong if another column matters."""
        by_text = defaultdict(list)
        for item in self._items:
            if item.text is not None and item.extra:
                by_text[content_digest(item)].append(item)
        counts: Counter[str] = Counter()
        for items in (items for items in by_text.values() if len(items) > 1):
            for field in items[0].extra:
                values = {value for one in items if type(value := one.extra.get(field)) is str}
                if len(values) > 1 and 2 * sum(map(_is_prose, values)) >= len(values):
                    counts[field] += len(items)
        for field, count in counts.most_common(1):
            if count >= 0.1 * len(self._items):
                names = [*(self._text_fields() or ["text"]), field]
                options = " ".join(f"--text-column {quote(name)}" for name in names)
                yield (
                    f"{'' if self._is_whole else 'At least '}{count:,} rows share their text with "
                    f"another row but differ in {short_repr(field)}. Rows with identical text are "
                    "treated as one item. If the label depends on both columns, list both in "
                    f"columns.text before the first run, or start again with {options}"
                )

    def _text_fields(self) -> tuple[str, ...]:
        return ContentFields(list(self._fields), self._options, cells=False, of_pool=True).texts


def _is_prose(value: str) -> bool:
    return bool(_PROSE.search(value[:500]))


def chosen_encoders(root: Path, settings: Settings) -> Iterator[str]:
    if not settings.features.uses_embeddings:
        return
    languages = pool_languages(root, settings, None)
    recipe = with_encoders(settings.recipe(), lambda: encoders_for(settings.task, languages))
    try:
        yield f"The pool is {in_words(languages)}. The project will use {introduce(recipe, root)}."
    except AldaemonError as error:  # the folder may be copied into the project afterwards
        yield f"Warning: {error}."
        return
    for cause in misfits(recipe, root, languages):
        yield f"Warning: {cause}."


def imported_answers(pool: Path, options: ReadOptions, labelled: Path) -> Iterator[str]:
    """Import the pool's answers, and say what was done."""
    imported = import_answers(pool, options, labelled)
    if imported.answers:
        yield f"Copied {counted(imported.answers, 'answer')} from {pool} into {labelled}."
    else:
        yield f"{pool} holds no answers. If their column has another name, set columns.label."
    if imported.empty_lists:
        yield (
            f"Rows whose answer is an empty list were not copied ({imported.empty_lists:,}). If "
            f"an empty list means that no label applies, put those rows in {labelled} yourself."
        )
