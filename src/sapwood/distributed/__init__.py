"""Training on several workers, to the same bytes as one process.

Dask needs nothing from here: the estimators take its arrays and frames as they are.
"""

from sapwood.distributed._mpi import mpi_fit

__all__ = ["mpi_fit"]
