import pickle
from dataclasses import replace

import numpy as np
import pytest
from compatibility.record import SAMPLES

from hardwon import ConfigError
from hardwon.memories.history.recall import weights as files
from hardwon.memories.history.recall.weights import Weights


def test_weights_come_back_with_their_shape_and_encoders(tmp_path):
    weights = replace(Weights.paper({"text": 4}), encoders={"text": "mine"})

    weights.save("ranker")
    loaded = Weights.load("ranker")

    assert [file.name for file in tmp_path.iterdir()] == ["ranker"]
    assert (loaded.shape, loaded.encoders) == (weights.shape, {"text": "mine"})
    assert all(np.array_equal(loaded.arrays[name], array) for name, array in weights.arrays.items())


def test_an_older_file_is_upgraded_in_order_and_a_newer_one_is_refused(monkeypatch):
    assert list(files.UPGRADES) == list(range(1, files.VERSION))
    Weights.untrained().save("old")
    with monkeypatch.context() as later:
        later.setitem(files.UPGRADES, files.VERSION, lambda header, arrays: arrays.update(task=np.ones(1)))
        later.setitem(files.UPGRADES, files.VERSION + 1, lambda header, arrays: arrays["task"].__imul__(3))
        later.setattr(files, "VERSION", files.VERSION + 2)
        Weights.load("old").save("new")
        assert Weights.load("new").arrays["task"] == 3
    with pytest.raises(ConfigError, match="upgrade hardwon"):
        Weights.load("new")


def test_a_file_of_the_first_format_gives_no_weight_to_what_it_did_not_know():
    with np.load(file := SAMPLES / "store1-export1-ranker1/ranker.npz") as stored:
        features = stored["features"]

    known, new = np.split(Weights.load(file).arrays["features"], [features.shape[1]], 1)

    assert np.array_equal(known, features) and not new.any()


def test_another_encoder_is_refused_by_name():
    weights = replace(Weights.untrained(), encoders={"image": "dino"})

    weights.require({"image": "dino", "text": "any"})
    with pytest.raises(ConfigError, match="image encoder 'dino', and this one is 'clip'"):
        weights.require({"image": "clip"})


@pytest.mark.parametrize("damage", ["pickle", "objects", "cut", "nan", "shape", "missing"])
def test_a_file_that_is_not_sound_is_refused_in_one_line(tmp_path, damage):
    Weights.untrained().save(file := tmp_path / "ranker.npz")
    with np.load(file) as stored:
        arrays = dict(stored)
    changed = {"objects": np.array([{}, {}, {}]), "nan": np.full(3, np.nan), "shape": np.zeros(2)}
    if damage in changed:
        np.savez(file, **arrays | {"vectors": changed[damage]})
    elif damage == "missing":
        file.unlink()
    else:
        file.write_bytes(pickle.dumps(arrays) if damage == "pickle" else file.read_bytes()[:500])

    with pytest.raises(ConfigError, match=r"^[^\n]*ranker\.npz[^\n]*$"):
        Weights.load(file)
