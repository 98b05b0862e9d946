"""CoNLL's columns and tag schemes, as corpora have them."""

import pytest

from aldaemon.formats.containers import conll
from tests.cases.conftest import CASES
from tests.formats.helpers import annotations_in, answers_in, pool_in

COLUMNS = {
    "word": "Bank of Lyon hires clerks .",
    "lemma": "bank of Lyon hire clerk .",
    "pos": "NNP IN NNP VBZ NNS .",
    "chunk": "B-NP B-PP B-NP B-VP B-NP O",
    "phrase": "B-NOM I-NOM I-NOM B-VERB B-NOM O",
    "name": "B-ORG I-ORG I-ORG O O O",
    "inner": "O O B-LOC O O O",
    "guess": "B-ORG I-ORG I-ORG O B-PER O",
    "empty": "O O O O O O",
    "misc": "NER=B-ORG NER=I-ORG SpaceAfter=No|NER=I-ORG _ _ _",
    "from0": "0 1 2 3 4 5",
    "from1": "1 2 3 4 5 6",
    "doc": "d7 d7 d7 d7 d7 d7",
    "_": "_ _ _ _ _ _",
}


def sentence(layout, separator="\t"):
    columns = [COLUMNS[name].split() for name in layout.split()]
    return "".join(f"{separator.join(row)}\n" for row in zip(*columns, strict=True)) + "\n"


@pytest.mark.parametrize("separator", ["\t", " "])
@pytest.mark.parametrize(
    ("layout", "tags"),
    [
        ("word pos chunk", "chunk"),
        ("word pos chunk name", "name"),
        ("word pos chunk empty", "empty"),
        ("word pos phrase name", "name"),
        ("word pos name chunk", "name"),
        ("word lemma pos chunk name", "name"),
        ("word name inner", "name"),
        ("word inner name", "name"),
        ("word phrase empty", "phrase"),
        ("name word", "name"),
        ("from1 word name inner", "name"),
        ("from0 word name _ _", "name"),
        ("doc from0 word pos name", "name"),
        ("from1 word lemma pos _ _ from0 _ _ misc", "name"),
        ("from1 word lemma pos _ _ from0 _ _ _ name", "name"),
    ],
)
def test_columns_are_found_by_what_they_hold(layout, tags, separator):
    [answer] = answers_in("a.conll", sentence(layout, separator), "spans")
    assert (answer.tokens, answer.tags) == (COLUMNS["word"].split(), COLUMNS[tags].split())
    assert answer.pos == (COLUMNS["pos"].split() if "pos" in layout else None)


def test_the_columns_are_the_same_for_every_sentence(monkeypatch):
    data = sentence("word name inner") + "1\tB-DAY\tO\n2\tO\tO\n\n"
    for look_ahead in (1_000_000, 0):
        monkeypatch.setattr(conll, "_LOOK_AHEAD", look_ahead)
        last = answers_in("a.conll", data, "spans")[-1]
        assert (last.tokens, last.tags) == (["1", "2"], ["B-DAY", "O"])


def test_two_opinions_are_refused_until_one_is_named():
    data = sentence("word name guess")
    [], [rejection] = annotations_in("a.conll", data, "spans")
    assert "columns.label" in rejection.cause and "column_3" in rejection.cause
    [answer] = answers_in("a.conll", data, "spans", columns={"label": "column_2"})
    assert answer.tags == COLUMNS["name"].split()


@pytest.mark.parametrize("look_ahead", [1_000_000, 0])
@pytest.mark.parametrize(
    ("first", "later", "cause"),
    [
        ("word name inner", "word inner name", "columns.label"),
        ("word name empty", "word empty name", "columns.label"),
        ("word name _", "word empty name", "columns.label"),
        ("word pos name", "from1 word name", "number their tokens"),
    ],
)
def test_a_later_sentence_that_belies_the_columns_is_refused(
    monkeypatch, look_ahead, first, later, cause
):
    monkeypatch.setattr(conll, "_LOOK_AHEAD", look_ahead)
    answers, rejections = annotations_in("a.conll", sentence(first) * 30 + sentence(later), "spans")
    assert all(answer.tags == COLUMNS["name"].split() for answer in answers)
    assert all(answer.tokens == COLUMNS["word"].split() for answer in answers)
    assert rejections[-1].line == 211 and cause in rejections[-1].cause


def test_a_later_sentence_without_the_numbers_is_refused(monkeypatch):
    monkeypatch.setattr(conll, "_LOOK_AHEAD", 0)
    data = sentence("from1 word name") + sentence("word pos name")
    [_], [rejection] = annotations_in("a.conll", data, "spans")
    assert "number their tokens" in rejection.cause


@pytest.mark.parametrize(("column", "tags"), [(2, "chunk"), (3, "name"), (4, "inner")])
def test_any_column_of_tags_can_be_named(tmp_path, column, tags):
    data = sentence("word chunk name inner")
    [answer] = answers_in("a.conll", data, "spans", columns={"label": f"column_{column}"})
    [item], [] = pool_in(tmp_path / "p.conll", data, "spans", columns={"label": f"column_{column}"})
    assert answer.tags == item.extra["tags"] == COLUMNS[tags].split()


def test_answers_without_a_column_of_tags_are_not_passed_over():
    [], [rejection] = annotations_in("a.conll", "Ada 1\nleft 0\n", "spans")
    assert "no column holds tags" in rejection.cause


@pytest.mark.parametrize(
    "tags",
    [
        "B-P M-P E-P O O S-X",
        "B_P M_P E_P O O W_X",
        "I-P I-P E-P O O E-X",
        "P-B P-I P-I O O X-B",
        "b-P i-P i-P o o b-X",
    ],
)
def test_schemes(tags):
    data = "".join(f"{word} {tag}\n" for word, tag in zip("abcdef", tags.split(), strict=True))
    assert answers_in("a.conll", data, "spans")[0].tags == ["B-P", "I-P", "I-P", "O", "O", "B-X"]


def test_labels_without_a_position():
    answers = answers_in("a.conll", "Ada\tPERSON\nLee\tPERSON\n\nIt\tO\nrains\tO\n", "spans")
    assert [answer.tags for answer in answers] == [["B-PERSON", "I-PERSON"], ["O", "O"]]


def test_a_comment_above_numbered_tokens_needs_no_space():
    data = "#\ta source\t[2009-10-17]\n" + sentence("from1 word name inner")
    assert answers_in("a.conll", data, "spans")[0].tags == COLUMNS["name"].split()


def test_label_studios_export():
    path = CASES / "d-label-studio-conll/export.conll"
    answer = answers_in(path, path.read_bytes(), "spans")[1]
    assert (answer.tokens[:2], answer.tags[:2], answer.pos) == (
        ["Odrun", "'s"],
        ["B-PER", "O"],
        None,
    )


def test_a_treebanks_contractions_and_unsaid_words_are_no_tokens(tmp_path):
    rows = ["1-2\tdu\t_\t_", "1\tde\tde\tADP", "2\tle\tle\tDET", "2.1\tx\t_\t_", "3\t1 000\t_\tNUM"]
    data = "# newdoc id = d\n# sent_id = s\n" + "".join(row + "\t_" * 6 + "\n" for row in rows)
    [item], [] = pool_in(tmp_path / "p.conllu", data, "spans")
    assert (item.id, item.tokens, item.pos) == ("s", ["de", "le", "1 000"], ["ADP", "DET", "NUM"])


@pytest.mark.parametrize(
    "layout", ["word", "word pos", "from1 word pos", "word name _", "word lemma pos"]
)
def test_sentences_in_a_txt_file(tmp_path, layout):
    items, [] = pool_in(tmp_path / "p.txt", sentence(layout) * 2, "spans")
    assert [item.tokens for item in items] == [COLUMNS["word"].split()] * 2


@pytest.mark.parametrize(
    ("data", "task"),
    [
        ("Paris FR\nLyon FR\nBonn DE\n", "spans"),
        ("good morning\nthank you\n\nhello there\nbye now\n", "spans"),
        ("The box came late\nIt broke\n\nWhere is it\nNo idea at all\n", "spans"),
        ("她住在雾溪\n岚川市下雨了\n\n祁墨棠去了雾溪\n今天没有人来\n", "spans"),
        ("apple\npear\n\nleek\nkale\n", "single-label"),
    ],
)
def test_texts_in_a_txt_file(tmp_path, data, task):
    items, [] = pool_in(tmp_path / "p.txt", data, task)
    assert [item.text for item in items] == [line for line in data.splitlines() if line]
