"""An upgrade does not change how a project learns, or else restarts the curve and says why."""

import ast
import zlib
from pathlib import Path

import pytest

from aldaemon import learning
from aldaemon.config.sections import DEFAULTS
from aldaemon.learning import defaults
from aldaemon.learning.stopping import curve
from tests.support.desk import set_state
from tests.support.texts import corpus


@pytest.fixture(params=["this release", "the first release"])
def begin(request, make_desk):
    """A project that has had a round."""

    def make(**settings):
        desk = make_desk(corpus(10)[0], **settings)
        set_state(desk.ledger, round=1)
        with desk.ledger.transaction():
            if request.param == "the first release":
                recorded = desk.ledger.facts.defaults
                del recorded["model"]["kinds"]
                desk.ledger.facts.defaults = recorded
                desk.ledger.facts.built_in_values = None
        return desk

    return make


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, (1.0, "hinge")),
        ({"model": {"c": 5.0}}, (5.0, "hinge")),
        ({"model": {"kind": "maxent"}}, (10.0, None)),
        ({"model": {"kind": "bayesian-logistic"}}, (None, None)),
        ({"task": "spans"}, (3.0, "squared_hinge")),
    ],
)
def test_the_model_keeps_its_defaults_and_its_era(begin, monkeypatch, settings, expected):
    desk = begin(**settings)
    for kind in ("linear-svm", "linear-svm for sentences", "maxent"):
        monkeypatch.setitem(DEFAULTS, kind, {"c": 0.25})

    desk.restart()

    model = desk.settings.recipe().model
    assert ((model.c, model.loss), desk.ledger.progress.state().segment) == (expected, 0)


@pytest.mark.parametrize(
    ("module", "name", "value", "words"),
    [
        (curve, "GUARD_KAPPA", 0.5, "guard_kappa (from 0.92 to 0.5) changed"),
        (defaults, "METHOD", 2, "method (from 1 to 2) changed"),
    ],
)
def test_a_changed_built_in_value_starts_one_era(begin, monkeypatch, module, name, value, words):
    desk = begin()
    monkeypatch.setattr(module, name, value)

    desk.restart()
    desk.restart()

    loop = desk.ledger.progress.state()
    assert (loop.segment, words in loop.restart_cause) == (1, True)


def test_a_gaussian_svm_restarts_its_curve_once_if_it_ran_on_the_first_solver(begin):
    desk = begin(model={"kind": "gaussian-svm"})
    upgraded = desk.ledger.facts.built_in_values is None

    desk.restart()
    desk.restart()

    state = desk.ledger.progress.state()
    assert state.segment == (1 if upgraded else 0)
    assert ("gaussian_svm_method (from 1 to 2)" in (state.restart_cause or "")) == upgraded


def test_the_constants_of_features_models_and_selection_change_only_with_the_method():
    root, places = (
        Path(learning.__file__).parent,
        ("features/*", "models/*", "spans/*", "selection/*"),
    )
    numbers = sorted(
        repr(node.value)
        for place in places
        for path in root.glob(f"{place}.py")
        for line in ast.parse(path.read_text(encoding="utf-8")).body
        if isinstance(line, ast.Assign) and "AT_ONCE" not in ast.unparse(line.targets[0])
        for node in ast.walk(line.value)
        if isinstance(node, ast.Constant) and isinstance(node.value, int | float)
    )

    assert (defaults.METHOD, zlib.crc32(" ".join(numbers).encode())) == (1, 3572048868), (
        "a constant has changed: if results change with it, raise METHOD"
    )
