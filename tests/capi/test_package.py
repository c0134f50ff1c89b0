"""The installed C package, and the examples that are built against it."""

import os
import platform
import re

import numpy as np
import pandas as pd
import pytest

import sapwood
from capi_support import FUNCTIONS
from support import FAMILIES, TESTS, fitted_to_shop, saved_bytes, scores, shop

ROOT = TESTS.parent

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs GNU tools")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Each family's file, with its estimator."""
    folder = tmp_path_factory.mktemp("models")
    fitted = {folder / name: fitted_to_shop(model)[0] for name, model in FAMILIES.items()}
    for path, model in fitted.items():
        model.save(path)
    return fitted


def new_rows(count=40):
    """With gaps and an unseen town. Also their cells, as text."""
    X = shop(count, seed=1)[0].astype({"day": "M8[ns]"})
    X.loc[::7, "town"] = "Dún Laoghaire"
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.15)[["town", "noise", "day", "size"]]
    spell = {"day": lambda x: str(x.value)}
    return X, [
        {name: "" if pd.isna(x) else spell.get(name, str)(x) for name, x in row.items()}
        for row in X.to_dict("records")
    ]


def expected(model, X):
    return scores(model, X).reshape(len(X), -1)


def test_the_shared_library_exports_the_header_s_functions_and_nothing_else(package):
    listing = package.run("nm", "-D", "--defined-only", package.libraries / "libsapwood.so")
    assert {line.split()[-1] for line in listing.splitlines()} == {x[1] for x in FUNCTIONS}


def test_the_package_holds_its_own_files_and_needs_no_python(package):
    names = {path.name for path in package.prefix.rglob("*") if not path.is_dir()}
    assert {x for x in names if not x.startswith("sapwood-")} == {
        "libsapwood.a",
        "libsapwood.so",
        "libsapwood.so.0",
        f"libsapwood.so.{sapwood.__version__}",
        "sapwood.h",
        "sapwood.hpp",
        "sapwood.pc",
    }
    dynamic = package.run("readelf", "-d", package.libraries / "libsapwood.so")
    needed = set(re.findall(r"NEEDED.*\[lib([\w+]+)", dynamic))
    assert needed <= {"c", "m", "dl", "pthread", "gcc_s", "stdc++"}
    assert package.run("pkg-config", "--modversion", "sapwood").strip() == sapwood.__version__


def test_the_python_package_s_own_install_leaves_the_c_library_out(package, tmp_path):
    package.run("cmake", "--install", os.environ["SAPWOOD_TEST_BUILD"], "--prefix", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["sapwood"]
    assert not list(tmp_path.rglob("libsapwood.*"))


@pytest.mark.parametrize("linking", ["shared", "static", "static, by CMake"])
def test_the_c_programs_agree_with_python(package, models, tmp_path, linking):
    if "CMake" in linking:
        package.build(ROOT / "examples/c", tmp_path)
    else:
        for name in ("score", "train"):
            package.compile(ROOT / f"examples/c/{name}.c", tmp_path / name, linking == "static")
    assert ("libsapwood" in package.run("readelf", "-d", tmp_path / "score")) == (
        linking == "shared"
    )

    X, cells = new_rows()
    lines = "".join("\t".join(row) + "\n" for row in [X, *(row.values() for row in cells)])
    for path, model in models.items():
        printed = package.run(tmp_path / "score", path, stdin=lines)
        found = np.loadtxt(printed.splitlines(), ndmin=2)
        np.testing.assert_allclose(found, expected(model, X), rtol=1e-12, err_msg=path.name)
    complaint = package.run(tmp_path / "score", path, stdin=lines.replace("size", "Size"), status=1)
    assert complaint == "line 1: the model has no column named 'Size'.\n"

    outlook = ["sunny", "sunny", "rain", "rain", "cloud", None, "sunny", "cloud"]
    X = pd.DataFrame({"outlook": outlook, "humidity": [85, 90, 96, 70, 65, 80, 70, np.nan]})
    forest = sapwood.RandomForestClassifier(50, max_depth=3)
    forest.fit(X, pd.Series(["no"] * 3 + ["yes"] * 5))
    printed = package.run(tmp_path / "train", tmp_path / "forest")
    assert (tmp_path / "forest").read_bytes() == saved_bytes(forest)
    assert printed.splitlines() == [
        f"{name} adds {effect:.6f} to the chance of yes"
        for name, effect in zip(X, forest.shap_values(X)[0, :, 1], strict=True)
    ]


def test_the_service_answers_as_python_does_while_its_models_are_swapped(package, models, tmp_path):
    service = package.build(ROOT / "examples/service", tmp_path) / "service"
    X, cells = new_rows(100)  # more than the service lets wait, so each model gets some
    paths, lines = list(models), ["bad\tsize=large", f"!load\t{tmp_path / 'absent'}"]
    for turn, path in enumerate(paths):
        lines += [f"!load\t{path}"] if turn else []
        for i, row in enumerate(cells):
            lines.append("\t".join([f"{turn}.{i}", *(f"{k}={x}" for k, x in row.items() if x)]))
    printed = package.run(service, paths[0], "4", stdin="\n".join(lines))

    answers = {line.split("\t")[0]: line.split("\t")[1:] for line in printed.splitlines()}
    assert answers.pop("bad") == ["error", "'large' is not a number."]
    assert "No such file" in answers.pop("!load")[1]
    assert len(answers) == len(paths) * len(X)
    assert {int(answer[0]) for answer in answers.values()} == set(range(1, len(paths) + 1))
    wanted = [expected(model, X) for model in models.values()]
    for request, (number, *found) in answers.items():
        turn, i = map(int, request.split("."))
        assert int(number) - 1 >= turn
        np.testing.assert_allclose(np.array(found, float), wanted[int(number) - 1][i], rtol=1e-12)


def test_a_row_allocates_nothing_once_it_is_made(package, models, tmp_path):
    X, y = shop()
    booster = sapwood.GradientBoostingRegressor(n_estimators=5).fit(X, y, offset=X["noise"])
    booster.save(tmp_path / "offset")
    paths = [*models, tmp_path / "offset", *TESTS.glob("saved/*/*.sapwood")]
    paths.append(TESTS / "fuzz/derived.sapwood")
    program = package.compile(TESTS / "capi/count_allocations.c", tmp_path / "count")
    counts = np.loadtxt(package.run(program, *paths).splitlines())
    assert len(counts) == len(paths)
    assert counts[:, 0].all()  # so the library's allocations are seen
    assert [path.name for path, count in zip(paths, counts[:, 1], strict=True) if count] == []


def test_the_benchmark_scores_the_rows_that_it_is_given(package, tmp_path):
    X, y = shop()
    X = X.drop(columns="day")
    model = sapwood.GradientBoostingRegressor(n_estimators=5).fit(X, y)
    model.save(tmp_path / "model")
    codes = X.assign(town=pd.factorize(X["town"], sort=True)[0])
    codes.to_numpy(float).tofile(tmp_path / "rows")
    program = package.compile(ROOT / "benchmarks/row_latency.c", tmp_path / "row_latency")
    printed = package.run(program, tmp_path / "model", tmp_path / "rows")
    assert float(printed.split()[-1]) == pytest.approx(model.predict(X).mean())
