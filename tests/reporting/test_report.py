import re
from html.parser import HTMLParser

import pytest

from aldaemon.learning.round_types import Estimate
from aldaemon.records import Span
from aldaemon.reporting.agreement import agreement
from tests.reporting.ledgers import HOSTILE, Made
from tests.support.service import command


class Page(HTMLParser):
    def __init__(self, made):
        super().__init__()
        self.tags, self._words = [], []
        self.html = command("report", made.folder, "-o", "-").stdout
        self.feed(self.html)
        self.text = " ".join(" ".join(self._words).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self._words.append(data)

    def shapes(self, tag, style):
        """Those on the charts. The key's have fixed places."""
        found = [attrs for name, attrs in self.tags if (name, attrs.get("class")) == (tag, style)]
        return [attrs for attrs in found if "%" in str(attrs) or "h0" in attrs.get("d", "")]


def test_a_stopped_project_shows_its_curve_its_saving_and_its_reason(tmp_path):
    made = Made(tmp_path, labels=["bug", "billing", "unused"])
    made.answer([(n, "ana", "bug" if n < 30 else "billing") for n in range(40)])
    made.answer([(0, "bo", "bug"), (1, "bo", "billing"), (40, "bo", "skip"), (110, "", "bug")])
    made.rounds([9, 8]).restart("the pool grew")
    made.rounds([1, 3, 2.9, 2.8, 2.7], kappa={"recent": 0.97, "half": None}, contradiction=4.0)
    made.change(audit=Estimate(0.9, 0.85, 0.93, 200, "accuracy")).stop("confidence_fell")

    page = Page(made)

    for words in (
        "Labelling can stop at 41 labels",
        "fallen 3 rounds in a row",
        "for this pool, model and features only",
        "Labels saved 258 86% of a pool of 300; 199 in the confidence set",
        "Round 3: the pool grew",
        "bug 30 73% billing 11 27% unused 0 0%",
        "ana 40 0 50% bo 2 1 50% no name given 1 0 –",
        "between 85.0% and 93.0%",
        "Of 2 items with more than one annotator, 1 got the same answer",
    ):
        assert words in page.text
    (peak,), falls = page.shapes("circle", "peak"), page.shapes("circle", "fall")
    places = [[float(mark[axis][:-1]) for mark in (peak, *falls)] for axis in ("cx", "cy")]
    assert len(falls) == 3
    assert all(along == sorted(set(along)) for along in places)
    assert [line["x1"] for line in page.shapes("line", "stop")] == [falls[-1]["cx"]] * 3
    assert page.shapes("path", "main")[0]["d"].count("M") == 2
    assert len(page.shapes("line", "restart")) == 3


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        ("budget", "The budget ran out"),
        ("pool_exhausted", "The pool ran out"),
        (None, "Labelling should continue"),
    ],
)
def test_no_saving_is_claimed_unless_a_rule_stopped_the_project(tmp_path, reason, words):
    made = Made(tmp_path).answer([(0, "", "bug")]).rounds([1, 2])
    if reason:
        made.stop(reason)

    page = Page(made)

    assert words in page.text
    assert "Still unlabelled 299" in page.text
    assert "saved" not in page.text
    assert ("How close the stop is" in page.text) == (reason is None)


@pytest.mark.parametrize("reason", ["settled", "empty_margin"])
def test_other_rules_explain_themselves(tmp_path, reason):
    page = Page(Made(tmp_path).rounds([1]).stop(reason))

    assert ("stopped changing" if reason == "settled" else "SVM's margin") in page.text
    assert page.text.count("This holds for this pool") == 1


@pytest.mark.parametrize("curve", [[], [0], [2, 2], [1 + n % 89 / 1e4 for n in range(5000)]])
def test_every_curve_stays_inside_its_chart(tmp_path, curve):
    page = Page(Made(tmp_path).rounds(curve, kappa={"recent": -0.3}, contradiction=0.0))

    paths = [path["d"] for path in page.shapes("path", "main")]
    assert len(paths) == (3 if curve else 0)
    assert all(0 <= float(n) <= 100 for path in paths for n in re.findall(r"-?[\d.]+", path))
    assert ("No round has counted" in page.text) == (not curve)
    assert len(page.html) < 300_000


def test_sets_and_spans_are_counted_by_name(tmp_path):
    sets = Made(tmp_path / "sets", task="multi-label")
    sets.answer([(0, "a", ("x", "y")), (0, "b", ("x",)), (1, "a", ("x",)), (2, "a", ())])
    spans = Made(tmp_path / "spans", task="spans")
    both = (Span(0, 1, "PER"), Span(2, 3, "PER"), Span(4, 5, "LOC"))
    spans.answer([(0, "a", both[:1]), (0, "b", both), (1, "a", ()), (2, "a", both)])
    spans.answer([(2, "a", "retract")])

    assert "Items Share x 2 67%" in Page(sets).text
    assert "No label was found in 1 item" in Page(sets).text
    assert "share 67% of their labels" in Page(sets).text
    assert "Spans Share PER 2 67% LOC 1 33%" in Page(spans).text
    assert "share 50% of their spans" in Page(spans).text


def test_names_stay_text_and_the_page_asks_for_nothing(tmp_path):
    made = Made(tmp_path, pool=1000).rounds([1, 2]).restart(HOSTILE).rounds([3])
    made.answer([(n, f"{n % 20}{HOSTILE}", f"{n}{HOSTILE}") for n in range(1000)])
    made.change(audit=Estimate(0.5, 0.1, 0.9, 3, f"F1 of {HOSTILE}"))

    page = Page(made)

    assert not {tag for tag, _ in page.tags} & {"script", "img", "iframe", "a", "object"}
    assert [attrs["href"] for _, attrs in page.tags if {"href", "src"} & set(attrs)] == ["data:,"]
    assert not re.search(r"url\(|@import|\x1b|\u202e", page.html)
    assert page.text.count("<script>alert(1)</script>") > 1020
    assert "985 more classes" in page.text


def test_the_page_goes_to_a_file_and_needs_a_project_that_has_run(tmp_path, make_service):
    made = Made(tmp_path / "made")

    assert str(made.folder / "report.html") in command("report", made.folder).stdout
    assert command("report", made.folder, "-o", tmp_path / "r.html").exit_code == 0
    assert (tmp_path / "r.html").read_text().startswith("<!doctype html>")
    assert "has not run yet" in command("report", make_service([]).folder).stderr


def test_alpha_matches_krippendorffs_worked_example():
    # Nominal data, four observers and missing values, from "Computing Krippendorff's
    # Alpha-Reliability" (2011), where alpha is 0.743.
    observers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    units = [
        {str(who): value for who, value in enumerate(column) if value != "."}
        for column in zip(*observers, strict=True)
    ]

    found = agreement(units)

    assert (found.items, found.identical, round(found.alpha, 3)) == (11, 8, 0.743)


def test_agreement_has_no_alpha_without_variety_and_needs_two_annotators():
    assert agreement([{"a": "x"}]) is None
    assert agreement([{"a": "x", "b": "x"}]).alpha is None
    assert agreement([{"a": (), "b": ()}]).pairwise == 1
    assert agreement([{"a": "x", "b": "x", "c": "y"}]).by_annotator == {"a": 0.5, "b": 0.5, "c": 0}
