"""Feeds libFuzzer's inputs to an importer, which must give a model or a ValueError.

pip install atheris
python tests/interop/fuzz_importers.py lightgbm -max_total_time=120
"""

import sys
import tempfile
import warnings
from pathlib import Path

import atheris
import lightgbm
import numpy as np
import xgboost

sys.path.insert(0, str(Path(__file__).parents[1]))

from importing import frame

with atheris.instrument_imports(include=["sapwood.interop"]):
    from sapwood import interop


def seeds(peer):
    X, y = frame()
    shape = {"n_estimators": 2, "max_depth": 2, "n_jobs": 1}
    for task, target in [("Regressor", y), ("Classifier", np.digitize(y, [0, 2]))]:
        if peer == "xgboost":
            model = getattr(xgboost, "XGB" + task)(**shape, enable_categorical=True)
            yield from map(model.fit(X, target).get_booster().save_raw, ["json", "ubj"])
        else:
            model = getattr(lightgbm, "LGBM" + task)(**shape, zero_as_missing=True, verbose=-1)
            yield model.fit(X, target).booster_.model_to_string().encode()


def main(folder, peer, *options):
    (corpus := folder / "corpus").mkdir()
    for index, data in enumerate(seeds(peer)):
        (corpus / str(index)).write_bytes(data)

    def one(data):
        (path := folder / "model").write_bytes(data)
        try:
            getattr(interop, "from_" + peer)(path).feature_importances_.sum()
        except ValueError:
            return

    warnings.simplefilter("ignore")
    atheris.Setup([sys.argv[0], str(corpus), *options], one)
    atheris.Fuzz()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), *sys.argv[1:])
