"""The command line shows a model's summary."""

import sapwood


def test_train_and_inspect_show_the_summary_and_cv_the_columns(run, sales):
    trained = run("train sales.csv -t spend -o m --set n_estimators=3").out
    summary = sapwood.load("m").summary()
    assert "Categories: town (3 levels).\nDates: day.\n" in summary
    assert summary in trained
    assert summary in run("inspect m").out
    assert "Categories: town (3 levels)." in run("cv sales.csv -t spend -m cart --folds 2").out
