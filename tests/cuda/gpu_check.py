"""Runs the stages of `make gpu-check`, each whatever the others did, and writes one report.

A running command's output is in a file of its own beside the report, and is moved into the report
when its stage ends. So a run that is killed leaves all that it has learnt.
"""

import argparse
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
SECONDS = {"build": 220, "fits": 50, "timings": 90, "tests": 80, "memory": 25, "sanitizers": 100}
GRACE_SECONDS = 2  # for an interrupted pytest to describe the failures that it has seen
PACKAGES = re.compile(r"cupy.*|numpy|scikit.learn|pandas|torch|pytest")
MACHINE = [
    "nvidia-smi --query-gpu=name,memory.total,compute_cap,driver_version --format=csv",
    "git describe --always --dirty",
    "nvcc --version | grep release",
    "lscpu | grep -E '^(Model name|CPU.s.):'",
]


class Outcome(NamedTuple):
    fault: str  # empty if it passed
    output: str


def commands_by_stage(options: argparse.Namespace) -> dict[str, list[str]]:
    """Shell commands. Those of one stage run at the same time."""
    python, cmake_build, peer, package, program = (
        shlex.quote(str(path))
        for path in (
            sys.executable,
            options.build / "cmake",
            options.build / "xgboost",
            options.package,
            options.test_program,
        )
    )
    install = (
        f"SAPWOOD_CUDA=ON {python} -m pip install --quiet --no-build-isolation --no-index --no-deps"
        f" --upgrade --target {package} . -Cbuild-dir={cmake_build} -Ccmake.define.SAPWOOD_TESTS=ON"
        f" -Ccmake.define.CMAKE_CUDA_ARCHITECTURES={shlex.quote(options.architectures)}"
    )
    pytest = f"{python} -m pytest --verbose --tb=short -p no:cacheprovider"
    fits = "tests/cuda/test_small_fits.py"
    unpack_peer = "".join(
        f"{python} -m zipfile --extract {shlex.quote(str(wheel))} {peer}; "
        for wheel in options.peer.glob("*.whl")
    )
    # CuPy's kernels are not ours to check, and the backend checks each of its own CUDA calls.
    sanitizer = (
        "compute-sanitizer --error-exitcode 1 --print-limit 10"
        " --kernel-name kns=sapwood --report-api-errors no"
    )
    return {
        "build": [f"{install} && cmake --build {cmake_build} --target sapwood_tests"],
        "fits": [f"{pytest} {fits}"],
        "timings": [
            f'{unpack_peer}PYTHONPATH={peer}:"$PYTHONPATH" {python} benchmarks/gpu.py'
            f" {options.timings}"
        ],
        "tests": [
            f"{program} cuda/training",
            f"{pytest} -p xdist --numprocesses auto --maxprocesses 8"
            " --continue-on-collection-errors tests/cuda",
        ],
        "memory": [f"{pytest} tests/cuda/test_out_of_memory.py"],  # they fill the GPU
        "sanitizers": [
            f"{sanitizer} --tool {tool} {cases}"
            for tool in ("memcheck", "racecheck", "synccheck")
            for cases in (
                f"{pytest} {fits} --deselect {fits}::test_the_default_call",
                f"{program} every_kind_of_fit_gives_the_same_bytes_or any_number_of_levels_gives",
            )
        ],
    }


def run_together(commands: list[str], seconds: float, folder: Path) -> list[Outcome]:
    logs = [folder / f"running-{number}.log" for number in range(len(commands))]
    processes = [start(command, log) for command, log in zip(commands, logs, strict=True)]
    try:
        wait(processes, seconds)
        codes = [process.poll() for process in processes]
    finally:
        for stop in (signal.SIGINT, signal.SIGKILL):
            for process in processes:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, stop)
            wait(processes, GRACE_SECONDS)
    outcomes = []
    for code, log in zip(codes, logs, strict=True):
        fault = {0: "", None: "timed out"}.get(code, f"failed with status {code}")
        outcomes.append(Outcome(fault, log.read_text(errors="replace")))
        log.unlink()
    return outcomes


def start(command: str, log: Path) -> subprocess.Popen[bytes]:
    with log.open("w") as file:
        print(f"$ {command}", file=file, flush=True)
        return subprocess.Popen(
            ["bash", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            cwd=ROOT,
            process_group=0,
        )


def wait(processes: list[subprocess.Popen[bytes]], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(deadline - time.monotonic())


def versions() -> str:
    found = {"Python": sys.version.split()[0]}
    for each in distributions():
        if PACKAGES.fullmatch(name := each.metadata.get("Name", "")):
            found.setdefault(name, each.version)
    return ", ".join(map(" ".join, found.items()))


def part(text: str) -> tuple[str, float]:
    name, _, seconds = text.partition(":")
    if name not in SECONDS:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(SECONDS)}")
    return name, float(seconds or SECONDS[name])


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", type=part, metavar="STAGE[:SECONDS]")
    for name in ("report", "build", "package", "test-program", "peer"):
        parser.add_argument(f"--{name}", type=lambda path: Path(path).resolve(), required=True)
    parser.add_argument("--architectures", required=True)
    parser.add_argument("--timings", default="", help="arguments for benchmarks/gpu.py")
    return parser.parse_args()


def main() -> int:
    options = read_options()
    commands, report = commands_by_stage(options), options.report / "report.txt"
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the stage is stopped too
    search_path = filter(None, [str(options.package), os.environ.get("PYTHONPATH")])
    os.environ.update(
        PYTHONPATH=os.pathsep.join(search_path),
        PYTHONUNBUFFERED="1",
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",  # another plugin's warning would be an error
        SAPWOOD_TEST_CUDA_LIBRARY=str(options.package / "sapwood/libsapwood_cuda.so"),
    )

    def record(heading: str, *texts: str) -> None:
        with report.open("a") as file:
            print(f"==== {heading}", *texts, sep="\n", file=file)

    options.report.mkdir(parents=True, exist_ok=True)
    report.write_text("")
    machine = run_together(MACHINE, 10, options.report)
    record("machine", versions(), *(each.output for each in machine))

    summary, failed = [], False
    for name, seconds in options.parts or SECONDS.items():
        print(f"==== {name}", flush=True)
        began = time.monotonic()
        outcomes = run_together(commands[name], seconds, options.report)
        verdict = ", ".join(sorted({each.fault for each in outcomes} - {""})) or "passed"
        failed |= verdict != "passed"
        summary.append(f"{name}: {verdict}, in {time.monotonic() - began:.0f} s")
        record(summary[-1], *(f"{each.output}[{each.fault or 'passed'}]\n" for each in outcomes))
        for each in outcomes:
            if each.fault or name == "timings":
                command, *lines = each.output.splitlines()
                print(command, *lines[-40 if name == "timings" else -12 :], sep="\n", flush=True)
    record("summary", *summary)
    print("==== summary", *summary, f"The report is {report}", sep="\n")
    return failed


if __name__ == "__main__":
    sys.exit(main())
