"""The report's page, read back as HTML."""

import pickle
import re
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.base import clone

import sapwood
from sapwood import GradientBoostingClassifier, GradientBoostingRegressor
from support import (
    DISTINCT_VALUES,
    FAMILIES,
    as_words,
    base,
    cases,
    fitted_to_shop,
    levels,
    run_python,
    shop,
)


class Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.builder = TreeBuilder()

    def handle_starttag(self, tag, attrs):
        self.builder.start(tag, dict(attrs))
        if tag == "meta":
            self.builder.end(tag)

    def handle_endtag(self, tag):
        assert self.builder.end(tag).tag == tag

    def handle_data(self, data):
        self.builder.data(data)


def parsed(html):
    parser = Parser()
    parser.feed(html.strip())
    return parser.builder.close()


def text(element):
    return "".join(element.itertext())


def sections(report):
    return {x.find("h2").text: x for x in parsed(report.html).iter("section")}


def cards(section):
    return {text(x.find("h3")): x for x in section.iterfind(".//div[h3]")}


def cells(element):
    return {text(row[0]): list(map(text, row[1:])) for row in element.iterfind(".//tbody/tr")}


def pairs(element):
    return {text(x[0]): text(x[1]) for x in element.iterfind(".//dl/div")}


def assert_shows(shown, wanted):
    """To the last digit that is shown."""
    half = 0.5001 * 10.0 ** -len(shown.partition(".")[2])
    assert float(shown.replace(",", "")) == pytest.approx(wanted, rel=0, abs=half)


def assert_is_inert(report):
    page = parsed(report.html)
    plain = (
        "html head meta title style body main header section h1 h2 h3 p div span em bdi dl dt dd"
    )
    plain += " table thead tbody tr th td ul li details summary svg line path text"
    assert {x.tag for x in page.iter()} <= set(plain.split())
    assert not any(re.match("on|src|href", key) for x in page.iter() for key in x.attrib)
    assert not re.search(r"url\(|@import", page.find("head/style").text)
    places = [x.get(key, "") for x in page.iter() for key in ("d", "x", "y", "x1", "y1", "style")]
    assert not re.search("nan|inf", "".join(places))


@cases("model", FAMILIES)
def test_every_family_has_the_sections_that_apply_to_it(model):
    model, X, y, more = fitted_to_shop(model)
    report, kind = model.report(X, y, **more), type(model).__name__
    found = sections(report)
    learns = ["Learning curve"] * kind.startswith(("Gradient", "AdaBoost", "Deep"))
    derives = ["Derived columns"] * any(x in kind for x in ("Boost", "Bagging", "Random", "Extra"))
    explains = ["Importances", "Dependence", *derives]
    assert list(found) == ["Metrics", *learns, *explains, "Schema", "Settings"]
    assert list(cards(found["Dependence"])) == list(
        cells(cards(found["Importances"])["By permutation"])
    )
    assert ("By gain" in cards(found["Importances"])) != kind.startswith("Stack")
    has_shap = not kind.startswith(("Stack", "Deep", "AdaBoostRegressor"))
    assert ("By SHAP" in cards(found["Importances"])) == has_shap
    assert pairs(found["Settings"]).keys() >= getattr(model, "settings_", {"tree": 0}).keys()
    assert_is_inert(report)


def test_a_classifiers_metrics_are_scikit_learns():
    X, y = base(GradientBoostingClassifier)
    weights = np.random.default_rng(0).random(400)
    model = GradientBoostingClassifier(n_estimators=5).fit(X, y)
    section = sections(model.report(X, y, weights))["Metrics"]
    shares, labels = model.predict_proba(X)[:, 1], model.predict(X)
    for name, metric, predicted in [
        ("accuracy", metrics.accuracy_score, labels),
        ("balanced accuracy", metrics.balanced_accuracy_score, labels),
        ("log loss", metrics.log_loss, shares),
        ("Brier score", metrics.brier_score_loss, shares),
        ("ROC AUC", metrics.roc_auc_score, shares),
        ("average precision", metrics.average_precision_score, shares),
    ]:
        assert_shows(pairs(section)[name], metric(y, predicted, sample_weight=weights))
    wanted = [
        f"{metric(y, labels, sample_weight=weights):.1%}"
        for metric in (metrics.precision_score, metrics.recall_score)
    ]
    assert cells(section)["1"] == [str(y.sum()), *wanted]


def test_accuracy_settles_ties_as_the_model_does():
    X, y = [["a"]] * 4, pd.Series(pd.Categorical(list("zzaa"), categories=["z", "a"]))
    model = sapwood.C45Classifier().fit(X, y)
    shown = pairs(sections(model.report(X[:3], y[:3]))["Metrics"])
    assert_shows(shown["accuracy"], model.score(X[:3], y[:3]))


def test_a_regressors_metrics_and_curve_use_its_offsets():
    X, y = base()
    y, offset = np.exp(y / 3), X[:, 3] / 4
    model = GradientBoostingRegressor(loss="poisson", n_estimators=6).fit(X, y, offset=offset)
    found, predicted = sections(model.report(X, y, offset=offset)), model.predict(X, offset=offset)
    for name, metric in [
        ("mean Poisson deviance", metrics.mean_poisson_deviance),
        ("root mean squared error", metrics.root_mean_squared_error),
        ("mean absolute error", metrics.mean_absolute_error),
        ("R²", metrics.r2_score),
    ]:
        assert_shows(pairs(found["Metrics"])[name], metric(y, predicted))
    early = model.predict(X, offset=offset, n_estimators=2)
    assert_shows(cells(found["Learning curve"])["2"][0], metrics.mean_poisson_deviance(y, early))


def test_a_default_booster_shows_its_own_curve_beside_its_trials_also_once_loaded(tmp_path):
    X, y = base()
    model = GradientBoostingRegressor().fit(X[:100], y[:100])
    X, y = X[100:], y[100:]
    report = model.report(X, y)
    own, trial = cards(sections(report)["Learning curve"]).values()
    wanted = metrics.mean_squared_error(y, model.predict(X))
    assert_shows(cells(own)[str(model.n_estimators_)][0], wanted)
    assert "the trial that picked the settings" in text(trial)
    assert "kept" not in text(trial)
    model.save(tmp_path / "model")
    assert sapwood.load(tmp_path / "model").report(X, y).html == report.html


def test_a_pair_of_categories_that_only_matter_together_leads_every_importance():
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 8, (2, 1200))
    X = pd.DataFrame({"noise": rng.random(1200), "a": as_words(a), "b": as_words(b)})
    y = rng.normal(size=(8, 8))[a, b]
    model = GradientBoostingRegressor(n_estimators=10, category_statistics=True)
    assert "(a, b)" in model.fit(X[:1000], y[:1000]).export_text()
    found = cards(sections(model.report(X[1000:], y[1000:]))["Importances"])
    assert [list(cells(card))[-1] for card in found.values()] == ["noise"] * 3


def test_quantiles_show_their_coverage_and_a_ranker_its_ndcg():
    X, y = base()
    model = GradientBoostingRegressor(loss="quantile", quantile=[0.1, 0.9], n_estimators=5)
    shown = cells(sections(model.fit(X, y).report(X, y))["Metrics"])
    assert shown["0.9"] == [f"{np.mean(y <= model.predict(X)[:, 1]):.1%}"]
    model, X, y, more = fitted_to_shop(FAMILIES["GradientBoostingRanker"])
    shown = pairs(sections(model.report(X, y[::-1], **more))["Metrics"])
    assert_shows(shown["NDCG@10"], model.score(X, y[::-1], **more))


@pytest.mark.parametrize("quantile", [0.8, [0.8]], ids=str)
def test_each_target_of_a_quantile_has_its_coverage_and_its_name(quantile):
    X, y = base()
    y = np.column_stack([y, X[:, 3]])
    model = GradientBoostingRegressor(loss="quantile", quantile=quantile, n_estimators=5).fit(X, y)
    found, predicted = sections(model.report(X, y)), model.predict(X)
    shares = np.mean(y <= predicted, axis=0)
    assert cells(found["Metrics"]) == {f"0.8 of target {t}": [f"{shares[t]:.1%}"] for t in (0, 1)}
    loss = metrics.mean_pinball_loss(y, predicted, alpha=0.8)
    assert_shows(pairs(found["Metrics"])["mean pinball loss"], loss)
    assert "target 1" in text(found["Dependence"])


@cases("convert", {"pandas": pd.DataFrame, "arrow": pa.table})
@pytest.mark.parametrize("family", ["DecisionTreeRegressor", "StackingRegressor"])
def test_long_text_is_not_copied_for_each_prediction(family, convert):
    notes = pd.array([f"n{i % 10}" * 5000 for i in range(100)], "string[pyarrow]")
    X, y = convert({"note": notes, "size": np.arange(100.0)}), np.arange(100.0) % 10
    model, pool = clone(FAMILIES[family]).fit(X, y), pa.default_memory_pool()
    before = pool.total_bytes_allocated()
    model.report(X, y)
    assert pool.total_bytes_allocated() - before < 10 * notes.nbytes


def test_dependence_is_the_mean_prediction_at_each_number_level_date_and_gap():
    X, y = shop(180)
    X.loc[::9, "town"], weights = None, np.arange(1.0, 181)
    model = sapwood.RandomForestRegressor(5).fit(X, y)
    found = cards(sections(model.report(X, y, weights))["Dependence"])
    for column, shown, value in [
        ("size", "3", 3.0),
        ("town", "Bath", "Bath"),
        ("town", "missing", None),
        ("day", "2024-01-31", pd.Timestamp("2024-01-31")),
    ]:
        wanted = np.average(model.predict(X.assign(**{column: value})), weights=weights)
        assert_shows(cells(found[column])[shown][0], wanted)


def test_ordered_levels_are_listed_in_their_order():
    grades, codes = ["poor", "fair", "good", "best"], np.arange(40)[::-1] % 4
    X = pd.DataFrame({"grade": pd.Categorical.from_codes(codes, grades, ordered=True)})
    report = sapwood.DecisionTreeRegressor().fit(X, codes % 3).report(X, codes % 3)
    assert list(cells(sections(report)["Dependence"])) == grades


def test_the_three_importances_are_those_of_the_models_own_methods():
    model, X, y, _ = fitted_to_shop(FAMILIES["GradientBoostingClassifier"])
    found = cards(sections(model.report(X, y))["Importances"])
    for title, wanted in {
        "By gain": model.feature_importances_[1],
        "By SHAP": np.abs(model.shap_values(X)[:, 1]).mean(),
        "By permutation": model.permutation_importance(X, y, n_repeats=3).loc["town", "mean"],
    }.items():
        assert_shows(cells(found[title])["town"][0], wanted)


def test_the_schema_gives_kinds_ranges_gaps_and_new_levels():
    model, X, y, _ = fitted_to_shop(FAMILIES["DecisionTreeRegressor"])
    X.loc[:23, "size"], X.loc[:1, "town"] = np.nan, "Derry"
    assert cells(sections(model.report(X, y))["Schema"]) == {
        "size": ["number", "0 to 7", "10.0%"],
        "town": ["text", "3 levels: Ayr, Bath, Cork (2 rows with a new level)", "none"],
        "day": ["date or time", "2024-01-01 to 2024-05-30", "none"],
        "noise": ["number", "0 to 3", "none"],
    }


def test_the_page_is_the_same_from_every_library():
    model, X, y, _ = fitted_to_shop(FAMILIES["GradientBoostingClassifier"])
    arrow = pa.Table.from_pandas(X)
    tables = X, X.iloc[:, ::-1].astype({"town": "category"}), arrow, pl.from_arrow(arrow)
    assert len({model.report(table, y).html for table in tables}) == 1
    X, y = base()
    model = GradientBoostingRegressor(n_estimators=3).fit(X := X.clip(0), y)
    assert model.report(sparse.csr_array(X), y).html == model.report(X, y).html


@cases("values", DISTINCT_VALUES)
def test_extreme_values_are_charted_or_listed(values):
    X, y = levels(values)
    report = sapwood.DecisionTreeRegressor().fit(X, y).report(X, y)
    shown = cells(sections(report)["Dependence"])
    assert len(shown) == len(set(map(tuple, shown.values()))) >= 2
    assert_is_inert(report)


@pytest.mark.parametrize("model", ["GradientBoostingClassifier", "RandomForestRegressor"])
@pytest.mark.parametrize("rows", [1, 30])
def test_nothing_to_learn_still_gives_a_page(model, rows):
    X = pd.DataFrame({"same": 1.0, "gaps": np.nan, "text": "a"}, range(30))
    model = getattr(sapwood, model)(n_estimators=1).fit(X, np.arange(30) % 2)
    report = model.report(X[:rows], np.ones(rows, int))
    assert "undefined" in pairs(sections(report)["Metrics"]).values()
    assert_is_inert(report)


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("</bdi><script>alert(1)</script>", None),
        ("\" onfocus='x' &amp; $x$ {0}", None),
        ("שלום (1)", None),
        ("a\0\n\u202eb", r"a\x00\n\u202eb"),
        ('"<b>' + "long" * 500 + "end", '"<b>' + "long" * 9 + "…" + "long" * 4 + "end"),
    ],
    ids=["script", "quotes", "right to left", "control", "long"],
)
def test_names_levels_labels_and_settings_stay_text(given, shown):
    shown, (X, y) = shown or given, shop()
    X = X.rename(columns={"size": given}).replace("Bath", given)
    y = np.array([given, "plain"], object)[(y > 10) * 1]
    scored = sapwood.Metric(metrics.log_loss, higher_is_better=False, name="<i>")
    model = GradientBoostingClassifier(n_estimators=5, class_weight={given: 2}, metrics=[scored])
    report = model.fit(X, y).report(X, y)
    found = sections(report)
    assert shown in cells(found["Metrics"])
    assert shown in cells(found["Importances"])
    assert shown in cells(found["Schema"])
    assert shown in cells(cards(found["Dependence"])["town"])
    assert list(cards(found["Learning curve"])) == ["<i> by round"]
    assert report.html.replace("\n", "").isprintable()
    assert_is_inert(report)


def test_a_curve_has_gaps_where_its_metric_was_undefined():
    figures = iter([1, 2, np.nan, 4, np.inf, 6])
    patchy = sapwood.Metric(lambda y, predicted: next(figures), higher_is_better=True, name="m")
    model = GradientBoostingRegressor(n_estimators=6, metrics=[patchy]).fit(*base())
    report = model.report(*base())
    path = sections(report)["Learning curve"].find(".//div[@class='chart']//path").get("d")
    assert re.findall(r"([ML])(\d+)", path) == [("M", "0"), ("L", "20"), ("M", "60"), ("M", "100")]
    assert_is_inert(report)


def test_a_large_wide_table_of_many_classes_is_sampled_and_the_page_says_so():
    X = sparse.random(120_000, 300, 0.002, "csr", random_state=np.random.default_rng(0))
    y = np.arange(120_000) % 40
    model = sapwood.DecisionTreeClassifier(max_depth=6).fit(X[:2000], y[:2000])
    report = model.report(X, y)
    found = sections(report)
    assert "a sample of 100,000 rows" in text(found["Metrics"])
    assert "The 12 commonest of 40." in text(found["Metrics"])
    assert "Only the 30 columns of most gain" in text(found["Importances"])
    assert "the 3 classes that move most" in text(found["Dependence"])
    assert len(cells(found["Schema"])) == 100
    assert len(report.html) < 100_000


def test_the_seed_picks_the_sample():
    model, X, y, _ = fitted_to_shop(FAMILIES["DecisionTreeRegressor"])
    first, again, other = (model.report(X, y, random_state=seed).html for seed in (None, 0, 1))
    assert first == again != other


def test_the_page_is_saved_whole_and_shown_in_a_frame_with_every_chart_labelled(tmp_path):
    X, y = shop()
    X = X.rename(columns={"size": "年龄 &lt;"})
    report = GradientBoostingRegressor(n_estimators=3).fit(X, y).report(X, y)
    report.save(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8") == report.html
    frame = parsed(report._repr_html_())
    assert (frame.tag, len(frame), frame.get("sandbox")) == ("iframe", 0, "")
    assert frame.get("srcdoc") == report.html
    charts = parsed(report.html).findall(".//div[@class='chart']/svg")
    assert [x.get("role") for x in charts if x.get("aria-label")] == ["img"] * 4


def test_a_report_needs_no_matplotlib_and_a_plot_says_that_it_does():
    script = """
        import sys
        sys.modules["matplotlib"] = None
        import sapwood
        model = sapwood.DecisionTreeRegressor().fit([[1], [2], [3]], [1, 2, 3])
        assert "<svg" in model.report([[1], [2], [3]], [1, 2, 3]).html
        try:
            model.plot_importances()
        except ImportError as error:
            print(error)
    """
    assert "sapwood[plot]" in run_python(script)


def test_a_report_pickled_by_an_earlier_release_opens():
    stored = (
        b"ccopy_reg\n_reconstructor\n(csapwood.explain._page\nReport\nc__builtin__\nobject\nNtR"
        b"(dV_title\nVReport on a tree\nsVhtml\nV<html></html>\nsb."
    )
    report = pickle.loads(stored)
    assert report.html == "<html></html>"
    assert "Report on a tree" in repr(report)
