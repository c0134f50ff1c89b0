"""Saving, loading and pickling, and what a failure leaves behind."""

import pickle
import pickletools
import struct
import zlib

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import sapwood
from sapwood import GradientBoostingClassifier, GradientBoostingRegressor
from support import (
    as_words,
    base,
    both_estimators,
    cases,
    reloaded,
    run_python,
    saved_bytes,
    scores,
)

SETTINGS = {
    "defaults": {},
    "depth-wise": {"grow_policy": "depthwise"},
    "no limit": {"max_depth": None, "max_leaf_nodes": None},
    "sampled": {"subsample": 0.7, "max_features": 0.5, "random_state": 5, "max_bins": 20},
    "penalised": {"l1_regularization": 0.1, "min_split_gain": 0.3, "max_depth": 3},
    "stopped": {"early_stopping": True, "n_iter_no_change": 2, "metrics": ["loss"]},
    "categories": {"categorical_features": ["id"]},
}


def table(kind):
    X, y = base(kind)
    return pd.DataFrame({"x": X[:, 0], "id": X[:, 1].round(), "t": as_words(X[:, 2].round())}), y


@both_estimators
@cases("settings", SETTINGS)
def test_a_loaded_model_has_the_arguments_to_fit_itself_again(kind, settings):
    X, y = table(kind)
    model = kind(n_estimators=8, **settings).fit(X, y)
    loaded = reloaded(model)
    assert type(loaded) is kind
    assert loaded.get_params().items() >= settings.items()
    np.testing.assert_array_equal(scores(loaded, X), scores(model, X))
    np.testing.assert_array_equal(loaded.feature_importances_, model.feature_importances_)
    assert saved_bytes(loaded) == saved_bytes(model) == saved_bytes(clone(loaded).fit(X, y))


@pytest.mark.parametrize(
    "labels", [[0, 1], [False, True], [0.0, 1.0], ["a", "是"], [b"a", b"\xff"]]
)
def test_class_weights_are_restored(labels):
    X, y = base(GradientBoostingClassifier)
    for weights in ("balanced", {labels[1]: 2.5}):
        model = GradientBoostingClassifier(n_estimators=2, class_weight=weights)
        assert reloaded(model.fit(X, np.array(labels)[y])).class_weight == weights


@both_estimators
def test_a_pickle_keeps_the_model_and_every_argument(kind):
    model = kind(n_estimators=3, n_jobs=1)
    assert pickle.loads(pickle.dumps(model)).get_params() == model.get_params()
    data = pickle.dumps(model.fit(*table(kind)).set_params(learning_rate=0.7))
    assert pickle.loads(data).get_params() == model.get_params()
    assert saved_bytes(pickle.loads(data)) == saved_bytes(model)
    assert not any(str(word).startswith("sapwood.") for _, word, _ in pickletools.genops(data))


@both_estimators
def test_a_damaged_file_is_refused_wherever_the_damage_is(kind, tmp_path):
    whole = saved_bytes(kind(n_estimators=1, max_depth=1).fit(*table(kind)))
    path = tmp_path / "model"
    for i, byte in enumerate(whole):
        for damaged in (whole[:i], whole[:i] + bytes([byte ^ 0x41]) + whole[i + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"damaged|not a Sapwood|newer|cut short"):
                sapwood.load(path)


def test_a_bad_path_raises_the_usual_error(tmp_path):
    model = GradientBoostingRegressor(n_estimators=1).fit(*base())
    for action in (sapwood.load, model.save):
        with pytest.raises(FileNotFoundError, match="absent"):
            action(tmp_path / "absent" / "model")
        with pytest.raises(IsADirectoryError):
            action(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_failed_save_leaves_the_earlier_file_whole(tmp_path):
    small, large = tmp_path / "small", tmp_path / "large"
    GradientBoostingRegressor(n_estimators=1).fit(*base()).save(small)
    GradientBoostingRegressor().fit(*base()).save(large)
    before = small.read_bytes()
    script = """
        import errno, resource, sys, sapwood
        model = sapwood.load(sys.argv[1])
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))  # as if the disk were full
        try:
            model.save(sys.argv[2])
        except OSError as error:
            print(errno.errorcode[error.errno])
    """
    assert run_python(script, large, small) == "EFBIG"
    assert small.read_bytes() == before
    assert set(tmp_path.iterdir()) == {small, large}


@both_estimators
def test_a_failed_fit_leaves_the_earlier_model_whole(kind):
    model = kind(n_estimators=3).fit(*table(kind))
    before = saved_bytes(model)
    X, y = base(kind, classes=3)
    with pytest.raises(ValueError, match="X_val"):
        model.fit(X, y, X_val=X[:, :2], y_val=y)
    with pytest.raises(ZeroDivisionError):
        model.fit(X, y, callbacks=[lambda progress: 1 / (progress.rounds_done - 2) > 0])
    assert saved_bytes(model) == before
    assert model.n_features_in_ == 3


def with_replaced(path, old, new):
    """Changes some bytes of a saved file, and mends its length and its checksum."""
    saved = path.read_bytes()
    assert old in saved
    body = saved[20:-4].replace(old, new)
    whole = saved[:12] + struct.pack("<Q", len(body) + 24) + body
    path.write_bytes(whole + struct.pack("<I", zlib.crc32(whole)))
    return path


@pytest.mark.parametrize("claim", [b"U99999999", b"S999999999", b"V999999999", b"(99999999,)f8"])
def test_a_type_of_any_size_is_refused(claim, tmp_path):
    X, y, names = [[0], [1]], [0, 1], (b"\x05int64", bytes([len(claim)]) + claim)
    sapwood.DecisionTreeClassifier().fit(X, y).save(path := tmp_path / "file")
    with pytest.raises(ValueError, match="damaged"):
        sapwood.load(with_replaced(path, *names))
    sapwood.Dataset(X, y).save(path)
    with pytest.raises(ValueError, match="damaged"):
        sapwood.GradientBoostingClassifier().fit(sapwood.Dataset.load(with_replaced(path, *names)))


def test_one_long_label_does_not_pad_all_the_others(tmp_path):
    labels = ["a" * 20_000, *(f"b{i:03}" for i in range(100))]
    X, y = np.arange(202)[:, None] // 2, np.array(labels, object).repeat(2)
    sapwood.DecisionTreeClassifier().fit(X, y).save(path := tmp_path / "file")
    model = sapwood.load(with_replaced(path, b"\x06object", b"\x03str"))
    assert model.classes_.nbytes < path.stat().st_size
    assert model.predict(X[:4]).tolist() == y[:4].tolist()
