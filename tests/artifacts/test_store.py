import numpy as np
import pytest

from aldaemon.artifacts.manifests import shard_ranges
from aldaemon.artifacts.store import Store
from aldaemon.errors import AldaemonError, DamagedArtifact

VALUE = {"name": "é", "parts": [{"grid": np.arange(6.0).reshape(2, 3).T}, np.empty((3, 0), "f4")]}


def test_values_and_arrays_come_back_mapped(tmp_path):
    store = Store(tmp_path)
    store.write("a", VALUE)

    read = store.read("a")

    assert read["name"] == "é"
    assert read["parts"][0]["grid"].tolist() == [[0, 3], [1, 4], [2, 5]]
    assert not read["parts"][0]["grid"].flags.writeable
    assert read["parts"][1].shape == (3, 0)


def test_every_cut_and_every_changed_byte_is_noticed_and_the_file_removed(tmp_path):
    store = Store(tmp_path)
    store.write("a", VALUE)
    whole = store.path("a").read_bytes()

    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            store.path("a").write_bytes(damaged)
            with pytest.raises(DamagedArtifact):
                store.read("a")
            assert "a" not in store


@pytest.mark.parametrize("name", ["../ledger.sqlite3", "/etc/passwd", "a/b", "", "a\n", 7])
def test_a_name_cannot_leave_the_folder(tmp_path, name):
    with pytest.raises(AldaemonError, match="not the name of an artifact"):
        Store(tmp_path).read(name)


def test_new_rows_remake_only_a_small_shard():
    before, after = list(shard_ranges(70_700, 32_768)), list(shard_ranges(70_701, 32_768))

    assert before[:3] == [(0, 32_768), (32_768, 65_536), (65_536, 69_632)]
    assert (before[-1], after[-1]) == ((70_656, 70_700), (70_656, 70_701))
    assert before[:-1] == after[:-1]
