"""LibSVM files, as scikit-learn reads them. An index is a column's position, counted from 0."""

import bisect
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_svmlight_file

from sapwood.data._columns import Array
from sapwood.data._messages import quoted
from sapwood.files._raw_table import Locations

MAX_COLUMNS = 1 << 24  # a model stores a name for every column, used or not


@dataclass(frozen=True)
class SparseFile:
    matrix: Any
    labels: Array
    queries: Array | None
    locations: Locations


def read_libsvm(path: Path, file: str, first_index: int) -> SparseFile:
    def load(source: Any) -> Any:
        # zero_based="auto" would shift the columns of any file that happens to lack index 0.
        return load_svmlight_file(source, zero_based=first_index == 0, query_id=True)

    def fails(text: bytes) -> bool:
        try:
            load(io.BytesIO(text))
        except (ValueError, OverflowError):
            return True
        return False

    with path.open("rb") as source:
        try:
            matrix, labels, queries = load(source)
        except (ValueError, OverflowError) as error:
            lines = path.read_bytes().split(b"\n")  # scikit-learn gives no line, so bisect for it
            bad = bisect.bisect(
                range(len(lines)), 0, key=lambda n: fails(b"\n".join(lines[: n + 1]))
            )
            raise ValueError(
                f"line {bad + 1} of {file} is {quoted(lines[bad].decode())}, which is not a label "
                f"and then index:value pairs in rising order ({str(error)[:100]})."
            ) from None
        source.seek(0)
        is_row = np.fromiter((line.lstrip()[:1] not in b"#" for line in source), bool)
    if not len(labels):
        raise ValueError(f"{file} has no rows.")
    if len(queries) not in (0, len(labels)):
        raise ValueError(f"only {len(queries):,} of the {len(labels):,} rows of {file} have a qid.")
    if matrix.shape[1] > MAX_COLUMNS:
        raise ValueError(
            f"{file} has {matrix.shape[1]:,} columns, and the limit is {MAX_COLUMNS:,}."
        )
    locations = Locations(file, "line", np.flatnonzero(is_row) + 1)
    return SparseFile(matrix, labels, queries if len(queries) else None, locations)
