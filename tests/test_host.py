"""Sapwood is a good guest: under fork, threads, signals, odd locales and interpreter exit."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from sapwood import _core
from support import as_words, base, both_estimators, run_python, saved_bytes, scores

PREAMBLE = """
        import os, pickle, signal, sys, threading, time
        import numpy as np
        from sapwood import GradientBoostingClassifier, GradientBoostingRegressor
        X = np.random.default_rng(0).normal(size=(70_000, 16))
        y = X[:, 0] > X[:, 1]
"""
# The clock is the main thread's own, so a busy machine does not make it late.
CTRL_C = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        clock, sent = time.pthread_getcpuclockid(threading.get_ident()), []
        def interrupt(due):
            while time.clock_gettime(clock) < due:
                time.sleep(0.01)
            sent.append(time.clock_gettime(clock))
            os.kill(os.getpid(), signal.SIGINT)
        def interrupt_after(seconds):
            due = time.clock_gettime(clock) + seconds
            threading.Thread(target=interrupt, args=[due], daemon=True).start()
"""
SLOW_EXIT = """
        class SlowToGo:
            def __del__(self, sleep=time.sleep):
                sleep(0.3)  # lets every thread come back while the interpreter is exiting
        sys.modules["slow"] = type(sys)("slow")
        sys.modules["slow"].last = SlowToGo()
"""


def test_a_forked_child_can_fit_and_predict_on_threads():
    script = """
        kinds = GradientBoostingClassifier, GradientBoostingRegressor
        def work():
            models = [kind(n_estimators=3, n_jobs=2).fit(X, y) for kind in kinds]
            return [(pickle.dumps(model), model.predict(X).tobytes()) for model in models]
        wanted = work()
        if (child := os.fork()) == 0:
            signal.alarm(60)
            os._exit(work() != wanted)
        print(os.waitpid(child, 0)[1])
    """
    assert run_python(PREAMBLE + script) == "0"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no CPU affinity")
def test_the_default_thread_count_follows_the_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert [_core.thread_count(n_jobs) for n_jobs in (None, -1, 3)] == [1, 1, 3]
    finally:
        os.sched_setaffinity(0, allowed)


@both_estimators
def test_concurrent_callers_get_the_serial_answers(kind):
    X, y = base(kind, rows=20_000)
    X = pd.DataFrame(X).assign(band=as_words(X[:, 0].round()))
    model = kind(n_estimators=10, n_jobs=2).fit(X, y)

    def work(start):
        own = kind(n_estimators=3, n_jobs=2).fit(X[start:], y[start:])
        return saved_bytes(own), scores(model, X[start:]).tobytes(), model.apply(X).tobytes()

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(work, range(8)))
    assert answers == list(map(work, range(8)))


def test_ctrl_c_stops_a_fit_and_keeps_the_finished_rounds():
    script = """
        def interrupt_soon(progress):
            if progress.rounds_done == 3:
                threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for kind in GradientBoostingClassifier, GradientBoostingRegressor:
            model = kind(n_estimators=10**6)
            try:
                model.fit(X, y, callbacks=[interrupt_soon])
            except KeyboardInterrupt:
                whole = kind(n_estimators=model.n_estimators_).fit(X, y)
                print(model.n_estimators_ >= 3, (model.apply(X) == whole.apply(X)).all())
    """
    assert run_python(PREAMBLE + script).split() == ["True"] * 4


def test_ctrl_c_is_heard_within_a_second_in_the_middle_of_a_round():
    script = """
        model = GradientBoostingClassifier(n_estimators=1).fit(X, y)
        model.set_params(max_leaf_nodes=None, min_samples_leaf=1, min_child_weight=0,
                         l2_regularization=0)
        interrupt_after(0.7)
        try:
            model.fit(np.tile(X, 16), np.arange(len(X)) % 300)
        except KeyboardInterrupt:
            print(time.clock_gettime(clock) - sent[0], len(model.classes_))
    """
    delay, classes = run_python(PREAMBLE + CTRL_C + script).split()
    assert float(delay) < 1
    assert classes == "2"  # no round was finished, so the earlier model stays


@pytest.mark.parametrize("kind", ["C45Classifier", "CHAIDClassifier", "DecisionTreeClassifier"])
def test_ctrl_c_is_heard_within_a_second_by_a_single_tree(kind):
    script = """
        import sapwood
        model = getattr(sapwood, sys.argv[1])().fit(X[:100], y[:100])
        steps = np.arange(600_000) // 30  # a chain of 20,000 nodes
        levels = np.arange(10_000).astype(str)[:, None]  # CHAID's limit: 50 million pairs
        slow = np.tile(levels, (10, 32)) if "CHAID" in sys.argv[1] else steps[:, None]
        interrupt_after(0.7)
        try:
            model.fit(slow, X.ravel()[: len(slow)] > 0 if "CHAID" in sys.argv[1] else steps % 2)
        except KeyboardInterrupt:
            print(time.clock_gettime(clock) - sent[0], model.n_features_in_)
    """
    delay, features = run_python(PREAMBLE + CTRL_C + script, kind).split()
    assert float(delay) < 1
    assert features == "16"  # the earlier tree stays


def test_ctrl_c_stops_an_ensemble_within_a_second_and_keeps_what_was_finished():
    script = """
        import sapwood
        X, y = X[:3000], X[:3000, :4].sum(axis=1) > 0
        for model in [
            sapwood.RandomForestClassifier(10**5),
            sapwood.AdaBoostClassifier(n_estimators=10**6),
            sapwood.DeepForestClassifier(n_estimators=3, max_layers=10**6, n_iter_no_change=10**6),
        ]:
            interrupt_after(0.5)
            try:
                model.fit(X, y)
            except KeyboardInterrupt:
                print(time.clock_gettime(clock) - sent[-1] < 1, model.score(X, y) > 0.9)
    """
    assert run_python(PREAMBLE + CTRL_C + script).split() == ["True"] * 6


def test_daemon_threads_at_work_do_not_abort_the_exit():
    script = """
        from sapwood import RandomForestRegressor
        def repeat(action, *arguments):
            while True:
                action(*arguments)
        model = GradientBoostingRegressor(n_estimators=5).fit(X, y)
        for job in [
            (GradientBoostingRegressor().fit, X, y),
            (GradientBoostingRegressor(n_estimators=1).fit, X[:200], y[:200]),
            (GradientBoostingRegressor(n_estimators=1).fit, X.astype("f2"), y),
            (GradientBoostingRegressor(n_estimators=1).fit, X.astype(object), y),
            (model.predict, X),
            (model.apply, X),
            (RandomForestRegressor(10**4, max_depth=1, verbose=1).fit, X[:200], y[:200]),
        ]:
            threading.Thread(target=repeat, args=job, daemon=True).start()
        time.sleep(0.3)
        print("done")
    """
    assert run_python(PREAMBLE + SLOW_EXIT + script) == "done"


def test_a_daemon_thread_that_is_converting_a_table_does_not_crash_the_exit():
    script = """
        reading = threading.Event()
        class Endless(np.ma.MaskedArray):
            def __getitem__(self, key):
                while isinstance(key, slice):  # the core is waiting for these rows
                    reading.set()
                    time.sleep(0.01)
                return super().__getitem__(key)
        np.ma.getmaskarray = lambda column: np.zeros(len(column), bool).view(Endless)
        fit = GradientBoostingRegressor().fit
        threading.Thread(target=fit, args=[np.ma.masked_array(X), y], daemon=True).start()
        print(reading.wait(60))
    """
    assert run_python(PREAMBLE + SLOW_EXIT + script) == "True"


def test_a_decimal_comma_locale_changes_nothing_and_is_left_alone(tmp_path):
    name, env = "de_DE.UTF-8", {}
    if shutil.which("localedef"):
        command = ["localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / name]
        if subprocess.run(command, capture_output=True, check=False).returncode == 0:
            env["LOCPATH"] = str(tmp_path)
    script = """
        import locale
        def work():
            model = GradientBoostingClassifier(
                n_estimators=3, learning_rate=0.25, class_weight={1: 1.5}, categorical_features=[0]
            ).fit(X[:500].round(1), y[:500] * 1.0)
            try:
                GradientBoostingRegressor(subsample=1.5).fit(X, y)
            except ValueError as error:
                data = pickle.dumps(model)
                return data, pickle.loads(data).predict_proba(X.round(1)).tobytes(), str(error)
        wanted = work()
        try:
            locale.setlocale(locale.LC_ALL, sys.argv[1])
        except locale.Error:
            sys.exit()
        print(work() == wanted, locale.localeconv()["decimal_point"])
    """
    if not (printed := run_python(PREAMBLE + script, name, env=env)):
        pytest.skip(f"the locale {name} is not installed, and localedef cannot make it")
    assert printed == "True ,"
