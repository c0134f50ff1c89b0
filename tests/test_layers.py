"""C++ includes and Python imports point one way, and the estimators' classes stay simple."""

import ast
import re
from graphlib import TopologicalSorter

import pytest

from sapwood._model import ESTIMATOR_CLASSES
from support import TESTS, run_python

CPP = TESTS.parent / "cpp"
PACKAGE = TESTS.parent / "src" / "sapwood"

# What each C++ layer stands on. It may include those, and whatever they may.
BELOW = {
    "base": [],
    "table": ["base"],
    "data": ["table"],
    "kernels": ["data"],
    "grow": ["kernels"],
    "model": ["table"],
    "serve": ["model"],
    "learn": ["grow", "model"],
    "classic": ["data", "serve"],
    "ensemble": ["classic"],
    "train": ["ensemble", "learn"],
    "capi": ["train"],
}

# The same for Python. "package" is sapwood/__init__.py, which gathers the public names.
PYTHON_BELOW = {
    "data": [],
    "files": ["data"],
    "model": ["data"],
    "explain": ["model"],
    "interop": ["model"],
    "estimators": ["explain", "interop", "files"],
    "distributed": ["estimators"],
    "package": ["distributed"],
    "cli": ["package"],
}

# A subpackage is its own layer, and any other module is in "model", unless it is listed here.
LAYER_OF = {"": "package", "_core": "data", "__main__": "cli"} | dict.fromkeys(
    ["tree", "ensemble", "_estimator", "_tasks", "_docstrings", "_dataset", "_dask"], "estimators"
)

# The attributes that code above the input layer may test for. None tells a model's kind.
PROBED = {
    "feature_names_in_": "scikit-learn leaves it out if the columns had no names",
    "is_categorical_": "an optional attribute of any library's estimator",
    "split_kind": "only some versions of scikit-learn's trees have it",
    "final_estimator_": "whether a stack is fitted",
    "predict_proba": "what a stack's final estimator, from any library, can do",
    "method.__name__": "the same",
    "split": "a splitter",
    "__name__": "a function",
    "__notes__": "an exception",
} | dict.fromkeys(["attrs", "columns", "divisions", "iloc", "shape"], "a table")


def reach(layer, below=BELOW):
    return {layer}.union(*(reach(each, below) for each in below[layer]))


def python_layer(module):
    top = [*module.split("."), ""][1]
    return LAYER_OF.get(top, top if top in PYTHON_BELOW else "model")


@pytest.fixture(scope="module")
def modules():
    """Each of the package's Python modules, parsed."""
    names = {
        path: ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        for path in PACKAGE.rglob("*.py")
    }
    return {
        x.removesuffix(".__init__"): ast.parse(path.read_text("utf-8")) for path, x in names.items()
    }


@pytest.fixture(scope="module")
def import_graph(modules):
    """What each module imports from the package, inside functions and for typing too."""
    known = modules.keys() | {f"sapwood.{path.stem}" for path in PACKAGE.glob("*.pyi")}

    def targets(node):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            return [name if name in known else node.module for name in names]
        return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []

    return {
        name: {x for node in ast.walk(tree) for x in targets(node)} & known
        for name, tree in modules.items()
    }


def imports(folder):
    """Each file's name, with the full name of each thing that it imports."""
    found = set()
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{path} has a relative import"
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                found |= {(path.name, prefix + alias.name) for alias in node.names}
    assert found
    return found


def test_a_cpp_layer_includes_only_the_layers_below_it():
    includes = [
        (path.relative_to(CPP), layer)
        for path in CPP.rglob("*.[ch]pp")
        for layer in re.findall(r'#\s*include "([^/"]+)/', path.read_text("utf-8"))
    ]
    assert {path.parts[0] for path, _ in includes} == BELOW.keys()
    assert [(path, layer) for path, layer in includes if layer not in reach(path.parts[0])] == []


def test_the_public_headers_include_only_each_other_and_the_standard_library():
    headers = "".join(path.read_text("utf-8") for path in (CPP / "include").rglob("*.h*"))
    assert re.findall(r'#\s*include ("|<\w+/[\w.]+>)', headers) == ["<sapwood/sapwood.h>"]


def test_the_cuda_backend_includes_nothing_of_serving_or_of_the_boosting_loop():
    sources = "".join(path.read_text("utf-8") for path in (CPP.parent / "cuda").glob("*.cu*"))
    included = set(re.findall(r'#include "((?:learn|serve)/\w+)', sources))
    interfaces = {"device", "derived_bins", "engine", "leaf_values", "metrics", "sampling"}
    arithmetic = {"curve", "losses", "loss_kernels", "metric_table", "ranked_query"}
    assert included == {f"learn/{name}" for name in interfaces | arithmetic}


def test_a_python_layer_imports_only_the_layers_below_it(import_graph):
    assert set(map(python_layer, import_graph)) == PYTHON_BELOW.keys()
    upward = [
        (module, target)
        for module, targets in import_graph.items()
        for target in targets
        if python_layer(target) not in reach(python_layer(module), PYTHON_BELOW)
    ]
    assert upward == []


def test_no_python_modules_import_each_other_in_a_cycle(import_graph):
    order = list(TopologicalSorter(import_graph).static_order())  # which raises for a cycle
    assert order.index("sapwood._model") < order.index("sapwood._estimator")


def test_importing_sapwood_does_not_import_dask():
    assert (
        run_python("import sys, sapwood; print({'dask', 'distributed'} & {*sys.modules})")
        == "set()"
    )


@pytest.mark.parametrize("kind", ESTIMATOR_CLASSES.values())
def test_an_estimator_has_at_most_four_ancestors_from_sapwood(kind):
    assert len([x for x in kind.__mro__[1:] if x.__module__.startswith("sapwood")]) <= 4


def test_nothing_learns_a_models_kind_by_testing_for_an_attribute(modules):
    """The input layers are left out: they tell tables and cells apart in this way."""
    probed = {
        ast.unparse(node.args[1]).strip("'")
        for name, tree in modules.items()
        if python_layer(name) not in ("data", "files")
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
        and (ast.unparse(node.func), len(node.args)) in [("hasattr", 2), ("getattr", 3)]
    }
    assert probed == PROBED.keys()


def test_no_frame_library_is_imported_except_to_read_files_and_make_result_tables():
    optional = re.compile(r"(pandas|polars|pyarrow|cupy)\b")
    of_files = imports(PACKAGE / "files") | imports(PACKAGE / "cli")
    found = {pair for pair in imports(PACKAGE) - of_files if optional.match(pair[1])}
    assert found == {("_results.py", "pandas"), ("_results.py", "pandas.DataFrame")}
    assert [pair for pair in of_files if pair[1].startswith(("polars", "cupy"))] == []
