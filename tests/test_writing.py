"""Every file that Sapwood writes appears whole or not at all, and a bad path fails early."""

import os
import stat
from functools import partial

import pytest

import sapwood
from sapwood import Checkpoint, GradientBoostingRegressor
from sapwood.tree import export_graphviz
from support import base, full_disk


@pytest.fixture(scope="module")
def writers():
    X, y = base()
    model = GradientBoostingRegressor(n_estimators=2).fit(X, y)
    tree = sapwood.DecisionTreeRegressor(max_depth=3).fit(X, y)

    def checkpoint(path):
        GradientBoostingRegressor(n_estimators=2).fit(X, y, callbacks=[Checkpoint(path)])

    return {
        "model": model.save,
        "dataset": sapwood.Dataset(X, y).save,
        "checkpoint": checkpoint,
        "report": model.report(X[:50], y[:50]).save,
        "graphviz": partial(export_graphviz, tree),
    }


@pytest.fixture(params=["model", "dataset", "checkpoint", "report", "graphviz"])
def write(writers, request):
    return writers[request.param]


def test_a_failed_write_leaves_the_earlier_file_and_no_other(write, tmp_path):
    (earlier := tmp_path / "earlier").write_text("kept")
    for path in (earlier, tmp_path / "new"):
        with pytest.raises(OSError, match="too large"), full_disk():
            write(path)
    assert earlier.read_text() == "kept"
    assert list(tmp_path.iterdir()) == [earlier]


def test_a_write_goes_through_a_link_and_keeps_the_permissions(write, tmp_path):
    link, file = tmp_path / "link", tmp_path / "file"
    link.symlink_to("file")
    write(link)
    whole = file.read_bytes()
    file.write_text("earlier")
    file.chmod(0o660)
    write(link)
    assert link.is_symlink()
    assert (file.read_bytes(), stat.S_IMODE(file.stat().st_mode)) == (whole, 0o660)
    assert set(tmp_path.iterdir()) == {link, file}


def test_a_bad_path_is_named_in_the_usual_error(write, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent/file"):
        write(tmp_path / "absent" / "file")
    with pytest.raises(IsADirectoryError):
        write(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_pipe_is_written_to_and_not_replaced(writers, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        writers["graphviz"](pipe)
        assert reader.read().startswith(b"digraph")
    assert pipe.is_fifo()


def test_a_checkpoint_that_cannot_be_saved_stops_the_fit_before_its_first_round(tmp_path):
    model, rounds = GradientBoostingRegressor(n_estimators=3), []
    for path in (tmp_path / "absent" / "model", tmp_path, tmp_path / ("long" * 100), ""):
        with pytest.raises(OSError, match="Errno"):
            model.fit(*base(), callbacks=[rounds.append, Checkpoint(path, every=3)])
    with pytest.raises(ValueError, match="only a fit has one model"):
        sapwood.cv(model, *base(), callbacks=[rounds.append, Checkpoint(tmp_path / "model")])
    assert not rounds
    assert not list(tmp_path.iterdir())
