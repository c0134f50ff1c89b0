"""C++ includes and Python imports point one way."""

import ast
import re

from support import TESTS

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


def reach(layer):
    return {layer}.union(*map(reach, BELOW[layer]))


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
    assert included == {"learn/device", "learn/objective", "learn/losses", "learn/loss_kernels"}


def test_the_input_layer_knows_nothing_of_the_estimators():
    upward = re.compile(r"sapwood(?!\.(data|_core)\b)")
    assert [pair for pair in imports(PACKAGE / "data") if upward.match(pair[1])] == []


def test_no_frame_library_is_imported_except_to_read_files_and_make_result_tables():
    optional = re.compile(r"(pandas|polars|pyarrow|cupy)\b")
    of_files = imports(PACKAGE / "files") | imports(PACKAGE / "cli")
    found = {pair for pair in imports(PACKAGE) - of_files if optional.match(pair[1])}
    assert found == {("_results.py", "pandas"), ("_results.py", "pandas.DataFrame")}
    assert [pair for pair in of_files if pair[1].startswith(("polars", "cupy"))] == []
