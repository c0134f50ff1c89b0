"""Run by mpiexec. Each rank writes what came of each fit to a file of its own."""

import pickle
import sys
from pathlib import Path

import numpy as np
from mpi4py import MPI
from sklearn.model_selection import GroupKFold

from sapwood import GradientBoostingRegressor as Regressor
from sapwood.distributed import mpi_fit
from scaling import fits, named_fit, pieces
from support import base, saved_bytes

RANK, SIZE = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size
IS_LAST = RANK == SIZE - 1
CUTS = {1: (), 2: (0.1,), 3: (0, 0.7)}[SIZE]


def outcome(model, given, **more):
    own = {name: pieces(value, CUTS)[RANK] for name, value in given.items()}
    try:
        return saved_bytes(mpi_fit(model, **own, **more))
    except (ValueError, ZeroDivisionError) as error:
        return repr(error)


X, y = base()
found = {name: outcome(*fit) for name, fit in fits().items()}
few, rows = Regressor(n_estimators=5), {"X": X, "y": y}
found["named"] = outcome(*named_fit(), groups="shop", time="day")
found["a splitter"] = outcome(*named_fit(validation=GroupKFold(3)), groups="shop")
found["a gap"] = outcome(few, rows | {"y": np.append(y[1:], np.nan)})
found["other settings"] = outcome(Regressor(n_estimators=5 + IS_LAST), rows)
found["a late error"] = outcome(few, rows, callbacks=[lambda x: 1 / (5 * IS_LAST - x.rounds_done)])
found["one stops"] = outcome(few, rows, callbacks=[lambda x: x.rounds_done == 2] * IS_LAST)
(Path(sys.argv[1]) / str(RANK)).write_bytes(pickle.dumps(found))
