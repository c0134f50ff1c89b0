"""No depth of tree breaks an operation: none recurses, in Python or in the core."""

import pytest

from support import run_python

SCRIPT = """
    import copy, pickle, sys, threading
    from concurrent.futures import ThreadPoolExecutor
    import numpy as np
    import sapwood
    from sapwood import *

    steps = np.repeat(np.arange(1200), 30)[:, None]
    chain = np.arange(4000)[:, None]
    # Each column sets one row apart.
    marks = np.r_[np.eye(400, dtype=bool), np.zeros((1, 400), bool)]
    marked = marks, marks.any(axis=1), np.r_[np.full(400, 100), 1e6]
    model, X, y, weights = {
        "id3": (ID3Classifier(), *marked),
        "chaid": (CHAIDClassifier(min_samples_split=2), *marked),
        "c45": (C45Classifier(), steps, steps[:, 0] % 2, None),
        "cart": (DecisionTreeClassifier(ccp_alpha=1e-9), chain, chain[:, 0] % 2, None),
    }[sys.argv[1]]

    def work():
        model.set_params(n_jobs=1).fit(X, y, weights)
        loaded = copy.deepcopy(pickle.loads(pickle.dumps(model)))
        assert (loaded.predict(X) == y).all()
        assert loaded.decision_path(X[::30]).sum(axis=1).max() > 350
        assert np.isfinite(loaded.predict_proba(np.full(X[:20].shape, np.nan))).all()
        assert len(loaded.rules()) == loaded.get_n_leaves() == len(np.unique(loaded.apply(X)))
        assert loaded.export_text() and loaded.export_graphviz()
        return loaded.get_depth()

    sys.setrecursionlimit(200)
    threading.stack_size(128 * 1024)
    print(ThreadPoolExecutor(1).submit(work).result())
"""


@pytest.mark.parametrize(
    ("family", "depth"), [("id3", 400), ("chaid", 400), ("c45", 1199), ("cart", 3999)]
)
def test_a_chain_of_nodes_needs_no_more_than_a_small_stack(family, depth):
    assert int(run_python(SCRIPT, family)) == depth
