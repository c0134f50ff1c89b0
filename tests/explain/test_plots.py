"""Plots of importances, learning curves and reasons draw the model's own figures."""

import io

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib import pyplot
from sklearn import metrics

import sapwood
from sapwood import GradientBoostingClassifier, GradientBoostingRegressor
from support import FAMILIES, base, cases, fitted_to_shop, shop

ADDITIVE = {
    name: model
    for name, model in FAMILIES.items()
    if not name.startswith(("Deep", "Stack", "AdaBoostRegressor"))
}


def bars(ax):
    labels = (label.get_text() for label in ax.get_yticklabels())
    return dict(zip(labels, (bar.get_width() for bar in ax.patches), strict=True))


def lines(ax):
    return {line.get_label(): line.get_xydata() for line in ax.lines}


def end_of(ax):
    return ax.patches[-1].get_x() + ax.patches[-1].get_width()


def test_importances_of_each_kind_are_bars_with_the_largest_on_top():
    model, X, y, _ = fitted_to_shop(FAMILIES["RandomForestRegressor"])
    gains = dict(zip(X, model.feature_importances_, strict=True))
    assert bars(ax := model.plot_importances()) == pytest.approx(gains)
    assert list(bars(ax)) == sorted(gains, key=gains.get, reverse=True)
    assert ax.yaxis_inverted()
    for table, word in [
        (model.shap_importance(X), "SHAP"),
        (model.permutation_importance(X, y), "shuffled"),
    ]:
        given = pyplot.subplots()[1]
        assert model.plot_importances(table[1:], max_columns=2, ax=given) is given
        assert bars(given) == pytest.approx(table["mean"][1:3].to_dict())
        assert word in given.get_xlabel()
    whisker = given.collections[0].get_segments()[0][:, 0]
    np.testing.assert_allclose(whisker, table["mean"].iloc[1] + table["std"].iloc[1] * np.r_[-1, 1])


def test_a_stack_plots_only_the_importances_that_it_is_given():
    model, X, y, _ = fitted_to_shop(FAMILIES["StackingRegressor"])
    table = model.permutation_importance(X, y)
    assert bars(model.plot_importances(table)) == pytest.approx(table["mean"].to_dict())
    for given, message in [
        (None, "permutation_importance"),
        ("shap", "importances is a str"),
        (table.rename({"size": "sise"}), "names 'sise'"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.plot_importances(given)


def test_a_boosters_recorded_curves_are_drawn_with_the_rounds_that_it_kept():
    model = GradientBoostingClassifier(
        n_estimators=60, learning_rate=0.5, early_stopping=True, metrics=["loss", "roc_auc"]
    ).fit(*base(GradientBoostingClassifier))
    for metric in (None, "roc_auc"):
        drawn = lines(model.plot_learning_curve(metric=metric))
        for rows in ("train", "validation"):
            wanted = model.history_[f"{rows}_{metric or 'log_loss'}"]
            np.testing.assert_array_equal(drawn[rows].T, [np.arange(len(wanted)) + 1, wanted])
        assert drawn[f"{model.n_estimators_} kept"][0, 0] == model.n_estimators_
    with pytest.raises(ValueError, match=r"recorded \['log_loss', 'roc_auc'\]"):
        model.plot_learning_curve(metric="auc")


def test_a_trials_curve_is_not_passed_off_as_the_models():
    X, y = base(GradientBoostingClassifier)
    model = GradientBoostingClassifier().fit(X[:100], y[:100])
    ax = model.plot_learning_curve()
    assert list(lines(ax)) == ["the trial's held-out rows"]
    assert ax.get_xlabel() == "trial round"
    assert f"a later fit, of {model.n_estimators_} rounds" in ax.get_title()

    model.set_params(metrics=["loss"]).fit(X[:100], y[:100], X_val=X[100:], y_val=y[100:])
    assert list(lines(model.plot_learning_curve())) == ["validation", "train"]
    (drawn,) = lines(model.plot_learning_curve(metric="trial_log_loss")).values()
    np.testing.assert_array_equal(drawn[:, 1], model.history_["trial_log_loss"])


def test_curves_may_differ_in_length_and_have_gaps(monkeypatch):
    history = {"train_x": np.array([3, np.nan, 1]), "validation_x": np.array([4.0])}
    model = GradientBoostingRegressor(n_estimators=3).fit(*base())
    monkeypatch.setattr(GradientBoostingRegressor, "history_", history)
    ax = model.plot_learning_curve()
    assert [(len(x.get_xdata()), x.get_marker()) for x in ax.lines] == [(1, "o"), (3, "o")]
    assert "undefined" in model.report(*base()).html


@pytest.mark.parametrize(
    ("kind", "loss"),
    [
        ("GradientBoostingRegressor", metrics.mean_squared_error),
        ("AdaBoostRegressor", metrics.mean_squared_error),
        ("AdaBoostClassifier", metrics.zero_one_loss),
    ],
)
def test_given_rows_are_scored_after_each_round(kind, loss):
    model, X, y, _ = fitted_to_shop(FAMILIES[kind])
    (drawn,) = lines(model.plot_learning_curve(X, y)).values()
    np.testing.assert_allclose(drawn[:, 1], [loss(y, x) for x in model.staged_predict(X)])


def test_a_deep_forest_shows_its_layers_and_adaboost_its_trees_errors():
    forest, boosted = (
        fitted_to_shop(FAMILIES[f"{kind}Regressor"])[0] for kind in ("DeepForest", "AdaBoost")
    )
    for model, wanted in [(forest, -forest.layer_scores_), (boosted, boosted.estimator_errors_)]:
        np.testing.assert_array_equal(model.plot_learning_curve().lines[0].get_ydata(), wanted)


def test_a_model_without_a_curve_says_why_and_leaves_no_figure():
    X, y = base()
    forest = sapwood.RandomForestRegressor(2).fit(X, y)
    booster = GradientBoostingRegressor(n_estimators=2, early_stopping=False).fit(X, y)
    for model, arguments, message in [
        (forest, {}, "does not learn in rounds"),
        (forest, {"X": X, "y": y}, "cannot predict round by round"),
        (booster, {}, "history_ is empty. Pass X and y"),
        (booster, {"y": y}, "need X"),
        (booster, {"X": X, "y": y, "metric": "r2"}, "cannot go with X"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.plot_learning_curve(**arguments)
    assert not pyplot.get_fignums()


@cases("model", ADDITIVE)
def test_the_reasons_end_at_the_rows_prediction(model):
    model, X, _, _ = fitted_to_shop(model)
    for row in (0, 3, 4):
        one = X[row : row + 1]
        if hasattr(model, "decision_function"):
            wanted = abs(model.decision_function(one)[0])
        else:
            wanted = getattr(model, "predict_proba", model.predict)(one).max()
        assert end_of(model.plot_reasons(X, row, max_columns=2)) == pytest.approx(wanted)


def test_reasons_name_the_rows_values_and_gather_the_rest():
    model, X, _, _ = fitted_to_shop(FAMILIES["DecisionTreeRegressor"])
    X = X[:1].assign(size=7.0, town=None, day=np.datetime64("2024-05-30"))
    size, town, day, noise = model.shap_values(X)[0]
    wanted = {"size = 7": size, "town = missing": town, "day = 2024-05-30": day}
    drawn = bars(model.plot_reasons(X.iloc[:, ::-1], max_columns=3))
    assert drawn == pytest.approx(wanted | {"1 other column": noise})


def test_reasons_are_for_the_chosen_class_and_count_the_offset():
    X, y = base(GradientBoostingClassifier, classes=3)
    y, offset = np.array(list("cab"))[y], X[:, 1:]
    model = GradientBoostingClassifier(n_estimators=3).fit(X, y, offset=offset)
    ax = model.plot_reasons(X, 5, output="c", offset=offset)
    assert end_of(ax) == pytest.approx(model.decision_function(X, offset=offset)[5, 2])
    assert bars(ax)["the offset"] == pytest.approx(offset[5, 2])
    assert ax.get_xlabel() == "raw score of class c"
    for arguments, message in [
        ({}, "fitted with an offset"),
        ({"offset": X[:, 0]}, "offset must have 3"),
        ({"offset": 0, "output": 2}, "one of the classes"),
        ({"offset": 0, "row": 400}, "row is 400"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.plot_reasons(X, **arguments)


@pytest.mark.parametrize("model", [GradientBoostingClassifier, sapwood.RandomForestClassifier])
def test_with_several_targets_the_output_is_a_number(model):
    X, _ = base()
    model = model(n_estimators=3).fit(X, X[:, :2] > 0)
    ax = model.plot_reasons(X, output=1)
    assert end_of(ax) == pytest.approx(
        model.expected_value_[1] + model.shap_values(X)[0, :, 1].sum()
    )
    is_booster = isinstance(model, GradientBoostingClassifier)
    assert ax.get_xlabel().endswith(f"target {int(is_booster)}: True")


@pytest.mark.parametrize("given", ["$x^$ and $\\y$", "=A1", "<b>_a"])
def test_the_users_words_are_drawn_as_they_are(given):
    X, y = shop()
    X, y = X.rename(columns={"size": given}).replace("Bath", given), np.where(y > 10, given, "no")
    scored = sapwood.Metric(metrics.log_loss, higher_is_better=False, name="$z^$")
    model = GradientBoostingClassifier(n_estimators=3, metrics=[scored]).fit(X, y)
    row = int(np.argmax(X["town"] == given))
    for ax, wanted in [
        (model.plot_importances(model.shap_importance(X)), given),
        (model.plot_reasons(X, row, output=given), f"town = {given}"),
        (model.plot_learning_curve(), "$z^$"),
    ]:
        with mpl.rc_context({"svg.fonttype": "none"}):
            ax.figure.savefig(image := io.StringIO(), format="svg")
        assert f">{wanted.replace('<', '&lt;').replace('>', '&gt;')}</text>" in image.getvalue()
