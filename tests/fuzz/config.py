"""Fuzzes the reader of LightGBM's configuration files, and the translation of what it finds.

    pip install atheris
    python tests/fuzz/config.py -max_total_time=60

Any input may be refused with a ValueError. Nothing else may be raised, and what is accepted must
read the same once it is written out again.
"""

import contextlib
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

import sapwood  # noqa: F401 - loaded first, so that only the code under test is instrumented

with atheris.instrument_imports(include=["sapwood"]):
    from sapwood.cli._config import parse
    from sapwood.interop import params_from_lightgbm
    from sapwood.interop._lightgbm_names import ALIASES, METRICS, OBJECTIVES

SEEDS = [
    "objective=binary sigmoid=2 is_unbalance=true metric=auc,binary_error early_stopping=5 #note",
    "app=lambdarank label_gain=0,1,3 eval_at=1,3 metric=map",
    "objective=poisson poisson_max_delta_step=0.5 boosting=dart max_drop=3 seed=7",
    "objective=multiclass num_class=2 bagging_fraction=0.5 bagging_freq=2 boosting='goss'",
    "mc=1,0,-1 interaction_constraints=[0,1],[2] categorical_feature=name:a,b",
]


def one_input(content):
    try:
        keys = parse(content, "file")
    except ValueError:
        return
    again = "\n".join(f'{key} = "{value}"' for key, value in keys.items())
    assert parse(again.encode(errors="surrogateescape"), "file") == keys
    with contextlib.suppress(ValueError):
        params_from_lightgbm(keys)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    words = [f"\\x0a{key}=" for key in sorted(set(ALIASES.values()))]
    words += [*METRICS, *OBJECTIVES, "e-200", "e300", "inf", "nan"]
    with tempfile.TemporaryDirectory() as folder:
        (dictionary := Path(folder, "words")).write_text("".join(f'"{x}"\n' for x in words))
        (corpus := Path(folder, "corpus")).mkdir()
        for number, seed in enumerate(SEEDS):
            (corpus / str(number)).write_text(seed.replace(" ", "\n"))
        atheris.Setup([*sys.argv, f"-dict={dictionary}", str(corpus)], one_input)
        atheris.Fuzz()
