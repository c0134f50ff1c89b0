"""Running out of the GPU's memory says what was needed, and leaves everything usable.

On a real GPU these tests fill its memory, so they refuse to run beside others under xdist.
"""

import os
import weakref
from contextlib import contextmanager

import numpy as np
import pytest

import emulator
import sapwood
from sapwood import GradientBoostingClassifier, GradientBoostingRegressor
from support import base, cases, saved_bytes


@pytest.fixture
def full_gpu(cupy, monkeypatch):
    """A context in which a few megabytes at most are free."""
    is_real = cupy.__name__ == "cupy"
    if is_real and "PYTEST_XDIST_WORKER" in os.environ:
        pytest.skip("this fills the GPU's memory, so it must run alone")

    @contextmanager
    def emulated():
        with monkeypatch.context() as patch:
            patch.setenv("SAPWOOD_EMULATED_GPU", "1")
            yield []

    @contextmanager
    def real():
        ballast, size = [], cupy.cuda.runtime.memGetInfo()[0]
        while size > 1 << 20:
            try:
                ballast.append(cupy.empty(size, "u1"))
            except MemoryError:
                size //= 2
        try:
            yield ballast
        finally:
            ballast.clear()
            cupy.get_default_memory_pool().free_all_blocks()

    return real if is_real else emulated


def new_model(**more):
    return GradientBoostingRegressor(n_estimators=2, max_depth=3, device="cuda", **more)


def too_many_rows(cupy):
    return base(rows=2_000_000 if cupy.__name__ == "cupy" else 50_000)


def test_the_earlier_model_and_the_gpu_stay_usable(cupy, full_gpu):
    X, y = base()
    model = new_model().fit(X, y)
    earlier = saved_bytes(model)
    with full_gpu(), pytest.raises(MemoryError, match=r"out of memory.* [\d.,]+ [MG]B"):
        model.fit(*too_many_rows(cupy))
    assert saved_bytes(model) == earlier
    np.testing.assert_array_equal(model.predict(cupy.asarray(X)).get(), model.predict(X))
    assert saved_bytes(model.fit(cupy.asarray(X), y)) == earlier


@cases(
    ("kind", "metrics", "megabytes"),
    {
        "no metric": (GradientBoostingRegressor, None, 8),
        "a curve": (GradientBoostingClassifier, ["roc_auc", "log_loss"], 16),
    },
)
def test_the_size_that_is_named_is_enough_for_the_whole_fit(
    emulated_cupy, monkeypatch, kind, metrics, megabytes
):
    X, y = base(kind, rows=120_000)
    model = kind(device="cuda", n_estimators=1, max_depth=1, metrics=metrics)
    with emulator.counted() as before:
        model.fit(*base(kind))
    held = -(-before.bytes_in_use // 10**6)
    monkeypatch.setenv("SAPWOOD_EMULATED_GPU", str(held + 1))
    with pytest.raises(MemoryError, match=f"this fit needs {megabytes} MB more, and 1 MB is free"):
        model.fit(X, y)
    monkeypatch.setenv("SAPWOOD_EMULATED_GPU", str(held + megabytes))
    with emulator.counted() as counts:
        model.fit(X, y)
    assert counts.peak_bytes - before.bytes_in_use > (megabytes - 1) * 10**6


def test_a_fit_may_use_the_memory_that_cupy_has_cached(real_cupy, full_gpu):
    rows = too_many_rows(real_cupy)
    expected = saved_bytes(new_model().fit(*rows))
    with full_gpu() as ballast:
        ballast.clear()
        assert real_cupy.cuda.runtime.memGetInfo()[0] < 32 << 20
        assert saved_bytes(new_model().fit(*rows)) == expected


def test_cupys_cache_is_emptied_before_a_fit(emulated_cupy):
    emulated_cupy.cached.append("a deleted array")
    new_model().fit(*base(), callbacks=[lambda _: emulated_cupy.cached.append("a later one")])
    assert emulated_cupy.cached == ["a later one"] * 2


def test_a_copy_that_does_not_fit_gives_its_size_and_the_ways_out(real_cupy, full_gpu):
    X, y = too_many_rows(real_cupy)
    halves = real_cupy.asarray(X.astype("f2"))  # which are copied as float32
    model = new_model().fit(halves, y)
    expected = model.predict(halves).get()
    for attempt in (lambda: model.fit(halves, y), lambda: model.predict(halves)):
        with full_gpu(), pytest.raises(MemoryError, match=r"(?s)[\d,]+ (bytes|[MG]B).*fewer"):
            attempt()
    np.testing.assert_array_equal(model.predict(halves).get(), expected)


def test_a_kept_error_from_cupy_holds_none_of_the_copies(emulated_cupy, monkeypatch):
    X, y = base()
    copies, astype = [], emulated_cupy.ndarray.astype

    def fail_at_the_third(*arguments):
        if len(copies) == 2:
            raise emulated_cupy.OutOfMemoryError("allocating 1,600 bytes")
        copy = astype(*arguments)
        copies.append(weakref.ref(copy._array))
        return copy

    halves = emulated_cupy.asarray(X.astype("f2"))
    monkeypatch.setattr(emulated_cupy.ndarray, "astype", fail_at_the_third)
    with pytest.raises(MemoryError, match=r"(?s)1,600 bytes.*fewer rows") as kept:
        new_model().fit(halves, y)
    assert len(kept.value.__notes__) == 1
    assert [copy() for copy in copies] == [None, None]


@pytest.mark.parametrize("run", [GradientBoostingRegressor.fit, sapwood.cv], ids=["fit", "cv"])
def test_a_kept_error_from_a_later_round_holds_none_of_the_fit(emulated_cupy, run):
    def fail(_):
        raise MemoryError

    with emulator.counted() as before:
        run(new_model(), *base())
    with emulator.counted() as after, pytest.raises(MemoryError) as kept:
        run(new_model(), *base(), callbacks=[fail])
    assert kept.tb is not None
    assert after.peak_bytes > after.bytes_in_use == before.bytes_in_use
