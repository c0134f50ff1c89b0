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
    words = [f"\\x0a{key}=" for key in set(ALIASES.values())] + [*METRICS, *OBJECTIVES]
    words += [f"objective={name}\\x0a" for name in ("binary", "poisson", "lambdarank")]
    words += [
        "\\x0asigmoid=",
        "\\x0alabel_gain=",
        "\\x0ainteraction_constraints=[",
        "1e-300",
        "inf",
    ]
    with tempfile.TemporaryDirectory() as folder:
        (dictionary := Path(folder, "words")).write_text("".join(f'"{x}"\n' for x in words))
        atheris.Setup([*sys.argv, f"-dict={dictionary}"], one_input)
        atheris.Fuzz()
