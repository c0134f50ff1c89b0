"""Fits on the processes of a LocalCluster, against one process."""

import gc
import os
import signal
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import sparse
from sklearn.base import clone

import sapwood
from sapwood import GradientBoostingClassifier as Classifier
from sapwood import GradientBoostingRegressor as Regressor
from sapwood.distributed._boosting import ClusterFit
from scaling import fits, named_fit, pieces, table
from support import FAMILIES, base, cases, saved_bytes, shop

CUTS = (0, 0.03, 0.4, 0.4)
FITS = fits()


@contextmanager
def cluster(workers):
    options = {"dashboard_address": "127.0.0.1:0", "host": "127.0.0.1", "silence_logs": 50}
    options["scheduler_kwargs"] = {"dashboard": False}  # None for an address would take port 8787
    with (
        # Otherwise a worker is closed for good if it is down 15 seconds after any of its deaths.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        dask.config.set({"sapwood.bytes-per-worker": 0}),  # these tables are small
        dask.config.set(scheduler=None),  # a Client that is closed early leaves this set
        LocalCluster(n_workers=workers, threads_per_worker=1, **options) as own,
        Client(own) as client,
    ):
        yield client


def wait_until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def spread(value, cuts=CUTS):
    parts = pieces(value, cuts)
    if isinstance(value, np.ndarray):
        return da.from_array(value, (tuple(map(len, parts)), *[7] * (value.ndim - 1)))
    return dd.from_map(lambda place: parts[place], range(len(parts)), meta=value[:0])


def all_spread(given, cuts=CUTS):
    return {name: spread(value, cuts) for name, value in given.items()}


def unordered(kind, lazy=True):
    """X, y and weights. As from a query with no ORDER BY, each reading has another order."""
    x = np.arange(200) % 4.0
    frame = pd.DataFrame({"x": x, "y": x % 3, "weight": x + 1})
    if kind == "frame":
        frame = spread(frame).map_partitions(pd.DataFrame.sample, frac=1) if lazy else frame
        return frame[["x"]], frame["y"], frame["weight"]
    rows = frame.to_numpy()
    if lazy:
        rows = spread(rows).map_blocks(lambda x: np.random.default_rng().permutation(x))
    return rows[:, :1], rows[:, 1], rows[:, 2]


def in_parquet(folder):
    """A frame, and the same read lazily from files that Dask would join if few columns are used."""
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 12)), columns=[*"abcdefghijky"])
    for number in range(6):
        frame[100 * number :][:100].to_parquet(folder / f"{number}.parquet", index=False)
    return frame, dd.read_parquet(folder)


@pytest.mark.parametrize("workers", [1, 2, 3], scope="class")
class TestAnyNumberOfWorkers:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def client(workers):
        with cluster(workers) as client:
            yield client

    @cases(("model", "given"), FITS)
    def test_boosting_gives_the_bytes_of_one_process(self, model, given):
        found = clone(model).fit(**all_spread(given))
        assert saved_bytes(found) == saved_bytes(clone(model).fit(**given))
        assert repr(found) == repr(model)

    @pytest.mark.parametrize("name", ["RandomForestClassifier", "DeepForestRegressor"])
    def test_forests_give_the_bytes_of_one_process(self, name):
        X, y = shop()
        model, y = FAMILIES[name], y.astype(int) // 4
        assert saved_bytes(clone(model).fit(spread(X), spread(y))) == saved_bytes(
            clone(model).fit(X, y)
        )


class TestThreeWorkers:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def client():
        with cluster(3) as client:
            yield client

    @cases("model", {"a booster": named_fit()[0], "a forest": FAMILIES["RandomForestRegressor"]})
    def test_groups_and_time_may_be_named_columns_or_arrays_in_memory(self, model):
        rows = named_fit()[1]
        shops, days = rows["X"]["shop"], rows["X"]["day"]
        for given in ({"groups": "shop", "time": "day"}, {"groups": shops, "time": days.values}):
            found = clone(model).fit(**all_spread(rows), **given)
            assert saved_bytes(found) == saved_bytes(clone(model).fit(**rows, **given))

    @pytest.mark.parametrize("rows", [2, 200])
    def test_more_workers_than_partitions_or_than_rows(self, rows):
        (X, y), model = base(rows=rows), Regressor(n_estimators=3, min_samples_leaf=1)
        found = clone(model).fit(spread(X, ()), y, X_val=spread(X[:1], ()), y_val=y[:1])
        assert saved_bytes(found) == saved_bytes(model.fit(X, y, X_val=X[:1], y_val=y[:1]))

    @pytest.mark.parametrize("name", ["GradientBoostingRegressor", "ExtraTreesRegressor"])
    def test_a_fit_leaves_no_rows_and_no_thread_on_the_workers(self, client, name):
        def left():
            members = [x for x in gc.get_objects() if type(x).__name__ == "Member"]
            threads = [x for x in threading.enumerate() if x.name.startswith("sapwood")]
            return threads != [] or any(x.data is not None or x.state for x in members)

        clone(FAMILIES[name]).fit(*map(spread, base()))
        wait_until(lambda: not any(client.run(left).values()))

    @cases(("least", "workers"), {"the default": (None, 1), "half of X": ("15 kB", 2)})
    @pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
    def test_a_small_table_takes_few_workers(self, client, least, workers, form):
        def count(_):
            counts.append(
                sum(client.run(lambda dask_worker: len(dask_worker.state.actors)).values())
            )

        (X, y), model, counts = base(rows=1000), Regressor(n_estimators=2), []
        with dask.config.set({"sapwood": {"bytes-per-worker": least} if least else {}}):
            found = clone(model).fit(spread(form(X)), y, callbacks=[count])
        assert counts == [workers] * 2
        assert saved_bytes(found) == saved_bytes(model.fit(form(X), y))

    def test_validation_rows_may_be_a_short_list(self):
        (X, y), model = base(), Regressor(n_estimators=3)
        held = {"X_val": X[:1].tolist(), "y_val": y[:1].tolist()}
        found = clone(model).fit(spread(X), y, **held)
        assert saved_bytes(found) == saved_bytes(model.fit(X, y, **held))

    def test_a_dask_value_with_no_partitions_is_named(self):
        X, y = base()
        targets = spread(pd.Series(y))
        with pytest.raises(TypeError, match=r"A Dask Delayed.* has no partitions"):
            Regressor().fit(spread(X), dask.delayed(y))
        with pytest.raises(TypeError, match="A Dask Scalar has no partitions"):
            Regressor().fit(spread(X), targets, offset=targets.mean())

    def test_a_future_in_place_of_a_collection_is_named(self, client):
        X, y = base()
        future = client.scatter(y)
        for model in (Regressor(), sapwood.RandomForestRegressor()):
            with pytest.raises(TypeError, match=r"A Dask Future has no partitions.*result\(\)"):
                model.fit(spread(X), future)
            with pytest.raises(ValueError, match="y is a Future, but it must hold one value"):
                model.fit(X, future)

    def test_arguments_may_be_cut_otherwise_or_be_in_memory(self):
        model, given = FITS["validation"]
        mixed = given | {"X": spread(given["X"]), "y": spread(pd.Series(given["y"]), (0.7,))}
        found = clone(model).fit(**mixed, sample_weight=2.0)
        assert saved_bytes(found) == saved_bytes(clone(model).fit(**given, sample_weight=2.0))

    def test_more_rows_than_the_samples_take(self):
        model = Regressor(max_depth=2, learning_rate=1.0)
        rows = da.random.default_rng(0).normal(size=(340_000, 4), chunks=(50_000, 4))
        targets = da.sign(rows[:, 0]) + da.sin(1e6 * rows[:, 1])
        assert saved_bytes(clone(model).fit(rows, targets)) == saved_bytes(
            model.fit(*dask.compute(rows, targets))
        )

    def test_sparse_partitions(self):
        X = sparse.random_array(
            (900, 300), density=0.03, random_state=np.random.RandomState(0)
        ).toarray()
        y, model = X[:, :20].sum(axis=1), Regressor(n_estimators=4, min_samples_leaf=3)
        blocks = da.from_array(X, (200, -1)).map_blocks(sparse.csr_matrix)
        assert saved_bytes(clone(model).fit(blocks, y)) == saved_bytes(model.fit(X, y))

    @cases("model", {k: x for k, x in FAMILIES.items() if "Rank" not in k})
    def test_every_family_fits_and_predicts_lazily(self, model):
        X, y = shop()
        y = y.astype(int) // 4
        found, expected = clone(model).fit(spread(X), spread(y)), clone(model).fit(X, y)
        for method in ("predict", "predict_proba", "decision_function", "apply"):
            if hasattr(expected, method):
                lazy = getattr(found, method)(spread(X))
                assert isinstance(lazy, da.Array)
                np.testing.assert_array_equal(lazy.compute(), getattr(expected, method)(X))
        assert found.score(spread(X), spread(y)) == expected.score(X, y)

    def test_a_forest_holds_out_groups_and_periods_as_one_process_does(self):
        (X, y), model = base(), sapwood.RandomForestRegressor(25, oob_score=True)
        given = {"X": X, "y": y, "groups": np.arange(400) % 50, "time": np.arange(400) // 9}
        found = clone(model).fit(**all_spread(given))
        assert saved_bytes(found) == saved_bytes(model.fit(**given))
        np.testing.assert_array_equal(found.estimators_samples_[3], model.estimators_samples_[3])

    def test_a_forest_keeps_its_out_of_bag_figures_and_adds_trees(self):
        X, y = base()
        found, expected = (
            sapwood.RandomForestRegressor(30, oob_score=True, warm_start=True) for _ in "ab"
        )
        for count in (30, 32):
            found.set_params(n_estimators=count).fit(spread(X), y)
            expected.set_params(n_estimators=count).fit(X, y)
        assert saved_bytes(found) == saved_bytes(expected)
        np.testing.assert_array_equal(found.oob_prediction_, expected.oob_prediction_)

    def test_a_warm_start_meets_new_categories(self):
        X, y = table()
        found, expected = (
            Regressor(n_estimators=3, warm_start=True).fit(X[:900], y[:900]) for _ in "ab"
        )
        found.set_params(n_estimators=6).fit(spread(X), y)
        assert saved_bytes(found) == saved_bytes(expected.set_params(n_estimators=6).fit(X, y))

    def test_two_fits_at_once(self):
        jobs = [FITS["sampled rows"], FITS["classes"]]
        with ThreadPoolExecutor(2) as pool:
            found = list(pool.map(lambda x: saved_bytes(clone(x[0]).fit(**all_spread(x[1]))), jobs))
        assert found == [saved_bytes(clone(model).fit(**given)) for model, given in jobs]

    def test_fits_that_are_tasks_on_every_thread(self, client):
        X, y = base()
        models = [
            Regressor(n_estimators=2),
            Regressor(n_estimators=3),
            FAMILIES["ExtraTreesRegressor"],
        ]
        rows = spread(X, (0.5,))
        tasks = [
            client.submit(lambda x: x.fit(rows, y), model, workers=[where])
            for model, where in zip(models, client.nthreads(), strict=True)
        ]
        try:
            found = [saved_bytes(task.result(timeout=120)) for task in tasks]
        finally:
            client.cancel(tasks)
        assert found == [saved_bytes(clone(model).fit(X, y)) for model in models]

    @pytest.mark.parametrize("name", ["GradientBoostingRegressor", "DecisionTreeRegressor"])
    @pytest.mark.parametrize("kind", ["frame", "array"])
    def test_x_and_y_of_one_table_keep_their_rows_together(self, name, kind):
        X, y, weights = unordered(kind)
        rows, targets, each = unordered(kind, lazy=False)
        expected = clone(FAMILIES[name]).fit(rows, targets, each)
        found = clone(FAMILIES[name]).fit(X, y, weights)
        np.testing.assert_allclose(found.predict(rows), expected.predict(rows))

    @pytest.mark.parametrize("name", ["GradientBoostingRegressor", "RandomForestRegressor"])
    def test_x_may_be_some_columns_of_parquet_files(self, name, tmp_path):
        frame, lazy = in_parquet(tmp_path)
        frame, lazy = frame[frame["c"] > -1], lazy[lazy["c"] > -1]
        found, expected = (
            clone(FAMILIES[name]).fit(each[["a", "b"]], each["y"], each["d"].abs())
            for each in (lazy, frame)
        )
        assert saved_bytes(found) == saved_bytes(expected)
        assert found.score(lazy[["a", "b"]], lazy["y"]) == expected.score(frame, frame["y"])

    def test_callbacks_run_in_the_client(self, tmp_path):
        (X, y), heard = base(), []
        callbacks = [
            lambda x: heard.append(x.rounds_done) or x.rounds_done == 3,
            sapwood.Checkpoint(tmp_path / "model"),
        ]
        model = Regressor(n_estimators=9).fit(spread(X), y, callbacks=callbacks)
        assert heard == [1, 2, 3]
        assert saved_bytes(sapwood.load(tmp_path / "model")) == saved_bytes(model)

    @cases(("max_time", "is_batched"), {"no limit": (None, True), "a limit": (1e6, False)})
    def test_a_call_runs_several_rounds_unless_time_is_limited(
        self, monkeypatch, max_time, is_batched
    ):
        steps, step = [], ClusterFit.step
        monkeypatch.setattr(ClusterFit, "step", lambda fit: steps.append(step(fit)))
        monkeypatch.setattr("sapwood.distributed._boosting._SECONDS_PER_CALL", 1e6)
        (X, y), model = base(), Regressor(n_estimators=6, max_time=max_time)
        assert model.fit(spread(X), y).n_estimators_ == 6
        assert len(steps) == (3 if is_batched else 6)

    def test_ctrl_c_keeps_the_finished_rounds(self):
        def interrupt(progress):
            if progress.rounds_done == 2:
                raise KeyboardInterrupt

        (X, y), model = base(), Regressor(n_estimators=9)
        with pytest.raises(KeyboardInterrupt):
            model.fit(spread(X), y, callbacks=[interrupt])
        assert model.n_estimators_ == 2

    def test_one_workers_error_or_warning_reaches_the_caller(self, client):
        X, y = base(rows=300)
        with pytest.raises(ValueError, match="y holds NaN in row 99") as caught:
            Regressor().fit(spread(X), np.append(y[:-1], np.nan))
        assert "begins at row 200 of X" in caught.value.__notes__[0]
        with pytest.raises(ZeroDivisionError):
            Regressor(loss=lambda t, s: (s - t, 1 / (y[-1] not in t.tolist()))).fit(spread(X), y)
        with pytest.raises(ValueError, match="y has 299 rows, but X has 300"):
            Regressor().fit(spread(X), y[1:])
        with pytest.raises(ValueError, match="split_method='exact' cannot train across workers"):
            Regressor(split_method="exact").fit(spread(X), y)
        with pytest.warns(UserWarning, match="looks like numbers"):
            Regressor(n_estimators=1).fit(spread(pd.DataFrame({"a": y.astype(str)})), y)

    def test_a_fit_leaves_nothing_on_the_workers(self, client):
        X, y = base()
        before = set(client.who_has())
        Regressor(n_estimators=2).fit(spread(X), spread(y))
        for _ in range(200):
            if set(client.who_has()) <= before:
                break
            time.sleep(0.05)
        assert set(client.who_has()) <= before
        assert not any(client.run(lambda dask_worker: len(dask_worker.state.actors)).values())


def kill(client, count=1):
    for pid in list(client.run(os.getpid).values())[:count]:
        os.kill(pid, signal.SIGKILL)


class TestLostWorkers:
    @pytest.fixture(scope="class")
    @staticmethod
    def own():
        with cluster(2) as client:
            yield client

    @pytest.fixture
    def client(self, own):
        own.wait_for_workers(2, timeout=120)
        return own

    @pytest.mark.parametrize(
        ("name", "count"), [("statistics", 1), ("hold-out", 1), ("dart quantiles", 2)]
    )
    def test_workers_that_die_between_rounds_change_nothing(self, client, name, count):
        (model, given), heard = FITS[name], []

        def listen(progress):
            heard.append(progress.rounds_done)
            if progress.rounds_done in (3, 6):
                client.wait_for_workers(2, timeout=120)
                kill(client, count)

        found = clone(model).fit(**all_spread(given), callbacks=[listen])
        assert saved_bytes(found) == saved_bytes(clone(model).fit(**given))
        assert heard == list(range(1, len(heard) + 1))
        assert len(heard) >= 6

    def test_a_worker_that_dies_within_a_round_costs_only_that_round(self, client, tmp_path):
        (X, y), victim = table(), min(client.run(os.getpid).values())
        log = tmp_path / "calls"

        def loss(truth, score):
            with (tmp_path / str(os.getpid())).open("a") as own:
                own.write("x")
                if os.getpid() == victim and own.tell() == 5:
                    os.kill(victim, signal.SIGKILL)
            if truth[0] == y[0]:
                with log.open("a") as calls:
                    calls.write("x")
            return score - truth, 1.0

        model = Regressor(loss=loss, n_estimators=8, subsample=0.5)
        found = clone(model).fit(spread(X), spread(y))
        assert len(log.read_text()) in (8, 9)
        assert victim not in client.run(os.getpid).values()
        assert saved_bytes(found) == saved_bytes(model.fit(X, y))

    def test_a_forest_that_is_called_off_stops_growing(self, client):
        X, y = base()

        def growing():
            stacks = map(traceback.extract_stack, sys._current_frames().values())
            return any(frame.name == "run_fit" for stack in stacks for frame in stack)

        def interrupt_once_begun():
            wait_until(lambda: all(client.run(growing).values()))
            os.kill(os.getpid(), signal.SIGINT)

        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            threading.Thread(target=interrupt_once_begun, daemon=True).start()
            with pytest.raises(KeyboardInterrupt):
                sapwood.ExtraTreesRegressor(100_000, max_depth=1).fit(
                    spread(np.tile(X, (500, 1))), np.tile(y, 500)
                )
        finally:
            signal.signal(signal.SIGINT, before)
        wait_until(lambda: not any(client.run(growing).values()))  # the trees would take far longer

    def test_rows_that_are_made_again_in_another_order_raise(self, client):
        with pytest.raises(RuntimeError, match="in another order, so X and y may not match"):
            Regressor(n_estimators=5).fit(
                *unordered("frame"), callbacks=[lambda x: x.rounds_done == 1 and kill(client, 2)]
            )

    def test_data_that_cannot_be_made_again_raises(self, client):
        X, y = base()
        halves = [
            client.scatter(half, workers=[where], hash=False)
            for half, where in zip(np.split(X, 2), client.nthreads(), strict=True)
        ]
        rows = da.concatenate([da.from_delayed(half, (200, 4), float) for half in halves])
        with pytest.raises(RuntimeError, match="Dask cannot make it again"):
            Regressor(n_estimators=5).fit(rows, y, callbacks=[lambda _: kill(client, 2)])

    def test_a_cluster_that_stays_empty_raises(self, client):
        X, y = base()
        with (
            dask.config.set({"sapwood.timeout": "1s"}),
            pytest.raises(TimeoutError, match="no worker for 1 seconds"),
        ):
            Regressor(n_estimators=5).fit(
                spread(X),
                y,
                callbacks=[
                    lambda _: client.cluster.sync(
                        client.cluster.scale_down, list(client.cluster.workers)
                    )
                ],
            )


def test_a_client_that_closes_during_a_fit_is_named():
    X, y = base()
    with cluster(1) as client, pytest.raises(RuntimeError, match="The Client was closed"):
        Regressor(n_estimators=5).fit(spread(X), y, callbacks=[lambda _: client.close()])


def test_prediction_needs_no_client_and_computes_nothing_until_asked():
    X, y = base(Classifier, classes=3)
    model, calls = Classifier(n_estimators=3).fit(X, y, offset=np.zeros((len(y), 3))), []
    counted = spread(X).map_blocks(lambda x: calls.append(1) or x, meta=X[:0])
    offset = np.random.default_rng(0).normal(size=(len(y), 3))
    lazy = model.predict_proba(counted, offset=offset)
    assert (calls, lazy.shape) == ([], (len(y), 3))
    np.testing.assert_array_equal(lazy.compute(), model.predict_proba(X, offset=offset))
    np.testing.assert_array_equal(model.shap_values(spread(X)).compute(), model.shap_values(X))
    with pytest.raises(ValueError, match="has 3 features"):
        model.predict(counted[:, :3], offset=0)


@pytest.mark.parametrize("kind", ["frame", "array"])
@cases("model", FAMILIES)
def test_a_score_keeps_the_rows_of_an_unordered_table_together(model, kind):
    def queries(weights):
        return {"qid": weights // 3} if isinstance(model, sapwood.GradientBoostingRanker) else {}

    X, y, weights = unordered(kind, lazy=False)
    model = clone(model)
    if isinstance(model, sapwood.ID3Classifier):
        model.set_params(categorical_features=[0])
    model.fit(X, y, **queries(weights))
    lazy = unordered(kind)
    found = model.score(*lazy[:2], **queries(lazy[2]) or {"sample_weight": lazy[2]})
    assert found == pytest.approx(
        model.score(X, y, **queries(weights) or {"sample_weight": weights})
    )


@pytest.mark.parametrize("kind", ["frame", "array"])
def test_an_offset_keeps_to_its_rows_of_an_unordered_table(kind):
    (X, y, offset), lazy = unordered(kind, lazy=False), unordered(kind)
    model = Regressor(n_estimators=3).fit(X, y, offset=offset)
    found = model.predict(lazy[0], offset=lazy[2]).compute()
    assert sorted(found) == sorted(model.predict(X, offset=offset))
    assert model.score(*lazy[:2], offset=lazy[2]) == pytest.approx(model.score(X, y, offset=offset))


USES = {
    "a Dataset": lambda _, X, y: (
        Regressor(n_estimators=3).fit(sapwood.Dataset(X, y)).predict([[2]])
    ),
    "validation": lambda _, X, y: [
        *Regressor(n_estimators=3, min_samples_leaf=1)
        .fit([[0], [1], [2]], [0, 1, 2], X_val=X, y_val=y)
        .history_.values()
    ],
    "calibrate": lambda model, X, y: model.calibrate(X, y).predict_interval([[2]]),
    "rules": lambda model, X, y: model.rules(X, y)["error"],
    "candidates": lambda model, X, y: model.candidates(X, y)["gain"],
    "pruning": lambda model, X, y: model.cost_complexity_pruning_path(X, y).impurities,
}


@cases("use", USES)
def test_arrays_that_are_computed_here_keep_their_rows_together(use):
    X, y, _ = unordered("array", lazy=False)
    model = sapwood.DecisionTreeRegressor().fit(X, y)
    np.testing.assert_allclose(use(model, *unordered("array")[:2]), use(model, X, y), atol=1e-9)


def test_predictions_have_a_chunk_for_each_file_and_unused_columns_are_not_read(tmp_path):
    frame, lazy = in_parquet(tmp_path)
    model = Regressor(n_estimators=2).fit(frame[["a", "b"]], frame["y"], offset=frame["c"])
    predicted = model.predict(lazy[["a", "b"]], offset=lazy["c"])
    assert predicted.numblocks == (6,)
    np.testing.assert_array_equal(predicted.compute(), model.predict(frame, offset=frame["c"]))
    asked = []

    def read(_, columns=None):
        asked.append(columns)
        return frame[columns]

    lazy = dd.from_map(read, [0], meta=frame[:0])
    model.score(lazy[["a", "b"]], lazy["y"], offset=lazy["c"])
    assert asked == [["a", "b", "c", "y"]]


def test_a_fit_with_no_client_says_so():
    X, y = base()
    with pytest.raises(ValueError, match="there is no Client"):
        Regressor().fit(spread(X), y)
