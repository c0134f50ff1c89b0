"""Fits on real MPI ranks, against one process."""

import os
import pickle
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from sklearn.model_selection import GroupKFold

from sapwood import GradientBoostingRegressor as Regressor
from scaling import fits, named_fit
from support import TESTS, base, saved_bytes


@pytest.fixture(scope="module", params=[1, 2, 3])
def ranks(request, tmp_path_factory):
    folder, launcher = tmp_path_factory.mktemp("ranks"), Path(sys.executable).with_name("mpiexec")
    command = [
        launcher,
        "-n",
        str(request.param),
        sys.executable,
        TESTS / "distributed/on_ranks.py",
    ]
    paths = os.pathsep.join([str(TESTS), *sys.path])
    subprocess.run(
        [*command, folder], check=True, timeout=600, env=os.environ | {"PYTHONPATH": paths}
    )
    return [pickle.loads((folder / str(rank)).read_bytes()) for rank in range(request.param)]


@cache
def alone(name):
    model, given = fits()[name]
    return saved_bytes(model.fit(**given))


@pytest.mark.parametrize("name", fits())
def test_every_rank_gets_the_bytes_of_one_process(ranks, name):
    assert {found[name] for found in ranks} == {alone(name)}


def test_columns_of_groups_and_time_may_be_named(ranks):
    model, rows = named_fit()
    wanted = saved_bytes(model.fit(**rows, groups="shop", time="day"))
    assert {found["named"] for found in ranks} == {wanted}


def test_a_splitter_divides_the_rows_of_all_the_ranks(ranks):
    model, rows = named_fit(validation=GroupKFold(3))
    wanted = saved_bytes(model.fit(**rows, groups="shop"))
    assert {found["a splitter"] for found in ranks} == {wanted}


def test_an_error_on_one_rank_is_raised_on_all(ranks):
    for found in ranks:
        assert "y holds NaN in row" in found["a gap"]
        assert "ZeroDivisionError" in found["a late error"]
        assert len(ranks) == 1 or "differ in n_estimators" in found["other settings"]


def test_if_one_rank_stops_they_all_do(ranks):
    model = Regressor(n_estimators=5).fit(*base(), callbacks=[lambda x: x.rounds_done == 2])
    assert {found["one stops"] for found in ranks} == {saved_bytes(model)}
