"""The C API through ctypes, with frames turned into its tables."""

import ctypes as c
import json
import re

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier

from support import TESTS, saved_bytes

HEADER = re.sub(
    r"/\*.*?\*/", "", (TESTS.parent / "cpp/include/sapwood/sapwood.h").read_text(), flags=re.S
)
CONSTANTS = {name: int(x) for name, x in re.findall(r"SAPWOOD_(\w+) = (\d+)", HEADER)}
FUNCTIONS = re.findall(r"^SAPWOOD_API ([\w *]+?)\s+(sapwood_\w+)\((.*?)\);", HEADER, re.S | re.M)
SCALARS = {"size_t": c.c_size_t, "double": c.c_double, "int64_t": c.c_int64, "void": None}


class ApiError(Exception):
    pass


def c_type(declared):
    if "*" in declared or "sapwood_progress" in declared:
        return c.c_void_p
    return SCALARS.get(declared.split()[0].replace("uint", "int"), c.c_int)


def texts(values):
    return (c.c_char_p * len(values))(*(None if pd.isna(x) else x.encode() for x in values))


def type_of(array):
    return CONSTANTS[array.dtype.name.upper()]


class Api:
    """`api.model_load(...)` calls sapwood_model_load, and raises if its status is not OK."""

    def __init__(self, path):
        self._library, self._kept, self._handles = c.CDLL(str(path)), [], []
        for result, name, arguments in FUNCTIONS:
            function = getattr(self._library, name)
            function.argtypes = [c_type(x) for x in arguments.split(",") if x != "void"]
            function.restype = c.c_char_p if result == "const char*" else c_type(result)
            setattr(self, name[8:], self._wrapped(function, result == "sapwood_status"))

    def _wrapped(self, function, has_status):
        def call(*arguments):
            self._kept.append(arguments)  # a table borrows them
            plain = [x.encode() if isinstance(x, str) else x for x in arguments]
            result = function(*(x.ctypes.data if isinstance(x, np.ndarray) else x for x in plain))
            if has_status and result != 0:
                raise ApiError(self.last_error().decode())
            return result

        return call

    def new(self, kind, function, *arguments):
        function(*arguments, c.byref(handle := c.c_void_p()))
        self._handles.append((getattr(self, f"{kind}_free"), handle))
        return handle

    def close(self):
        for free, handle in self._handles:
            free(handle)

    def adopt(self, estimator):
        saved = saved_bytes(estimator)
        return self.new("model", self.model_from_bytes, saved, len(saved))

    def bytes_of(self, model):
        self.model_to_bytes(model, c.byref(start := c.c_void_p()), c.byref(size := c.c_size_t()))
        saved = c.string_at(start, size.value)
        self.bytes_free(start)
        return saved

    def table(
        self,
        X,
        y=None,
        labels=False,
        sample_weight=None,
        qid=None,
        offset=None,
        marked=(),
        groups=None,
        time=None,
    ):
        table = self.new("table", self.table_new, X.shape[0])
        if sparse.issparse(X):
            arrays = type_of(X.data), X.data, type_of(X.indices), X.indices, X.indptr
            self.table_add_sparse(table, X.shape[1], X.format == "csc", *arrays)
        elif isinstance(X, np.ndarray):
            self.table_add_matrix(table, X.shape[1], not X.flags.c_contiguous, type_of(X), X)
        else:
            for position, name in enumerate(X):
                self._add_column(table, position, name, X[name], name in marked)
        for target in [] if y is None else np.reshape(y, (len(y), -1)).T:
            if not labels:
                self.table_add_target(table, target.astype(float))
            elif target.dtype == object:
                self.table_add_text_labels(table, texts(target), None)
            else:
                self.table_add_labels(table, target.astype(np.int64))
        if sample_weight is not None:
            self.table_set_weights(table, sample_weight.astype(float))
        if qid is not None:
            self.table_set_queries(table, qid.astype(np.int64))
        if groups is not None and groups.dtype == object:
            self.table_set_text_groups(table, texts(groups), None)
        elif groups is not None:
            self.table_set_groups(table, groups.astype(np.int64))
        if time is not None:
            self.table_set_time(table, time.astype(np.int64))
        if offset is not None:
            self.table_set_offsets(table, offset, offset.size // len(offset))
        return table

    def _add_column(self, table, position, name, column, is_category):
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes, levels = column.cat.codes.to_numpy(np.int32), column.cat.categories
            self.table_add_dictionary(table, name, codes, texts(levels), None, len(levels))
            if column.cat.ordered:
                self.table_set_ordered(table, position)
        elif column.dtype.kind == "O":
            self.table_add_text(table, name, texts(column), None)
        elif column.dtype.kind == "M":
            nanoseconds = column.to_numpy("M8[ns]").astype(np.int64)
            self.table_add_numbers(table, name, CONSTANTS["INT64"], nanoseconds, 0)
            self.table_set_kind(table, position, CONSTANTS["TIMESTAMP"])
        elif isinstance(column.dtype, pd.Int64Dtype):
            self.table_add_numbers(
                table, name, CONSTANTS["INT64"], column.to_numpy(np.int64, na_value=0), 0
            )
            self.table_set_missing(table, position, column.isna().to_numpy())
        else:
            values = column.to_numpy()
            self.table_add_numbers(table, name, type_of(values), values, values.strides[0])
        if is_category:
            self.table_set_kind(table, position, CONSTANTS["NUMBER_CATEGORY"])

    def fit(self, family, settings, table, validation=None, earlier=None):
        handle = self.new("settings", self.settings_new, family)
        self.settings_set_warm_start(handle, earlier)
        for name, value in settings.items():
            self.settings_set(
                handle, name, json.dumps(value) if isinstance(value, list) else str(value)
            )
        return self.new("model", self.train, handle, table, validation)

    def fit_like(self, estimator, X, y, validation=None, **by_row):
        """With the arguments in which the estimator differs from its defaults."""
        settings = changed_arguments(estimator)
        how = {
            "labels": is_classifier(estimator),
            "marked": settings.pop("categorical_features", ()),
        }
        if tree := settings.pop("estimator", None):
            settings |= {f"estimator__{k}": x for k, x in changed_arguments(tree).items()}
            settings["estimator"] = tree._family
        checks = self.table(*validation, **how) if validation else None
        return self.fit(estimator._family, settings, self.table(X, y, **how, **by_row), checks)

    def scores(self, model, X, output="PREDICTIONS", **by_row):
        out = np.empty((X.shape[0], self.model_width(model, CONSTANTS[output])))
        self.predict(model, self.table(X, **by_row), CONSTANTS[output], 2, out, out.size)
        return out


def changed_arguments(estimator):
    defaults = type(estimator)().get_params(deep=False)
    return {
        k: x for k, x in estimator.get_params(deep=False).items() if repr(x) != repr(defaults[k])
    }
