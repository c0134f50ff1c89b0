"""Out-of-core training: its options, and a fit on rows that are streamed from Parquet."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from sapwood._dataset import Dataset, bytes_of, folders_of
from sapwood.cli._dialect import Dialect, is_parquet, name_of
from sapwood.cli._rows import Rows, Stream, located_errors
from sapwood.data._tables import Table
from sapwood.data._targets import read_weights
from sapwood.ensemble._boosting_fit import BoostingArguments

_DEFAULT_LIMIT = "512MB"


@dataclass(frozen=True)
class OutOfCore:
    memory_limit: Annotated[
        str | None, Option(metavar="SIZE", help="Such as 1GB: boost from Parquet out of core.")
    ] = None
    cache_dir: Annotated[
        list[Path] | None, Option(metavar="DIR", help="A folder for the bins. May be repeated.")
    ] = None

    @property
    def memory(self) -> int | None:
        """In bytes, or None to train in memory."""
        if self.memory_limit is None and not self.cache_dir:
            return None
        try:
            return bytes_of(_DEFAULT_LIMIT if self.memory_limit is None else self.memory_limit)
        except ValueError as error:
            raise ValueError(str(error).replace("memory_limit", "--memory-limit", 1)) from None

    def require_usable(
        self, family: str, settings: dict[str, Any], data: Path, dialect: Dialect
    ) -> None:
        """Raises if the job cannot train out of core. Call this before reading the data."""
        if self.memory is None:
            return
        options = "--memory-limit and --cache-dir"
        if family != "gradient_boosting":
            raise ValueError(f"{options} are for gradient_boosting. {family} trains in memory.")
        for name, allowed in [("split_method", ["hist"]), ("booster", ["tree", "dart"])]:
            if settings.get(name, allowed[0]) not in allowed:
                raise ValueError(f"{options} cannot go with {name}={settings[name]}.")
        if not is_parquet(data, dialect):
            if str(data) != "-":
                data.stat()
            raise ValueError(f"{options} need Parquet, which {name_of(data)} is not. Convert it.")
        folders_of(self.cache_dir or None)

    def fit(self, estimator: Any, rows: Rows, validation: Rows | None, **more: Any) -> Any:
        """Bins the rows on disk and fits. The bins are deleted on return."""
        BoostingArguments(estimator)  # validates the settings before the data is read
        rows, validation = (
            _without_zero_weights(rows),
            None if validation is None else _without_zero_weights(validation),
        )
        with located_errors(rows):
            data = self._binned(
                rows,
                max_bins=estimator.max_bins,
                min_samples_bin=estimator.min_samples_bin,
                categorical_features=rows.schema().number_categories(),
                calendar_features=estimator.calendar_features,
                text_features=estimator.text_features,
                n_jobs=estimator.n_jobs,
            )
        if validation is not None:
            with located_errors(validation):
                more["X_val"] = self._binned(validation, reference=data, n_jobs=estimator.n_jobs)
        with located_errors(rows, validation):
            return estimator.fit(data, **more)

    def _binned(self, rows: Rows, **options: Any) -> Dataset:
        def batches() -> Iterator[tuple[Table, Any, dict[str, Any]]]:
            parts = rows.X.parts() if isinstance(rows.X, Stream) else [(slice(None), rows.X)]
            for some, X in parts:
                extras = {name: x[some] for name, x in rows.for_training().items()}
                yield rows.with_names(X), rows.y[some], extras

        assert self.memory is not None
        return Dataset.from_batches(batches, self.cache_dir or None, self.memory, **options)


def _without_zero_weights(rows: Rows) -> Rows:
    """A Dataset drops these rows itself, but its errors would then give the wrong row numbers."""
    with located_errors(rows):
        whole = Table("X", len(rows), 0, rows.schema().heading().read_column)
        weights = read_weights(rows.weights, "sample_weight", whole)
    return rows if weights is None or weights.all() or not weights.any() else rows.take(weights > 0)
