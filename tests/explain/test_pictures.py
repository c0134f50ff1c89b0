"""Pictures show the user's text as it is, with nothing overlapping."""

import io
import itertools
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.font_manager import fontManager
from PIL import Image
from sklearn import config_context

from references import weather
from sapwood import (
    C45Classifier,
    CHAIDRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    GradientBoostingClassifier,
    ID3Classifier,
    tree,
)
from support import base, cases, run_python

AWKWARD = ['say "hi"', "C:\\new\\N\\", "<b>&amp;</b>", "$x^$ and $\\y$", "{a|b}", "年龄", "a\nb"]
SHOWN = {name.replace("\n", "\\n") for name in AWKWARD}

without_fonts = pytest.mark.filterwarnings("ignore:Glyph .* missing from")


def awkward_tree():
    """Each awkward name is a level and a class."""
    return ID3Classifier().fit(pd.DataFrame({'"a"\\': AWKWARD}), AWKWARD)


def long_named_tree():
    X, y = base(classes=3, kind=DecisionTreeClassifier)
    names = ["客户在申请贷款时的年龄" * 3, "W" * 90, "days_since_the_last_payment" * 3, "x"]
    labels = np.array(["批准" * 20, "refused for want of collateral", "?"])
    return DecisionTreeClassifier(max_depth=3).fit(pd.DataFrame(X, columns=names), labels[y])


def wide_tree():
    return ID3Classifier().fit([[f"level {i}"] for i in range(300)], np.arange(300) % 30)


def texts_in(ax):
    return [text.get_text() for text in ax.texts]


def any_overlap(extents):
    return any(a.overlaps(b) for a, b in itertools.combinations(extents, 2))


@without_fonts
def test_matplotlib_draws_names_as_they_are_written():
    ax = awkward_tree().plot_tree()
    ax.figure.canvas.draw()  # fails if any name is parsed as mathematics
    assert SHOWN | {'"a"\\'} <= set(texts_in(ax))


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_draws_names_as_they_are_written():
    source = awkward_tree().export_graphviz().encode()
    svg = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, check=True).stdout
    texts = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    assert SHOWN | {'"a"\\'} <= {text.text.strip() for text in texts}


def test_no_name_gets_out_of_its_quotes_in_dot():
    bare = re.sub(r'"(?:[^"\\]|\\.)*"', "Q", awkward_tree().export_graphviz())
    assert re.fullmatch(r"[\w\s\[\]{}=;,.>-]*", bare, re.ASCII)
    assert bare.count("->") == len(AWKWARD)


@without_fonts
@cases(
    "make",
    {
        "long names": long_named_tree,
        "many branches": wide_tree,
        "one leaf": lambda: DecisionTreeRegressor().fit([[0]], [1]),
        "several targets": lambda: DecisionTreeRegressor(max_depth=2).fit(base()[0], base()[0]),
        "chaid": lambda: CHAIDRegressor(max_depth=1).fit(*base()),
        "booster": lambda: GradientBoostingClassifier(n_estimators=1, max_depth=2).fit(
            *base(GradientBoostingClassifier)
        ),
    },
)
def test_text_is_full_size_and_crosses_no_frame(make):
    ax = make().plot_tree()
    frames = [patch.get_window_extent() for patch in ax.patches]
    assert not any_overlap(frames)
    for text in ax.texts:
        assert text.get_fontsize() >= 9.9
        extent = text.get_window_extent()
        for frame in [ax.figure.bbox, *frames]:
            assert not frame.overlaps(extent) or frame.x0 < extent.x0 < extent.x1 < frame.x1
    assert not any_overlap([text.get_window_extent().shrunk(1, 0.7) for text in ax.texts])


@without_fonts
def test_boxes_fitted_to_given_axes_do_not_overlap():
    _, ax = pyplot.subplots(figsize=(9, 5))
    boxes = tree.plot_tree(long_named_tree(), ax=ax)
    ax.figure.canvas.draw()
    assert not any_overlap([box.get_bbox_patch().get_window_extent() for box in boxes])


def test_an_installed_font_is_found_for_chinese():
    if not any("CJK" in font.name for font in fontManager.ttflist):
        pytest.skip("no Chinese font is installed")
    awkward_tree().plot_tree().figure.canvas.draw()  # a missing glyph would warn


@pytest.mark.parametrize("max_nodes", [1, 2, 3, 10, 40])
def test_a_picture_that_is_cut_short_accounts_for_every_node(max_nodes):
    model = DecisionTreeRegressor().fit(*base())
    dot = model.export_graphviz(max_nodes=max_nodes)
    drawn = dot.count(" -> ") + 1
    assert max_nodes - 1 <= drawn <= max_nodes
    assert drawn + sum(map(int, re.findall(r"(\d+) more nodes", dot))) == model.tree_.node_count


def test_a_wide_split_keeps_its_heaviest_branches():
    weights = np.where(np.arange(300) == 123, 50, 1)
    X = [[f"level {i}"] for i in range(300)]
    texts = texts_in(ID3Classifier().fit(X, np.arange(300) % 2, weights).plot_tree())
    assert {"level 123", "289 more branches", "n = 289"} <= set(texts)


def test_a_notebook_shows_a_fitted_tree_as_one_picture_of_modest_size():
    model = DecisionTreeRegressor()
    assert "text/html" in model._repr_mimebundle_()
    bundle = model.fit(*base())._repr_mimebundle_()
    assert bundle.keys() == {"text/plain", "image/png"}
    assert Image.open(io.BytesIO(bundle["image/png"])).width < 1700
    assert not hasattr(model, "_repr_html_")
    assert not pyplot.get_fignums()
    with config_context(display="text"):
        assert model._repr_mimebundle_().keys() == {"text/plain"}


def test_a_picture_gives_the_numbers_that_apply_gives():
    X, y = weather()
    model = C45Classifier().fit(X, y)
    texts = texts_in(model.plot_tree())
    for leaf, rows in zip(*np.unique(model.apply(X), return_counts=True), strict=True):
        assert f"#{leaf}   n = {rows}" in texts


def test_only_drawing_needs_matplotlib():
    script = """
        import sys
        sys.modules["matplotlib"] = None
        import sapwood
        model = sapwood.DecisionTreeClassifier().fit([[0], [1]], [0, 1])
        model.export_text(), model.export_graphviz(), model.rules()
        assert "text/html" in model._repr_mimebundle_()
        try:
            model.plot_tree()
        except ImportError as error:
            print(error)
    """
    assert "pip install 'sapwood[plot]'" in run_python(script)
