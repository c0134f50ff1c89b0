"""Rehearses `make gpu-check` on the emulated GPU, so that no typo waits for real hardware."""

import os
import re
import subprocess
import sys
import textwrap
import zipfile
from importlib import import_module
from pathlib import Path

import pytest

from support import TESTS

ROOT = TESTS.parent
EMULATION = Path(os.environ.get("SAPWOOD_TEST_EMULATION", "")).resolve()
STAGES = ["build", "fits", "timings", "tests", "memory", "sanitizers"]

needs_emulation = pytest.mark.skipif(
    not EMULATION.is_file(), reason="SAPWOOD_TEST_EMULATION does not name the emulated backend"
)

STAND_INS = {
    "nvidia-smi": "echo Emulated GPU",
    "nvcc": "echo Compiler, release 13.0",
    "cmake": 'echo cmake was given "$@"',
    "sapwood_tests": 'test -f "$SAPWOOD_TEST_CUDA_LIBRARY" && echo "C++ tests: $*"',
    # The tools differ only in name here, so one of them runs the cases.
    "compute-sanitizer": """
        while [[ $1 == --* ]]; do [[ $1 == --tool ]] && tool=$2; shift 2; done
        if [[ $tool == memcheck ]]; then exec "$@"; else echo "$tool was asked for"; fi
    """,
    "cupy.py": """
        import os, sys, host_cupy
        from sapwood import _device

        _device.LIBRARY = os.environ["SAPWOOD_TEST_CUDA_LIBRARY"]
        sys.modules["cupy"] = host_cupy
    """,
    # XGBoost's build for the CPU takes only NumPy's arrays.
    "numpy_as_cupy.py": """
        import cupy
        from types import SimpleNamespace as Names
        from numpy import asarray as asnumpy, cos, maximum, random, zeros

        cuda = Names(runtime=Names(deviceSynchronize=lambda: None, memGetInfo=lambda: (1, 1)))
        get_default_memory_pool = lambda: Names(free_all_blocks=lambda: None)
    """,
}


def gpu_check(folder, *variables, stand_ins=None):
    """Returns make's status, what it printed, and the report."""
    for name, text in (STAND_INS | (stand_ins or {})).items():
        opening = "" if name.endswith(".py") else "#!/usr/bin/env bash\n"
        (folder / name).write_text(opening + textwrap.dedent(text))
        (folder / name).chmod(0o755)
    (folder / "site/sapwood").mkdir(parents=True)
    (folder / "site/sapwood/libsapwood_cuda.so").symlink_to(EMULATION)
    modules = [folder, TESTS / "cuda", os.environ.get("PYTHONPATH", "")]
    rehearsal = {
        "PATH": f"{folder}:{os.environ['PATH']}",
        "PYTHONPATH": ":".join(map(str, modules)),
        "MAKEFLAGS": "",
        "PIP_DRY_RUN": "1",  # it still reads the options and the project, but compiles nothing
        "PYTEST_ADDOPTS": "-k '(test_a_fit and depth-wise) or the_gpu_stay_usable'",
        "PYTEST_XDIST_AUTO_NUM_WORKERS": "0",
    }
    places = [f"GPU_BUILD={folder}", f"TEST_PROGRAM={folder}/sapwood_tests", f"REPORT={folder}/out"]
    done = subprocess.run(
        [
            "make",
            "--no-print-directory",
            "gpu-check",
            f"PYTHON={sys.executable}",
            *places,
            *variables,
        ],
        cwd=ROOT,
        env=os.environ | rehearsal,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert [path.name for path in (folder / "out").iterdir()] == ["report.txt"], done.stderr
    return done.returncode, done.stdout, (folder / "out/report.txt").read_text()


def summary_of(text):
    return re.findall(r"^(\w+): (.*), in \d+ s$", text.split("==== summary")[1], re.MULTILINE)


@needs_emulation
def test_every_stage_runs_and_is_reported(tmp_path):
    (tmp_path / "peer").mkdir()
    with zipfile.ZipFile(tmp_path / "peer/peer.whl", "w") as wheel:
        wheel.writestr("sitecustomize.py", "print('The wheel is on the path')")
    sizes = "ARGS=--arrays numpy_as_cupy --rows 3 --rounds 2 --shap-rows 2"
    status, printed, report = gpu_check(tmp_path, sizes)

    assert status == 0, report
    assert summary_of(printed) == summary_of(report) == [(name, "passed") for name in STAGES]
    for expected in (
        "Emulated GPU",
        "release 13.0",
        "CPU(s):",
        "numpy ",
        "--target sapwood_tests\n[passed]",
        "The wheel is on the path",
        "| default call | Sapwood |",
        "The GPU's model has the same bytes as the CPU's.",
        "racecheck was asked for",
        "synccheck was asked for",
    ):
        assert expected in report
    for call in ("fit", "prediction", "SHAP"):
        assert f"| {call} | Sapwood |" in printed
        assert f"| {call} | XGBoost, on the CPU |" in printed
    assert printed.count(": not measured") == 5
    assert re.findall(r"= (\d+) passed\b", report) == ["1", "2", "1", "1"]

    source = (TESTS / "cpp/cuda/training_test.cpp").read_text()
    names = [f"cuda/training_test.cpp:{name}" for name in re.findall(r"TEST\((\w+)", source)]
    tests, sanitized = re.findall(r"^C\+\+ tests: (.*)", report, re.MULTILINE)
    for word in f"{tests} {sanitized}".split():
        assert any(word in name for name in names)


@needs_emulation
def test_a_failure_a_hang_and_a_mismatch_are_each_reported(tmp_path):
    faults = {
        "pip.py": "raise SystemExit(3)",
        "compute-sanitizer": f"""
            trap '' INT
            sleep 600 & echo $! >> {tmp_path}/children
            echo About to hang; wait
        """,
        # The GPU gets other numbers than the CPU, in the same order.
        "cupy.py": STAND_INS["cupy.py"]
        + """
        import numpy

        upload, is_table = host_cupy.asarray, lambda x: type(x) is numpy.ndarray and x.ndim == 2
        host_cupy.asarray = lambda x: upload(2 * x if is_table(x) else x)
        """,
    }
    status, printed, report = gpu_check(tmp_path, "PARTS=build sanitizers:2 fits", stand_ins=faults)

    assert status != 0
    assert summary_of(printed) == [
        ("build", "failed with status 3"),
        ("sanitizers", "timed out"),
        ("fits", "failed with status 1"),
    ]
    assert "About to hang\n[timed out]" in report
    for child in (tmp_path / "children").read_text().split():
        state = Path("/proc", child, "status")
        assert not state.exists() or "(zombie)" in state.read_text()
    mismatch = r"tree 0, node 0, threshold: \[(.*)\] on the GPU, \[(.*)\] on the CPU"
    on_gpu, on_cpu = map(float, re.search(mismatch, report).groups())
    assert on_gpu == 2 * on_cpu != 0


def test_a_target_is_met_missed_or_not_measured(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    times = {
        ("fit", "Sapwood"): 0.6,
        ("fit", "XGBoost"): 1.1,
        ("prediction", "Sapwood"): 0.01,
        ("prediction", "XGBoost"): 0.02,
        ("SHAP", "Sapwood"): 0.1,
        ("SHAP", "XGBoost, on the CPU"): 9.0,
    }
    found = [verdict.split(" (")[0] for verdict in import_module("gpu").verdicts(times).values()]
    assert found == ["met", "missed", "not measured", "met", "not measured"]
