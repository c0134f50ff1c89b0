"""The Python side of a trained `_core.Model`, and the registry of estimators that open one."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from sapwood import _core
from sapwood._device import cuda
from sapwood._records import Records
from sapwood._settings import OFFSET_SETTING, REFUSES_SPARSE, SPARSE_SETTING, checked_jobs
from sapwood.data._columns import Array
from sapwood.data._gpu import array_module, gpu_of, on_gpu_of, on_host, to_gpu
from sapwood.data._schema import Schema
from sapwood.data._tables import Table, only_columns, open_table
from sapwood.data._targets import Doubles, classes_from_fields
from sapwood.data._warnings import warn

Task: TypeAlias = Literal["classification", "regression", "ranking"]

# Each target's labels and their probabilities, in the order that settles a tie.
ByTarget: TypeAlias = list[tuple[Array, Doubles]]


class Band(NamedTuple):
    """As the core's ErrorBand."""

    output: int
    top: float
    errors: list[float]
    shares: list[float]


class Calibration(NamedTuple):
    """As the core's."""

    bands: list[Band]
    scale: "Fitted | None"
    indicator: "Fitted | None"  # predicts 1 for the rows that it serves, unless it serves all


class Fitted:
    """A model, with the parts of it that Python needs on every call."""

    def __init__(self, model: _core.Model) -> None:
        self.model = model
        self.settings = model.settings()
        self.first_format = self.settings.pop(_core.FIRST_FORMAT_SETTING, None)  # if before 5
        self.schema = Schema.of(model)
        self.classes = [classes_from_fields(*fields) for fields in model.classes()]  # by target
        self.explainer: _core.Explainer | None = None  # made on first use
        self._by_gpu: dict[int | None, _core.DeviceModel] = {}
        self.is_booster = model.family() == _core.BOOSTING_FAMILY

    @cached_property
    def records(self) -> Records:
        labels = self.classes[0].tolist() if len(self.classes) == 1 else None
        return Records(self.model, self.schema, labels)

    @cached_property
    def calibrations(self) -> list[Calibration]:
        """For prediction intervals: none, one for all rows, or also one for the known ids."""

        def inner(model: _core.Model | None) -> Fitted | None:
            if model is None:
                return None
            fitted = Fitted(model)
            fitted.schema, fitted.settings = self.schema, self.settings  # to read rows alike
            return fitted

        def calibration(indicator: _core.Model | None) -> Calibration:
            known = indicator is not None
            bands = [Band(*band) for band in self.model.calibration(known)]
            return Calibration(bands, inner(self.model.error_scale(known)), inner(indicator))

        if not (general := calibration(None)).bands:
            return []
        indicator = self.model.known_id_indicator()
        return [general] if indicator is None else [general, calibration(indicator)]

    @property
    def by_part(self) -> "Fitted":
        """The same trees, for a table without names that has the derived columns too."""
        return self._widened or self

    @cached_property
    def _widened(self) -> "Fitted | None":
        if not self.model.assembly()["transforms"]:
            return None
        widened = Fitted(self.model.with_derived_as_inputs())
        widened.schema = replace(widened.schema, named=False)
        return widened

    def model_for(self, gpu_array: Any) -> "_core.Model | _core.DeviceModel | _ThroughHost":
        """The model on this array's GPU, where it then stays. For None, the one on the host."""
        if gpu_array is None:
            return self.model
        if self.schema.is_read_on_host:
            return _ThroughHost(self.model)
        if (gpu := gpu_of(gpu_array)) not in self._by_gpu:
            with on_gpu_of(gpu_array):
                self._by_gpu[gpu] = _core.DeviceModel(self.model, cuda())
        return self._by_gpu[gpu]

    def in_preorder(self, leaves: Array) -> Array:
        """Renumbers the nodes from `apply` depth first, on the device that holds them."""
        if (xp := array_module(leaves)) is np:
            return self.model.in_preorder(leaves)
        with on_gpu_of(leaves):
            numbers, starts = map(xp.asarray, self.model.preorder_numbers())
            renumbered: Array = numbers[leaves + starts]
        return renumbered

    @cached_property
    def _few_columns(self) -> Array | None:
        """A mask of the used columns, if all columns are numeric and under half are used."""
        used = self.model.used_columns() if self.schema.all_numbers else None
        columns = np.arange(len(self.schema.features))
        return np.isin(columns, used) if used is not None and 2 * len(used) < len(columns) else None

    def open_to_predict(self, X: Any) -> Table:
        """Converting CSR to columns takes longer than predicting, so unused ones are skipped."""
        fits = sparse.issparse(X) and X.shape[1:] == (len(self.schema.features),)
        if fits and X.format == "csr" and self._few_columns is not None:
            X = only_columns(X, self._few_columns)
        return open_table(X)

    def batches(self, table: Table, owner: str) -> Iterator[_core.Batch]:
        """The table's rows, matched to the model's columns. Errors call the model `owner`."""
        self.check_absent_entries(table.is_sparse)
        return self.schema.match(table, owner).batches(0, len(self.schema.features))

    def fill_by_batch(
        self,
        owner: Any,
        table: Table,
        width: int,
        dtype: type,
        fill: Callable[..., None],
        *more: Any,
    ) -> Array:
        """Predicts for the estimator `owner` on the table's device, and leaves the result there."""
        with on_gpu_of(table.gpu_array):
            source = self.schema.match(table, type(owner).__name__)
            jobs = checked_jobs(owner.n_jobs)
            out: Array = array_module(table.gpu_array).empty((source.rows, width), dtype)
            done = 0
            for batch in source.batches(0, len(self.schema.features)):
                fill(batch, out[done : done + batch.rows], jobs, *more)
                done += batch.rows
        return out

    def check_absent_entries(self, is_sparse: bool) -> None:
        if not is_sparse or SPARSE_SETTING not in self.settings:
            return
        message = (
            "X is sparse. XGBoost, which made this model, takes an absent entry to be missing, and "
            "Sapwood takes it to be 0. For XGBoost's answers, use from_xgboost(model, missing=0). "
            "To keep it 0, give missing=np.nan."
        )
        if self.settings[SPARSE_SETTING] == REFUSES_SPARSE:
            raise ValueError(message)
        warn(message)

    @cached_property
    def has_one_answer(self) -> bool:
        """Whether a row's prediction is one label or one number, and needs no offset."""
        if OFFSET_SETTING in self.settings or self.lists_quantiles:
            return False
        return len(self.classes) == 1 or (not self.classes and self.model.width(False) == 1)

    @cached_property
    def has_sorted_classes(self) -> bool:
        return all((labels[:-1] < labels[1:]).all() for labels in self.classes)

    @property
    def task(self) -> Task:
        if "max_rank" in self.settings:
            return "ranking"
        return "classification" if self.classes else "regression"

    @property
    def n_outputs(self) -> int:
        """As scikit-learn counts them for a tree or a forest: one for each target."""
        return len(self.classes) or self.model.width(True)

    @property
    def lists_quantiles(self) -> bool:
        return str(self.settings.get("quantile")).startswith("[")


class _ThroughHost:
    """Stands in for a DeviceModel whose batches are on the host, as those with free text are."""

    def __init__(self, model: _core.Model) -> None:
        self.predict = partial(self._fill, model.predict)
        self.predict_rounds = partial(self._fill, model.predict_rounds)
        self.apply = partial(self._fill, model.apply)

    @staticmethod
    def _fill(method: Callable[..., None], batch: _core.Batch, out: Any, *more: Any) -> None:
        method(batch, own := np.empty(out.shape, out.dtype), *map(on_host, more))
        out[:] = to_gpu(own)


def by_target(classes: list[Array], scores: Doubles) -> ByTarget:
    """Divides the columns of the scores among the targets."""
    ends = accumulate(map(len, classes))
    return [(x, scores[:, end - len(x) : end]) for x, end in zip(classes, ends, strict=True)]


# By family and task. The estimators add themselves, so the layers below need not import them.
ESTIMATOR_CLASSES: dict[tuple[str, str], Any] = {}
_Kind = TypeVar("_Kind", bound=type)


def register_estimator(kind: _Kind) -> _Kind:
    """Makes this the class that opens the models of its `_family` and `_task`."""
    ESTIMATOR_CLASSES[kind._family, kind._task] = kind  # type: ignore[attr-defined]
    return kind


def family_of(estimator: object) -> str | None:
    """None if it is not one of Sapwood's estimators."""
    kinds = ESTIMATOR_CLASSES.items()
    return next((family for (family, _), kind in kinds if isinstance(estimator, kind)), None)


def estimator_of(model: _core.Model) -> Any:
    """The fitted estimator, with the arguments that shaped the model."""
    fitted, family = Fitted(model), model.family()
    if (kind := ESTIMATOR_CLASSES.get((family, fitted.task))) is None:
        raise ValueError(f"the file holds a {family!r} model, which needs a newer Sapwood.")
    return kind._restored(fitted)
