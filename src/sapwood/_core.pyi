"""The compiled core. It is private: use the estimators."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypedDict, type_check_only

import numpy as np
from numpy.typing import NDArray

_Value: TypeAlias = bool | int | float | str | None
_SchemaFields: TypeAlias = tuple[Sequence[tuple[str, int, Sequence[str]]], bool]
_ClassFields: TypeAlias = Sequence[tuple[Sequence[str], str]]
_Goal: TypeAlias = tuple[
    int, int, bool
]  # the classes of each target, the targets, whether it ranks
_Vector: TypeAlias = tuple[str, list[str], str, NDArray[np.float64]]  # name, labels, type, values

MAX_ROWS: int
LARGEST_TARGET: float
LARGEST_WEIGHT: float
BOOSTING_FAMILY: str
ROUNDS_SETTING: str
MOST_STATISTIC_TARGETS: int

def thread_count(n_jobs: int | None, /) -> int: ...
def instruction_set() -> str: ...
def set_shortcuts(
    *, prefetch: bool = True, sparsity: bool = True, bundling: bool = True, block_rows: int = 0
) -> None: ...
def boosting_settings(
    given: Mapping[str, _Value], goal: _Goal, extras: dict[str, Any], /
) -> dict[str, Any]: ...
def rounds_of(model: Model, /) -> int: ...
def score_ranking(
    metric: str, linear_gain: bool, rows: object, scores: NDArray[np.float64], n_jobs: int | None, /
) -> float: ...
def tree_settings(
    family: str, given: Mapping[str, _Value], classifies: bool, /
) -> dict[str, Any]: ...
def pruning_path(model: Model, /) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
def require_memory(size: float, what: str, /) -> None: ...
def is_additive(model: Model, /) -> bool: ...
def expected_scores(model: Model, /) -> list[float]: ...
def choose_hold_out(
    targets: NDArray[np.float64], classes: int, fraction: float, seed: int, workers: object, /
) -> NDArray[np.bool_]: ...

class Batch:
    def __init__(self, rows: int, /) -> None: ...
    @property
    def rows(self) -> int: ...
    def fingerprints(self, first_row: int, n_jobs: int | None, /) -> NDArray[np.uint64]: ...
    def add_column(
        self, values: NDArray[Any], missing: NDArray[np.bool_] | None, tick: int, /
    ) -> None: ...
    def add_device_column(self, values: Any, /) -> None: ...
    def add_matrix(self, matrix: NDArray[Any], /) -> None: ...
    def add_sparse(
        self, values: NDArray[Any], rows: NDArray[Any], starts: NDArray[Any], /
    ) -> None: ...

class Device: ...

def open_device(library: os.PathLike[str], /) -> Device: ...

@type_check_only
class TreeArrays(TypedDict):
    """A tree as cpp/model/tree.hpp describes it. Nodes are in breadth-first order."""

    first_output: int
    width: int
    preorder: NDArray[np.uint32]  # each node's number in depth-first order
    depth: NDArray[np.uint32]
    first_child: NDArray[np.uint32]
    children: NDArray[np.uint32]
    first_rule: NDArray[np.uint32]
    rule_count: NDArray[np.uint32]
    unplaced: NDArray[np.uint32]
    rows: NDArray[np.uint32]
    weight: NDArray[np.float64]
    gain: NDArray[np.float64]
    value_starts: NDArray[np.int64]  # these three are a CSR matrix of nodes by outputs
    value_outputs: NDArray[np.uint32]
    values: NDArray[np.float64]
    rule_feature: NDArray[np.uint32]
    rule_kind: NDArray[np.uint8]
    rule_first: NDArray[np.uint32]  # in `thresholds` or `level_words`
    rule_size: NDArray[np.uint32]
    thresholds: NDArray[np.float64]  # less the feature's origin
    level_words: NDArray[np.uint32]
    node_notes: dict[str, NDArray[np.float64]]
    rule_notes: dict[str, NDArray[np.float64]]

@type_check_only
class Assembly(TypedDict):
    """How a model's trees or parts make up its answer, as docs/file-format.md describes."""

    link: int
    blend: int
    # The two columns, the starts, the second codes and the figures.
    statistics: list[
        tuple[int, int | None, NDArray[np.uint32], NDArray[np.uint32], NDArray[np.float32]]
    ]
    parts: list[tuple[list[int], list[int], list[int]]]  # inputs, window offsets and pools
    averaged_parts: int

@type_check_only
class BinaryTreeArrays(TypedDict):
    """A binary tree to build. Its root is node 0, and its other nodes may be in any order."""

    first_output: int
    width: int
    left: NDArray[Any]  # negative at a leaf
    right: NDArray[Any]
    feature: NDArray[Any]
    threshold: NDArray[Any]  # the largest value that goes left
    missing_left: NDArray[Any]
    subsets: dict[int, list[int]]  # by node: a bit for each level that goes unlike a missing value
    values: NDArray[Any]  # by node and output. With one output, NaN is the mean of the children's
    rows: NDArray[Any]
    weight: NDArray[Any]
    gain: NDArray[Any]
    node_notes: Mapping[str, NDArray[Any]]

class Explainer:
    def __init__(self, model: Model, n_jobs: int | None, /) -> None: ...
    def values(
        self,
        batch: Batch,
        out: NDArray[np.float64],
        n_jobs: int | None,
        background: Sequence[Batch],
    ) -> None: ...
    def interactions(self, batch: Batch, out: NDArray[np.float64], n_jobs: int | None) -> None: ...

class Model:
    @staticmethod
    def from_bytes(data: bytes, /) -> Model: ...
    @staticmethod
    def load(path: str | os.PathLike[str], /) -> Model: ...
    @staticmethod
    def of_parts(
        family: str,
        settings: Mapping[str, _Value],
        schema: _SchemaFields,
        classes: _ClassFields,
        parts: Sequence[tuple[Model, Sequence[int], Sequence[int], Sequence[int]]],
        averaged: int,
        history: Mapping[str, Sequence[float]],
        /,
    ) -> Model: ...
    @staticmethod
    def of_trees(
        family: str,
        settings: Mapping[str, _Value],
        schema: _SchemaFields,
        classes: _ClassFields,
        trees: Iterable[BinaryTreeArrays],
        more: dict[str, Any],  # of link, blend, base_scores, tree_weights, slopes and history
        /,
    ) -> Model: ...
    @staticmethod
    def linear(
        settings: Mapping[str, _Value],
        schema: _SchemaFields,
        classes: _ClassFields,
        intercepts: Sequence[float],
        slopes: Sequence[float],
        /,
    ) -> Model: ...
    def to_bytes(self) -> bytes: ...
    def save(self, path: str | os.PathLike[str], /) -> None: ...
    def family(self) -> str: ...
    def settings(self) -> dict[str, Any]: ...
    def history(self) -> dict[str, list[float]]: ...
    def schema(self) -> _SchemaFields: ...
    def classes(self) -> _ClassFields: ...
    def counted_rows(self) -> float: ...
    def figure_names(self, names: list[str]) -> list[str]: ...
    def calibration(self) -> list[tuple[int, float, list[float], list[float]]]: ...
    def calibrated(self, bands: list[Any]) -> Model: ...
    def used_columns(self) -> NDArray[np.uint32] | None: ...
    def origins(self) -> list[float]: ...
    def base_scores(self) -> list[float]: ...
    def trees(self) -> int: ...
    def tree_weights(self) -> list[float]: ...
    def slopes(self) -> list[float]: ...
    def parts(self) -> list[Model]: ...
    def in_preorder(self, leaves: NDArray[np.int32], /) -> NDArray[np.intp]: ...
    def tree(self, index: int, /) -> TreeArrays: ...
    def assembly(self) -> Assembly: ...
    def arrivals(
        self, batch: Batch, n_jobs: int | None, /
    ) -> tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.float64]]: ...
    def row_scorer(self) -> object: ...
    def feature_gains(self) -> list[float]: ...
    def width(self, raw: bool, /) -> int: ...
    def predict(
        self, batch: Batch, out: NDArray[np.float64], n_jobs: int | None, raw: bool
    ) -> None: ...
    def apply(self, batch: Batch, out: NDArray[np.uint32], n_jobs: int | None) -> None: ...
    def predict_stretch(
        self,
        batch: Batch,
        out: NDArray[np.float64],
        n_jobs: int | None,
        raw: bool,
        rounds: tuple[int, int],
        start: NDArray[np.float64],
        margin: float,
        rounds_per_look: int,
        /,
    ) -> None: ...
    def predict_on(self, batch: Batch, out: Any, device: Device, raw: bool, /) -> None: ...
    def apply_on(self, batch: Batch, out: Any, device: Device, /) -> None: ...

class TreeFit:
    def __init__(
        self,
        family: str,
        settings: Mapping[str, _Value],
        schema: _SchemaFields,
        classes: _ClassFields,
        training: object,
        n_jobs: int | None,
        extras: Mapping[str, Any],
        /,
    ) -> None: ...
    def model(self, more_settings: Mapping[str, _Value], /) -> Model: ...
    def candidates(self, shares: NDArray[np.float64], /) -> Model: ...

class Recipe:
    def __init__(self, family: str, given: Mapping[str, _Value], classifies: bool, /) -> None: ...
    @property
    def in_force(self) -> dict[str, Any]: ...
    def seed_of(self, tree: int, /) -> int: ...
    def member(self, whole: Model, tree: int, more_settings: Mapping[str, _Value], /) -> Model: ...
    def rows(self, tree: int, rows: int, /) -> NDArray[np.uint32]: ...
    def features(self, tree: int, width: int, /) -> NDArray[np.uint32]: ...

class EnsembleFit:
    def __init__(
        self,
        recipe: Recipe,
        schema: _SchemaFields,
        classes: _ClassFields,
        training: object,
        n_jobs: int | None,
        extras: Mapping[str, Any],
        scan: tuple[Sequence[int], Sequence[int], Sequence[int]] | None,
        earlier: Model | None,
        /,
    ) -> None: ...
    def set_columns(self, first: int, schema: _SchemaFields, source: object, /) -> None: ...
    def grow(
        self,
        recipe: Recipe,
        earlier: Model | None,
        report: Callable[[int], object] | None,
        workers: object,
        /,
    ) -> None: ...
    def trees(self) -> int: ...
    def fingerprints(self) -> NDArray[np.uint64]: ...
    def out_of_bag(self, recipe: Recipe, /) -> NDArray[np.float64]: ...
    def permutation_importances(self, recipe: Recipe, /) -> list[float]: ...
    def take_model(
        self, more_settings: Mapping[str, _Value], more_history: Mapping[str, Sequence[float]], /
    ) -> Model: ...

class Dataset:
    def __init__(
        self,
        settings: Mapping[str, _Value],
        schema: _SchemaFields,
        source: object,
        vectors: Sequence[_Vector],
        reference: Dataset | None,
        n_jobs: int | None,
        workers: object,
        cache: tuple[Sequence[os.PathLike[str]], int] | None,
        /,
    ) -> None: ...
    @staticmethod
    def from_bytes(data: bytes, /) -> Dataset: ...
    @staticmethod
    def load(path: str | os.PathLike[str], /) -> Dataset: ...
    def to_bytes(self) -> bytes: ...
    def save(self, path: str | os.PathLike[str], /) -> None: ...
    @property
    def rows(self) -> int: ...
    def settings(self) -> dict[str, _Value]: ...
    def schema(self) -> _SchemaFields: ...
    def vectors(self) -> list[_Vector]: ...
    def gathered(self, workers: object, /) -> Dataset: ...
    def row_hashes(self) -> NDArray[np.uint64]: ...
    def some_rows(self, keep: NDArray[np.bool_], n_jobs: int | None, /) -> Dataset: ...

class Booster:
    def __init__(
        self,
        settings: Mapping[str, _Value],
        goal: _Goal,
        extras: dict[str, Any],
        schema: _SchemaFields,
        classes: _ClassFields,
        training: object,
        validation: object,
        earlier: Model | None,
        n_jobs: int | None,
        device: Device | None,
        workers: object,
        /,
    ) -> None: ...
    def step(self) -> None: ...
    def finished(self) -> bool: ...
    def rounds_done(self) -> int: ...
    def figures(self) -> list[tuple[str, float]]: ...
    def higher_is_better(self) -> bool: ...
    def validation_predictions(self) -> NDArray[np.float64]: ...
    def model(
        self,
        more_settings: Mapping[str, _Value],
        more_history: dict[str, list[float]],
        calibration: list[Any],
    ) -> Model: ...
