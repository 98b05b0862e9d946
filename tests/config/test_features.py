"""Settings under [features] that cannot work are refused, with the way to write them."""

import pytest

from aldaemon.config.loading import validated
from aldaemon.config.sections import Features
from aldaemon.errors import ConfigError

TWO = ["a/b", "c/d"]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"encoder": []}, "a hub name or a folder, or a list of up to 8"),
        ({"encoder": [f"a/{number}" for number in range(9)]}, "a list of up to 8"),
        ({"encoder": ["a/b", "a/b"]}, "names a model twice"),
        ({"encoder": TWO, "revision": "main"}, "for several, give a table by name"),
        ({"encoder": TWO, "files": ["model.onnx"]}, "for several, give a table by name"),
        ({"encoder": TWO, "prefix": {"e/f": "q"}}, "prefix names .e/f., but encoder does not"),
        ({"files": "model.onnx"}, "a list of file names"),
        ({"encoder": TWO, "version": 1}, "need version = 2"),
        ({"fine_tune": True, "version": 1}, "need version = 2"),
    ],
)
def test_a_mistake_is_explained(values, words):
    with pytest.raises(ConfigError, match=words):
        validated(Features, values, "features")
