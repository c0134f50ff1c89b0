"""Runs the command in this process, in a folder of its own."""

import csv
import io
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from sapwood.cli._app import main


def number_or_text(cell):
    try:
        return float(cell)
    except ValueError:
        return cell


class Ran(NamedTuple):
    out: str
    err: str

    @property
    def table(self):
        names, *rows = self.cells
        return pd.DataFrame([list(map(number_or_text, row)) for row in rows], columns=names)

    @property
    def cells(self):
        return list(csv.reader(io.StringIO(self.out, newline="")))

    @property
    def scores(self):
        rows = [line.split() for line in self.out.splitlines() if line.startswith("  ")]
        return {row[0]: float(row[1]) for row in rows if len(row) == 2 and ":" not in row[0]}


@pytest.fixture
def run(tmp_path, monkeypatch, capsysbinary):
    """Takes the words of a command line, and any more that hold spaces."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, status=0):
        with pytest.raises(SystemExit) as ending:
            main([*line.split(), *more])
        ran = Ran(*(stream.decode() for stream in capsysbinary.readouterr()))
        assert (ending.value.code or 0) == status, ran.err
        return ran

    return run


@pytest.fixture
def refusal(run):
    def refusal(line, *more):
        err = run(line, *more, status=1).err
        assert err.count("Error: ") == 1
        return err.partition("Error: ")[2]

    return refusal


@pytest.fixture
def sales(run):
    """A frame with every kind of column, which is also in the folder as sales.csv."""
    rng, rows = np.random.default_rng(0), 120
    frame = pd.DataFrame(
        {
            "size": np.where(np.arange(rows) % 17 == 9, np.nan, rng.integers(1, 9, rows)),
            "town": rng.choice(["Ayr", "São Paulo", 'St "Ives", 12:30'], rows),
            "price": rng.uniform(-50, 3000, rows).round(2),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, rows), "D"),
            "member": rng.random(rows) < 0.5,
        }
    )
    frame["spend"] = (
        frame["size"].fillna(0)
        + 3 * (frame["town"] == "Ayr")
        + frame["price"] / 1000
        + frame["day"].dt.month / 2
        + frame["member"]
    ).round(3)
    frame.to_csv("sales.csv", index=False)
    return frame
